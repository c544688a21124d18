"""What `counselctl memory` does, in a launcher or, when none runs, in its own process. Results are JSON."""

import time
from collections.abc import Callable
from dataclasses import asdict

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import ID, one_line
from counsel.features.team.memory.store import HOUSEKEEPER, Author, Memory

_INDEXING_STEP = 15.0  # seconds


def search(memory: Memory, query: str, limit: int) -> list[Json]:
    return [asdict(hit) for hit in memory.recall(query, limit)]


def index(memory: Memory) -> int:
    """Index for some seconds, and return the number of entries that the model has yet to read."""
    memory.notice_edits()
    deadline = time.monotonic() + _INDEXING_STEP
    for each in memory.indexes:
        while each.backlog() and time.monotonic() < deadline:
            each.embed_some()
    return sum(each.backlog() for each in memory.indexes)


def show(memory: Memory, what: str) -> str:
    """A file, an entry or a change."""
    if ID.fullmatch(what):
        for hit in memory.index.find(what):
            return f"{hit.file}, by {hit.author}, {hit.date}\n\n{hit.text}"
        raise CounselError(f"No entry has the id {what}. Find it with: counselctl memory search WORDS")
    if not set(what) - set("0123456789abcdef"):
        return memory.repository.patch(memory.repository.change(what))
    file = layout.checked_file(memory.root, what)
    if file != layout.SHARED and not layout.version(memory.root, file):
        raise CounselError(f"Memory has no file {file}. List them with: counselctl memory show --files")
    return read(memory, file)


def show_agent(memory: Memory, agent: str) -> str:
    files = [layout.reflections(agent), *layout.markdown_in(memory.root, layout.notes(agent))]
    return "\n".join(f"==> {file} <==\n{text}" for file in files if (text := read(memory, file)))


def files(memory: Memory) -> list[str]:
    return sorted(layout.versions(memory.root))


def read(memory: Memory, file: str) -> str:
    return layout.read(memory.root, layout.checked_file(memory.root, file))


def log(memory: Memory, limit: int, author: str | None) -> list[Json]:
    memory.notice_edits()
    return [asdict(change) for change in memory.repository.log(limit, author=author)]


def save(memory: Memory, person: str, file: str, original: str, edited: str) -> None:
    memory.save_edit(Author(person), layout.checked_file(memory.root, file), original, edited)


def undo(memory: Memory, person: str, what: str | None) -> str:
    """A change, the latest change, or all that made an entry."""
    if what and ID.fullmatch(what):
        return f"Forgot: {memory.forget(Author(person), what).text}"
    if what is None:
        what = next((item["id"] for item in log(memory, 100, None) if item["author"] != HOUSEKEEPER), None)
    if what is None:
        raise CounselError("There is no change to undo. See: counselctl memory log")
    change = memory.undo(Author(person), what)
    return f"Undid {change.id} by {change.author}: {change.summary}"


def pinned(memory: Memory) -> list[Json]:
    found = memory.entries(layout.PINNED)
    return [{"id": each.id, "author": each.author, "date": each.date, "text": each.text} for each in found]


def pin(memory: Memory, person: str, what: str) -> str:
    """`what` is an entry's id, or the text of a new entry."""
    entry = memory.pin(Author(person), what.strip())
    return f"Pinned {entry.id}: {one_line(entry.text)}"


def unpin(memory: Memory, person: str, what: str) -> str:
    entry = memory.unpin(Author(person), what.strip())
    return f"Unpinned {entry.id}, which stays in memory: {one_line(entry.text)}"


# The operations that change memory, as the audit record names them.
ACTIONS = {
    "save": "edited memory",
    "undo": "undid a change of memory",
    "pin": "pinned an entry",
    "unpin": "unpinned an entry",
}
ALL: dict[str, Callable[..., object]] = {
    function.__name__: function
    for function in (search, index, show, show_agent, files, read, log, save, undo, pinned, pin, unpin)
}
