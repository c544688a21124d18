"""The git repository that holds memory.

Every writer holds flock on the folder, and so does each git that it starts: the kernel frees the lock
only when the last of them is gone. Whatever a killed writer left behind, the next one clears up.
"""

import fcntl
import json
import os
import re
import subprocess
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from counsel.core import clock
from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import OPERATOR, reapply, stamp_time

LOCK_WAIT = 30.0
PLAIN_FILE = "100644"

_NESTED_REPOSITORY = "160000"
_SETTINGS = {
    "core.hooksPath": "/dev/null",
    "core.fsmonitor": "false",
    "core.fsync": "added",
    "core.quotePath": "false",
    # The repository's own setting is for a person's git. Its chmod would break under RestrictSUIDSGID=.
    "core.sharedRepository": "umask",
    "core.symlinks": "false",  # another host's link becomes a plain file here
    "fetch.fsckObjects": "true",
    "commit.gpgSign": "false",
    "maintenance.auto": "false",
    "gc.auto": "500",
    "gc.autoDetach": "false",
    "pack.threads": "1",
    "pack.windowMemory": "16m",
}
_EDITORS_FILES = ".*\n*~\n\\#*#\n*.save\n"
_LOCK_FILES = ("*.lock", "refs/heads/*.lock", "logs/*.lock", "logs/refs/heads/*.lock", "objects/info/*.lock")
_READERS = ("log", "show", "cat-file", "diff-tree", "rev-parse", "merge-base")  # may run beside a writer
_CHANGE_ID = re.compile(r"[0-9a-f]{4,64}")


@dataclass(frozen=True)
class Change:
    """One commit."""

    id: str
    date: str
    author: str
    summary: str
    entry: str = ""
    link: str = ""


@dataclass(frozen=True)
class Blob:
    """A file as a commit has it."""

    mode: str
    id: str


class Repository:
    def __init__(self, root: Path, mask: Callable[[str], str]) -> None:
        self.root = root
        self._mask = mask
        self._git_folder = root / ".git"
        self._unfinished = self._git_folder / "counsel-unfinished"
        self._held: tuple[int, ...] = ()  # the lock's descriptor, while a writer of this process has it

    @property
    def exists(self) -> bool:
        return (self._git_folder / "info/exclude").exists()  # made last

    def environment(self, **settings: str) -> dict[str, str]:
        """Nobody's git config counts. Naming the folder also lets users share it without `safe.directory`."""
        env = {
            "PATH": os.environ.get("PATH", os.defpath),
            "LC_ALL": "C",
            "GIT_DIR": str(self._git_folder),
            "GIT_WORK_TREE": str(self.root),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_CONFIG_COUNT": str(len(_SETTINGS | settings)),
        }
        for number, (key, value) in enumerate((_SETTINGS | settings).items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env

    @contextmanager
    def writing(self, wait: float = LOCK_WAIT) -> Iterator[None]:
        """Take the lock. Inside, all that is in the files is committed."""
        try:
            with self._lock(wait):
                self._recover()
                self._record_edits()
                yield
        except OSError as error:
            raise CounselError(
                f"Cannot write memory: {error.filename or self.root}: {error.strerror}. "
                "Check the disk, and that the folder's group may write there."
            ) from None

    def commit_edits(self) -> None:
        """Commit what people have changed, and begin the history if there is none."""
        with self.writing():
            pass

    def commit(self, files: Mapping[str, str], author: str, summary: str, **trailers: str) -> None:
        """Replace these files, in their order; an empty one is removed. Call it inside `writing`."""
        footer = "\n".join(f"{key.title()}: {value}" for key, value in trailers.items() if value)
        message = self._mask(f"{summary}\n\n{footer}")
        self._replace(self._unfinished, json.dumps({"files": [*files], "author": author, "message": message}))
        for file, content in files.items():
            if content.strip():
                self._replace(self.root / file, self._mask(content))
            else:
                (self.root / file).unlink(missing_ok=True)
        self._git("update-index", "--add", "--remove", "--", *files)
        self._record(author, message)
        self._unfinished.unlink()

    def pack(self) -> None:
        """Each commit stores its files whole until they are packed. Call it inside `writing`."""
        self._git("gc", "--auto", "--quiet")

    def log(self, limit: int, *, author: str | None = None, start: str = "HEAD") -> list[Change]:
        """Newest first."""
        if not self.exists:
            return []
        trailers = (f"%(trailers:key={key},valueonly,separator=%x20)" for key in ("Entry", "Message"))
        fields = "%x1f".join(["%h", "%at", "%an", "%s", *trailers])
        by = ["--fixed-strings", f"--author=<{author}@"] if author else []
        output = self._git("log", "-z", "--abbrev=10", f"-{limit}", f"--format={fields}", *by, start, "--")
        records = (record.split("\x1f") for record in output.decode(errors="replace").split("\0") if record)
        return [Change(id_, stamp_time(int(at)), *rest) for id_, at, *rest in records]

    def change(self, id_: str) -> Change:
        with suppress(CounselError, IndexError):
            if _CHANGE_ID.fullmatch(id_):
                return self.log(1, start=id_)[0]
        raise CounselError(f"No change has the id {id_[:64]!r}. List them with: counselctl memory log")

    def patch(self, change: Change) -> str:
        return layout.decode(self._git("show", "--no-ext-diff", "--unified=0", change.id, "--"))

    def contents(self, change: Change) -> dict[str, tuple[str, str]]:
        """The Markdown files that it touched, before and after."""

        def blob(id_: str) -> str:
            return layout.decode(self._git("cat-file", "blob", id_)) if id_.strip("0") else ""

        listing = self._git("diff-tree", "-r", "-z", "--root", "--no-commit-id", change.id)
        parts = os.fsdecode(listing).split("\0")[:-1]
        return {
            file: (blob(facts.split()[2]), blob(facts.split()[3]))
            for facts, file in zip(parts[::2], parts[1::2], strict=True)
            if file.lower().endswith(".md")
        }

    def head(self) -> str:
        return self._git("rev-parse", "HEAD").decode().strip()

    def common_ancestor(self, one: str, other: str) -> str:
        """Empty if the two histories began apart, or if one of the commits is not here."""
        return self._git("merge-base", one, other, check=False).decode().strip()

    def tree(self, commit: str) -> dict[str, Blob]:
        items = (
            item.split("\t", 1) for item in os.fsdecode(self._git("ls-tree", "-rz", commit)).split("\0")[:-1]
        )
        return {file: Blob(facts.split()[0], facts.split()[2]) for facts, file in items}

    def read(self, blob: Blob | None) -> bytes:
        return self._git("cat-file", "blob", blob.id) if blob else b""

    def store(self, content: str) -> Blob:
        return Blob(PLAIN_FILE, self._git("hash-object", "-w", "--stdin", stdin=content).decode().strip())

    def entries_named(self, commit: str, *, but: str) -> set[str]:
        """The entries that were stored, corrected or forgotten in one history and not in the other."""
        names = self._git("log", "--format=%(trailers:key=Entry,valueonly)", commit, f"^{but}", "--")
        return set(names.decode(errors="replace").split())

    def record_merge(
        self, tree: Mapping[str, Blob], parents: Sequence[str], author: str, summary: str
    ) -> str:
        """Make a commit, and leave the files and the branch as they are. Call it inside `writing`."""
        scratch = self._git_folder / "counsel-merge"
        scratch.unlink(missing_ok=True)
        env = {"GIT_INDEX_FILE": str(scratch)}
        listing = "".join(f"{blob.mode} {blob.id}\t{file}\0" for file, blob in tree.items())
        self._git("update-index", "-z", "--index-info", stdin=listing, env=env)
        tree_id = self._git("write-tree", env=env).decode().strip()
        scratch.unlink(missing_ok=True)
        options = [word for parent in parents for word in ("-p", parent)]
        return (
            self._git("commit-tree", *options, tree_id, stdin=summary, env=_identity(author)).decode().strip()
        )

    def move_to(self, commit: str) -> None:
        """Make the files and the branch those of a later commit. Call it inside `writing`.

        Git's own checkout would show readers half a file. Worse, one that was killed would leave files
        missing, and the next writer would take that for a person's edit and pass it on to every host.
        """
        old, new = self.tree("HEAD"), self.tree(commit)
        for file in new:
            if {"", ".", "..", ".git"} & {*file.lower().split("/")}:
                raise CounselError(f"The remote has a file named {file[:100]!r}. Remove it there.")
        self._replace(self._unfinished, json.dumps({"move_to": commit}))
        for file in [*old.keys() - new.keys(), *new]:
            if old.get(file) != new.get(file):
                self._check_out(self.root.resolve() / file, old.get(file), new.get(file))
        self._git("read-tree", commit)
        self._git("update-ref", "HEAD", commit)
        self._unfinished.unlink()

    def _check_out(self, path: Path, old: Blob | None, new: Blob | None) -> None:
        if path.parent.resolve() != path.parent:
            raise CounselError(f"{path} is reached by a link, which memory does not follow. Remove the link.")
        if any(blob and blob.mode == _NESTED_REPOSITORY for blob in (old, new)):
            if new and not path.exists():
                path.mkdir(parents=True)
            return
        content = self.read(new)
        if layout.is_markdown(path.name) and path.is_file() and not path.is_symlink():
            versions = self.read(old), content, path.read_bytes()
            if versions[-1] not in versions[:-1]:  # a person has just edited it
                content = reapply(*map(layout.decode, versions)).encode()
        if new or content:
            self._replace(path, content)
        elif not path.is_dir():
            with suppress(FileNotFoundError, NotADirectoryError):
                path.unlink()
            with suppress(OSError):
                os.removedirs(path.parent)  # a file may take the folder's name; .git keeps the root

    @contextmanager
    def _lock(self, wait: float) -> Iterator[None]:
        folder, deadline = os.open(self.root, os.O_RDONLY | os.O_DIRECTORY), time.monotonic() + wait
        try:
            while not _try_lock(folder):
                if time.monotonic() >= deadline:
                    raise CounselError("Memory is locked, perhaps by a backup. Try again in a minute.")
                time.sleep(0.005)
            self._held = (folder,)
            try:
                yield
            finally:
                self._held = ()
        finally:
            os.close(folder)

    def _recover(self) -> None:
        for pattern in _LOCK_FILES:
            for stale in self._git_folder.glob(pattern):
                stale.unlink(missing_ok=True)
        if not self.exists:
            self._git("init", "--quiet", "--template=", "--initial-branch=main")
            self._git("config", "core.sharedRepository", "group")
            self._record("counsel", "Begin the team's memory")
            self._replace(self._git_folder / "info/exclude", _EDITORS_FILES)
        if self._unfinished.exists():
            plan = json.loads(self._unfinished.read_bytes())
            if "move_to" in plan:
                self.move_to(plan["move_to"])
                return
            self._git("update-index", "--add", "--remove", "--", *plan["files"], check=False)
            if self._staged():
                self._record(plan["author"], plan["message"])
            self._unfinished.unlink()

    def _record_edits(self) -> None:
        listing = self._git("status", "--porcelain", "-z", "--untracked-files=all", "--no-renames")
        if not listing:
            return
        for file in (os.fsdecode(item[3:]) for item in listing.split(b"\0") if item.lower().endswith(b".md")):
            with suppress(CounselError):
                if (masked := self._mask(content := layout.read(self.root, file))) != content:
                    self._replace(self.root / file, masked)
        self._git("add", "--all", "--ignore-errors", check=False)  # one unreadable file must not stop all
        if files := self._staged():
            self._record(OPERATOR, f"Edit {files[0]}" + (f" and {len(files) - 1} more" if files[1:] else ""))

    def _staged(self) -> list[str]:
        return self._git("diff", "--cached", "--name-only").decode(errors="replace").splitlines()

    def _record(self, author: str, message: str) -> None:
        self._git("commit", "--quiet", "--allow-empty", "--file=-", stdin=message, env=_identity(author))

    def _replace(self, path: Path, content: str | bytes) -> None:
        draft = self._git_folder / "counsel-draft"
        draft.unlink(missing_ok=True)  # it may be another user's
        with draft.open("xb") as file:
            file.write(content.encode() if isinstance(content, str) else content)
            file.flush()
            os.fsync(file.fileno())
        path.parent.mkdir(parents=True, exist_ok=True)
        draft.replace(path)
        for folder in path.relative_to(self._git_folder.parent).parents:  # any of them may be new
            sync_folder(self._git_folder.parent / folder)

    def _git(
        self, *arguments: str, stdin: str = "", env: Mapping[str, str] | None = None, check: bool = True
    ) -> bytes:
        is_reader = arguments[0] in _READERS
        try:
            done = subprocess.run(
                ["git", *arguments],
                cwd=self.root,
                env={**self.environment(), **(env or {})},
                input=stdin.encode(errors="surrogateescape"),
                capture_output=True,
                pass_fds=() if is_reader else self._held,
            )
        except FileNotFoundError:
            raise CounselError("Memory needs git. Install it with: apt install git") from None
        if check and done.returncode:
            said = done.stderr.decode(errors="replace").strip()[:500]
            raise CounselError(
                f"git {arguments[0]} failed in {self.root}: {said}"
                "\nCheck the disk. If the history is damaged, move .git away; the files are the memory."
            )
        return done.stdout


def _identity(author: str) -> dict[str, str]:
    facts = {"NAME": author, "EMAIL": f"{author}@counsel.invalid", "DATE": f"@{int(clock.now())} +0000"}
    return {f"GIT_{role}_{key}": facts[key] for role in ("AUTHOR", "COMMITTER") for key in facts}


def _try_lock(descriptor: int) -> bool:
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True
