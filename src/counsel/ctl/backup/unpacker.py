"""Empties and fills folders. It goes from folder to folder by descriptor, and follows no link."""

import os
import shutil
import stat
import tarfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO

from counsel.core.errors import CounselError
from counsel.ctl.backup.archive import Archive
from counsel.ctl.backup.layout import DEEPEST, Tree
from counsel.ctl.output import byte_counter

_FOLDER = os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW

ModeRule = Callable[[str, int], int | None]
"""From a name in the archive and its mode there, the mode to give it. None passes it over."""


def empty(tree: Tree) -> None:
    """Whatever a backup may lack stays: secrets, the sign-in, and what cannot be read."""

    def empty_below(folder: int, above: str) -> None:
        for name in os.listdir(folder):
            if not tree.holds(above + name, secrets=False) or above.count("/") >= DEEPEST - 1:
                continue
            with suppress(OSError):
                mode = os.lstat(name, dir_fd=folder).st_mode
                if stat.S_ISDIR(mode):
                    with _descriptor(name, folder) as inner:
                        if not mode & stat.S_IWUSR:
                            os.fchmod(inner, mode | stat.S_IWUSR)
                        empty_below(inner, f"{above}{name}/")
                    os.rmdir(name, dir_fd=folder)
                elif stat.S_ISLNK(mode) or os.access(name, os.R_OK, dir_fd=folder):
                    os.unlink(name, dir_fd=folder)

    with _descriptor(tree.folder) as root:
        empty_below(root, "")


def unpack(archive: Archive, trees: Sequence[Tree], label: str, mode_for: ModeRule) -> None:
    """Files belong to whoever unpacks them, whatever their owner was."""
    umask = os.umask(0)
    try:
        with byte_counter(f"Restoring {label}") as advance:
            for member, content in archive.members():
                tree = next((tree for tree in trees if member.name.startswith(f"{tree.name}/")), None)
                if tree and (mode := mode_for(member.name, member.mode & 0o777)) is not None:
                    member.mode = mode
                    _put(tree, member, content)
                    advance(member.size)
    finally:
        os.umask(umask)


def _put(tree: Tree, member: tarfile.TarInfo, content: IO[bytes] | None) -> None:
    relative = member.name.removeprefix(f"{tree.name}/")
    *parents, name = relative.split("/")
    try:
        with ExitStack() as opened:
            folder = opened.enter_context(_descriptor(tree.folder))
            for parent in parents:
                _make_folder(parent, folder, 0o750)
                folder = opened.enter_context(_descriptor(parent, folder))
            if member.isdir():
                _make_folder(name, folder, member.mode | 0o700)
                return
            with suppress(FileNotFoundError):
                os.unlink(name, dir_fd=folder)
            if content is None:
                os.symlink(member.linkname, name, dir_fd=folder)
            else:
                flags = os.O_WRONLY | os.O_CREAT | os.O_EXCL
                with open(os.open(name, flags, member.mode, dir_fd=folder), "wb") as file:
                    shutil.copyfileobj(content, file)
            os.utime(name, (member.mtime, member.mtime), dir_fd=folder, follow_symlinks=False)
    except OSError as error:
        raise CounselError(
            f"Cannot write {tree.folder / relative}: {error.strerror}. "
            "Mend that, and restore again with --force."
        ) from None


def _make_folder(name: str, parent: int, mode: int) -> None:
    with suppress(FileNotFoundError):
        if stat.S_ISDIR(os.lstat(name, dir_fd=parent).st_mode):
            return
        os.unlink(name, dir_fd=parent)
    os.mkdir(name, mode, dir_fd=parent)


@contextmanager
def _descriptor(name: str | Path, parent: int | None = None) -> Iterator[int]:
    folder = os.open(name, _FOLDER, dir_fd=parent)
    try:
        yield folder
    finally:
        os.close(folder)
