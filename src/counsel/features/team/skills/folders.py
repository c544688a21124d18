"""Reads a skill from a folder, and writes one to a folder for Claude Code."""

import os
import shutil
from pathlib import Path

from counsel.core.errors import CounselError
from counsel.features.team.skills import contents
from counsel.features.team.skills.contents import Files

_BUILT = ("__pycache__", "node_modules")


def is_left_out(part: str) -> bool:
    return part.startswith(".") or part in _BUILT


def read(folder: Path) -> Files:
    """A link is refused: root may be reading, and every agent would get what it leads to."""
    files: Files = {}
    room = contents.MOST_BYTES
    for parent, inner, names in os.walk(folder, onerror=_raise):
        inner[:] = [name for name in inner if not is_left_out(name)]
        for path in (Path(parent, name) for name in (*inner, *names) if not is_left_out(name)):
            if path.is_symlink():
                raise CounselError(f"{path} is a link. Put a copy in its place.")
            if path.is_file():
                room -= path.stat().st_size
                if room < 0 or len(files) == contents.MOST_FILES:
                    raise CounselError(contents.too_large())
                files[path.relative_to(folder).as_posix()] = path.read_bytes()
    return files


def _raise(error: OSError) -> None:
    raise error


def write(folder: Path, files: Files) -> None:
    """Whole or not at all. The shell's group may read it, and run what begins with #!."""
    draft = folder.with_name(f".{folder.name}")
    shutil.rmtree(draft, ignore_errors=True)
    for name, data in files.items():
        path = draft / name
        for parent in reversed(path.parents):
            if not parent.exists():
                parent.mkdir(0o750)
        path.touch(0o750 if data.startswith(b"#!") else 0o640)
        path.write_bytes(data)
    draft.rename(folder)
