"""Keeps the files in daily use small. Each function returns new contents, with the archive's first:
written in that order, a crash can double an entry but never lose one.
"""

from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import Entry, choose, one_line, parse, render, stamped

LARGEST_FILE = 128 * 1024  # characters; git stores a file whole at each commit

_LARGEST_BUNDLE = 512 * 1024
_JOURNAL_NOTES_PER_DAY = 3
_JOURNAL_NOTE_LENGTH = 240


def overflow(root: Path, file: str) -> dict[str, str]:
    """Halve a file that has grown too large, and keep what a session would be shown first."""
    content = layout.read(root, file)
    if len(content) <= LARGEST_FILE:
        return {}
    entries = parse(content)
    kept = choose(entries, LARGEST_FILE // 2, lambda entry: len(entry.source))
    staying = set(kept)
    folder = (
        layout.notes(agent) if file.startswith("session_notes/") and (agent := layout.owner(file)) else file
    )
    moved = (entry for entry in entries if entry not in staying)
    return _bundles(root, folder.removesuffix(".md"), moved) | {file: render(kept)}


def journal(root: Path, agent: str, file: str) -> dict[str, str]:
    """Archive a day's notes whole, and enter its last few, shortened, in the month's journal."""
    day, notes = PurePosixPath(file).stem, parse(layout.read(root, file))
    digest = (
        stamped(note.id, note.author, note.date, one_line(note.text, _JOURNAL_NOTE_LENGTH))
        for note in notes[-_JOURNAL_NOTES_PER_DAY:]
        if note.date
    )
    month = f"journals/{agent}/{day[:7]}.md"
    page = f"{layout.read(root, month).rstrip()}\n\n## {day}\n\n{render(digest)}".lstrip()
    return _bundles(root, layout.notes(agent), notes) | {month: page, file: ""}


def _bundles(root: Path, folder: str, entries: Iterable[Entry]) -> dict[str, str]:
    """Few large files, since every search looks at each file's state."""
    folder = f"{layout.ARCHIVE}/{folder}"
    names = (PurePosixPath(file).stem for file in layout.markdown_in(root, folder))
    number = max((int(name) for name in names if name.isdecimal()), default=1)
    last = layout.read(root, f"{folder}/{number:04}.md").rstrip()
    bundles, size = {number: [f"{last}\n\n"] if last else []}, len(last)
    for entry in entries:
        if size >= _LARGEST_BUNDLE:
            number, size = number + 1, 0
        bundles.setdefault(number, []).append(entry.source)
        size += len(entry.source)
    return {f"{folder}/{number:04}.md": "".join(sources) for number, sources in bundles.items()}
