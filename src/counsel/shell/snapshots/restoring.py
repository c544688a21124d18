"""Puts back the files that differ between two snapshots, if nothing has changed them since."""

import hashlib
import os
import shutil
import stat
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.shell.snapshots.store import GONE, Store, joined, split

_MOST_NAMED = 5


@dataclass(frozen=True)
class Plan:
    checkout: Path
    staging: Path  # has the old files
    to_delete: set[Path]
    to_write: set[Path]

    def carry_out(self) -> None:
        """After an interruption it can be planned again, since a file that is back already is passed over."""
        for path in self.to_delete:
            (self.checkout / path).unlink()
            for folder in path.parents[:-1]:
                with suppress(OSError):
                    (self.checkout / folder).rmdir()
        for path in self.to_write:
            _replace(self.checkout / path, self.staging / path)
        for folder in {folder for path in self.to_delete | self.to_write for folder in path.parents}:
            with suppress(OSError):
                sync_folder(self.checkout / folder)


@contextmanager
def prepare(store: Store, before: str, after: str) -> Iterator[Plan]:
    if not os.path.lexists(store.checkout / ".git"):
        raise CounselError(f"The checkout {store.checkout.name} is gone.")
    store.require(before, after)
    top, algorithm = store.checkout.resolve(), "sha1" if len(before) == 40 else "sha256"
    to_delete, to_write, changed = set[Path](), set[Path](), set[Path]()
    for name, (old, new) in store.differences(before, after).items():
        path = Path(os.fsdecode(name))
        if (now := _entry(top / path, algorithm)) != old:
            (changed if now != new else to_write if old else to_delete).add(path)
    changed |= {path for path in to_write if _is_blocked(top, path, to_delete)}
    if names := sorted(map(str, changed)):
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        raise CounselError(
            f"These files have changed since that turn: {', '.join(names[:_MOST_NAMED])}{more}."
        )

    staging = store.folder / "staging"
    (store.folder / "scratch.lock").unlink(missing_ok=True)
    try:
        try:
            store.git("read-tree", before, index="scratch")
            options = "--force", f"--prefix={staging}/", "-z", "--stdin"
            store.git("checkout-index", *options, stdin=joined(map(bytes, to_write)), index="scratch")
        except CounselError as error:
            raise CounselError(f"{GONE} {error}") from None
        private = {Path(os.fsdecode(name)) for name in split(store.private_files.read_bytes())}
        for file in (staging / path for path in private & to_write):
            if not file.is_symlink():
                file.chmod(file.stat().st_mode & 0o700)
        yield Plan(top, staging, to_delete, to_write)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _entry(path: Path, algorithm: str) -> bytes:
    """The mode and object that git would record, or b"" if no file is there."""
    if os.path.realpath(path.parent) != str(path.parent) or not os.path.lexists(path):
        return b""
    facts = path.lstat()
    if stat.S_ISDIR(facts.st_mode):
        return b""
    digest = hashlib.new(algorithm, b"blob %d\0" % facts.st_size)
    if stat.S_ISLNK(facts.st_mode):
        digest.update(os.readlink(bytes(path)))
        return b"120000 " + digest.hexdigest().encode()
    if not stat.S_ISREG(facts.st_mode):
        return b"special"
    with path.open("rb") as file:
        hashlib.file_digest(file, lambda: digest)
    return (b"100755 " if facts.st_mode & stat.S_IXUSR else b"100644 ") + digest.hexdigest().encode()


def _is_blocked(top: Path, path: Path, to_delete: set[Path]) -> bool:
    """Whether something that stays is in the place of this file, or of one of its folders."""
    for folder in reversed(path.parents[:-1]):
        if _is_leaf(top / folder):
            return folder not in to_delete
    inside = () if _is_leaf(top / path) else (top / path).rglob("*")
    return any(_is_leaf(item) and item.relative_to(top) not in to_delete for item in inside)


def _is_leaf(path: Path) -> bool:
    return os.path.lexists(path) and not stat.S_ISDIR(path.lstat().st_mode)


def _replace(target: Path, old: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    if target.exists() and not _is_leaf(target):
        shutil.rmtree(target)  # only empty folders are left in it
    draft = target.with_name(f".{os.urandom(8).hex()}.undo")
    try:
        shutil.copy(old, draft, follow_symlinks=False)
        if not draft.is_symlink():
            with draft.open("rb") as file:
                if target.is_file() and not target.is_symlink():  # git records only whether it is executable
                    kept = target.stat().st_mode & 0o666
                    draft.chmod(kept | ((kept & 0o444) >> 2 if old.stat().st_mode & stat.S_IXUSR else 0))
                os.fsync(file.fileno())
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
