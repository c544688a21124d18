"""Where things are in `state/memory/`, and reading them. Files are replaced whole, so that needs no lock."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Literal

from counsel.core.errors import CounselError
from counsel.features.team.memory.entries import printable, stamp_time

Scope = Literal["note", "self", "shared", "task"]

SHARED = "SHARED_MEMORY.md"
PINNED = "PINNED.md"
ARCHIVE = "archive"
# These are in an agent's private folder. An index of another format gets another name.
CONVERSATION_INDEX = "conversation-index-1.db"
PRIVATE_INDEX = ".index-1.db"  # in a private chat's memory, where git passes over it
OLD_INDEXES = ("memory-index-1.db", "memory-index-2.db")

_DAY_FILE = re.compile(r"session_notes/[^/]+/\d{4}-\d\d-\d\d\.md")


def reflections(agent: str) -> str:
    return f"self_persona/{agent}.md"


def notes(agent: str) -> str:
    return f"session_notes/{agent}"


def tasks(agent: str) -> str:
    return f"{notes(agent)}/pending_tasks.md"


def file_for(scope: Scope, agent: str, now: float) -> str:
    today = f"{notes(agent)}/{stamp_time(now)[:10]}.md"
    return {"note": today, "self": reflections(agent), "shared": SHARED, "task": tasks(agent)}[scope]


def owner(file: str) -> str | None:
    """The agent whose file this is, or None for the team's."""
    match file.removeprefix(f"{ARCHIVE}/").split("/"):
        case ["session_notes" | "journals" | "self_persona", name, *_]:
            return name.removesuffix(".md")
    return None


def is_note_file(file: str) -> bool:
    return bool(_DAY_FILE.fullmatch(file))


def is_tasks(file: str) -> bool:
    return file == tasks(owner(file) or "")


def is_journal(file: str) -> bool:
    return file.startswith("journals/")


def note_files(root: Path, agent: str) -> list[str]:
    """One for each day, oldest first."""
    return [file for file in markdown_in(root, notes(agent)) if is_note_file(file)]


def markdown_in(root: Path, folder: str) -> list[str]:
    return sorted(file for file, _ in _walk(root, f"{folder}/"))


def versions(root: Path) -> dict[str, str]:
    """Every Markdown file, with a value that changes whenever the file does."""
    return {file: _version(status) for file, status in _walk(root, "")}


def is_empty(root: Path) -> bool:
    return not any(_walk(root, ""))


def version(root: Path, file: str) -> str:
    try:
        return _version((root / file).lstat())
    except OSError:
        return ""


def checked_file(root: Path, file: str) -> str:
    """A name that a person typed, as one of ours."""
    parts = PurePosixPath(file.removeprefix(f"{root}/")).parts
    if not is_markdown(file) or any(part.startswith((".", "/")) or not part.isprintable() for part in parts):
        raise CounselError(f"{file[:100]!r} is not a Markdown file in memory. Name one like {SHARED}.")
    return "/".join(parts)


def read(root: Path, file: str) -> str:
    """Empty if there is no such file."""
    path = root / file
    try:
        if path.resolve() != root.resolve() / file:
            raise CounselError(f"{path} is reached by a link, which memory does not follow. Copy the file.")
        return decode(path.read_bytes())
    except FileNotFoundError:
        return ""
    except OSError as error:
        raise CounselError(f"{path}: {error.strerror}. It must be a file that its group can read.") from None


def decode(data: bytes) -> str:
    """One wrong byte must not cost the team its memory, so it is kept as an escape."""
    return printable(data.decode("utf-8-sig", "backslashreplace"))


def _walk(root: Path, folder: str) -> Iterator[tuple[str, os.stat_result]]:
    with suppress(FileNotFoundError, PermissionError), os.scandir(root / folder) as items:
        for item in items:
            if item.name.startswith(".") or not item.name.isprintable():
                continue
            if item.is_dir(follow_symlinks=False):
                yield from _walk(root, f"{folder}{item.name}/")
            elif is_markdown(item.name) and item.is_file(follow_symlinks=False):
                with suppress(FileNotFoundError):
                    yield folder + item.name, item.stat()


def is_markdown(name: str) -> bool:
    return name.lower().endswith(".md")


def _version(status: os.stat_result) -> str:
    return f"{status.st_ctime_ns} {status.st_size} {status.st_ino}"
