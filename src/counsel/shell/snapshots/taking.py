"""Takes a snapshot before a turn's first change and after its last, and compares the two."""

import json
import os
import shutil
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.shell.snapshots.store import GONE, Store, joined, split

LARGEST_FILE = 10 * MIB
MOST_FILES = 200_000
MOST_UNTRACKED_BYTES = 256 * MIB
_MOST_BYTES_READ = 2048 * MIB
_MOST_NAMED = 5
_MOST_TIMES = 1000


@dataclass(frozen=True)
class Snapshot:
    tree: str
    at: float
    commit: str
    branch: str
    # What is there but not in the tree. A file has its size and time, and a folder's name ends in a slash.
    left_out: dict[str, str]


def begin(store: Store, turn_id: int) -> None:
    store.create()
    _record(store, turn_id).write_text(json.dumps(asdict(_take(store))))


def finish(store: Store, turn_id: int) -> dict[str, Any] | None:
    try:
        before = Snapshot(**json.loads(_record(store, turn_id).read_text()))
    except (FileNotFoundError, ValueError):
        raise CounselError(GONE) from None
    _record(store, turn_id).unlink()
    if not os.path.lexists(store.checkout / ".git"):
        return None  # such as a worktree whose work is over
    store.create()
    after = _take(store)
    differences = store.differences(before.tree, after.tree)
    # A file that only one snapshot could hold would seem added or deleted, and Undo would destroy it.
    unknown = {
        path: old
        for path, (old, new) in differences.items()
        if (not old and _is_left_out(path, before)) or (not new and os.fsdecode(path) in after.left_out)
    }
    unknown |= dict.fromkeys(_moved_in(store, before, differences), b"")
    if len(unknown) == len(differences):
        return None
    tree = _with_entries(store, after.tree, unknown) if unknown else after.tree
    rows = split(store.git("diff-tree", "-r", "-z", "--no-renames", "--numstat", before.tree, tree))
    counts = [row.replace(b"-", b"0").split(b"\t")[:2] for row in rows]  # a binary file has dashes
    paths = [path for path in differences if path not in unknown]
    return {
        "before": before.tree,
        "after": tree,
        "files": len(paths),
        "added": sum(int(added) for added, _ in counts),
        "removed": sum(int(removed) for _, removed in counts),
        "times": [_changed_at(store.checkout / os.fsdecode(path)) for path in paths[:_MOST_TIMES]],
        "lasting": list(_lasting(store, before, after, set(differences), set(unknown))),
    }


def _record(store: Store, turn_id: int) -> Path:
    return store.folder / f"turn-{turn_id}.json"


def _take(store: Store) -> Snapshot:
    began, top = time.time(), bytes(store.checkout.resolve())
    tracked = set(split(store.ask_checkout("ls-files", "-z")))
    others = "ls-files", "-z", "--others", "--exclude-standard"
    wanted = tracked | set(split(store.ask_checkout(*others)))
    if len(wanted) > MOST_FILES:
        raise CounselError(f"It has more than {MOST_FILES:,} files that git does not ignore.")
    held = set(split(store.git("ls-files", "-z")))
    stale = set(split(store.git("diff-files", "-z", "--name-only")))
    is_plain = cache(lambda folder: os.path.realpath(folder) == folder)

    sizes, dropped, private = {}, [], []
    for path in sorted((wanted - held) | stale):
        full = os.path.join(top, path)
        if is_plain(os.path.dirname(full)) and (facts := _facts_if_storable(full)):
            sizes[path] = facts.st_size
            private += [path] * (facts.st_mode & 0o077 == 0)
        else:
            dropped.append(path)
    with store.private_files.open("ab") as file:
        file.write(joined(private))
    _require_room(store, sum(sizes.values()), sum(sizes[path] for path in sizes.keys() - tracked))
    if gone := held.intersection(dropped):
        store.git("update-index", "--force-remove", "-z", "--stdin", stdin=joined(gone))
    if sizes:
        store.git("update-index", "--add", "--remove", "--replace", "-z", "--stdin", stdin=joined(sizes))
    tree = store.git("write-tree", "--missing-ok").decode().strip()

    ignored = set(split(store.ask_checkout(*others, "--ignored", "--directory")))
    # Git also lists a folder that merely holds nothing but ignored files, and then lists those too.
    ignored -= held | {bytes(folder) + b"/" for path in ignored for folder in Path(os.fsdecode(path)).parents}
    present = (path for path in dropped if is_plain(os.path.dirname(os.path.join(top, path))))
    left_out = dict(filter(None, (_describe(top, path, wanted) for path in (*ignored, *present))))
    commit = branch = ""
    with suppress(CounselError):  # there is no commit yet
        head = store.ask_checkout("rev-parse", "HEAD", "--abbrev-ref", "HEAD")
        commit, branch = head.decode(errors="replace").split("\n")[:2]
    return Snapshot(tree, began, commit, branch, left_out)


def _facts_if_storable(path: bytes) -> os.stat_result | None:
    with suppress(OSError):
        facts = os.lstat(path)
        is_small_file = stat.S_ISREG(facts.st_mode) and facts.st_size <= LARGEST_FILE
        if stat.S_ISLNK(facts.st_mode) or (is_small_file and os.access(path, os.R_OK)):
            return facts
    return None


def _describe(top: bytes, path: bytes, wanted: set[bytes]) -> tuple[str, str] | None:
    """An entry of `left_out`. A folder that has taken a tracked file's place is none: its files are held."""
    with suppress(OSError):
        facts = os.lstat(full := os.path.join(top, path))
        if not stat.S_ISDIR(facts.st_mode):
            return os.fsdecode(path), f"{facts.st_size} {facts.st_mtime_ns}"
        if path.endswith(b"/") or path not in wanted or os.path.lexists(full + b"/.git"):
            return os.fsdecode(path.rstrip(b"/") + b"/"), ""
    return None


def _require_room(store: Store, to_read: int, untracked: int) -> None:
    if untracked > MOST_UNTRACKED_BYTES:
        raise CounselError(
            f"It has over {MOST_UNTRACKED_BYTES // MIB} MiB that git neither tracks nor ignores."
        )
    if to_read > _MOST_BYTES_READ:
        raise CounselError(f"Its files are larger than {_MOST_BYTES_READ // MIB} MiB together.")
    if to_read > shutil.disk_usage(store.folder).free // 2:
        raise CounselError("The disk has too little room.")


def _is_left_out(path: bytes, snapshot: Snapshot) -> bool:
    name = Path(os.fsdecode(path))
    return str(name) in snapshot.left_out or any(f"{folder}/" in snapshot.left_out for folder in name.parents)


def _moved_in(store: Store, before: Snapshot, differences: dict[bytes, tuple[bytes, bytes]]) -> list[bytes]:
    """Return the new paths of old files that the first snapshot could not hold. Each may be the only copy."""
    if all(os.path.lexists(store.checkout / name) for name in before.left_out):
        return []
    held = {old for old, _ in differences.values()}
    added = (path for path, (old, new) in differences.items() if not old and new not in held)
    facts = {path: _facts_if_storable(os.path.join(bytes(store.checkout), path)) for path in added}
    return [path for path, found in facts.items() if found and found.st_mtime < before.at]


def _with_entries(store: Store, tree: str, entries: dict[bytes, bytes]) -> str:
    absent = b"0 " + b"0" * len(tree)
    lines = (b"%s\t%s" % (entry or absent, path) for path, entry in entries.items())
    (store.folder / "scratch.lock").unlink(missing_ok=True)
    store.git("read-tree", tree, index="scratch")
    store.git(
        "update-index", "--add", "--replace", "-z", "--index-info", stdin=joined(lines), index="scratch"
    )
    return store.git("write-tree", "--missing-ok", index="scratch").decode().strip()


def _changed_at(path: Path) -> float:
    """For a deleted file, that of the nearest folder that is left."""
    return next(place for place in (path, *path.parents) if os.path.lexists(place)).lstat().st_ctime


def _lasting(
    store: Store, before: Snapshot, after: Snapshot, differing: set[bytes], unknown: set[bytes]
) -> Iterator[str]:
    """What the turn did that putting back the files does not take back."""
    options = "--walk-reflogs", "--remotes", "--date=unix", "--format=%gd", "--no-show-signature", "-n20"
    with suppress(CounselError):
        pushes = store.ask_checkout("log", *options, "--grep-reflog=^update by push")
        entries = (line.rstrip("}").rpartition("@{") for line in pushes.decode(errors="replace").splitlines())
        for name in sorted({name for name, _, at in entries if at.isdecimal() and int(at) >= int(before.at)}):
            yield f"the push to {name}"
    if before.branch not in ("", after.branch):
        yield f"the switch from the branch {before.branch} to {after.branch}"
    if before.commit != after.commit:
        yield f"the commits up to {after.commit[:8]}"
    old, new = before.left_out, after.left_out
    touched = {name for name in old if old[name] != new.get(name) and os.fsencode(name) not in differing}
    touched = {name for name in touched if name in new or not os.path.lexists(store.checkout / name)}
    touched |= {name for name in new.keys() - old.keys() if not name.endswith("/")}
    if names := sorted(touched | set(map(os.fsdecode, unknown))):
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        yield f"any change to {', '.join(names[:_MOST_NAMED])}{more} (ignored by git, or too large)"
