"""What a session is told of memory. It has a fixed size, however much has been remembered."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from counsel.core.envelope import escape, tag
from counsel.core.splitting import fit, units
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import Entry, choose, parse

TAG = "counsel-memory"

_LATEST_NOTES = 5
_FRAME = 220  # for a section's tags and attributes


@dataclass(frozen=True)
class Section:
    name: str
    file: str
    entries: Sequence[Entry]
    weight: int
    can_be_condensed: bool = True


@dataclass(frozen=True)
class Briefing:
    text: str
    left_out: str  # what should be condensed, such as "12 entries of SHARED_MEMORY.md"
    entries: Sequence[Entry]  # those that the text has


def read_sections(root: Path, agent: str, mask: Callable[[str], str]) -> list[Section]:
    """Pending tasks come last."""

    def entries(*files: str) -> list[Entry]:
        return [entry for file in files for entry in parse(mask(layout.read(root, file)))]

    notes = entries(*layout.note_files(root, agent)[-_LATEST_NOTES:])[-_LATEST_NOTES:]
    return [
        Section("shared", layout.SHARED, entries(layout.SHARED), 5),
        Section("your reflections", layout.reflections(agent), entries(layout.reflections(agent)), 2),
        Section("your latest notes", f"{layout.notes(agent)}/", notes, 2, can_be_condensed=False),
        Section("your pending tasks", layout.tasks(agent), entries(layout.tasks(agent)), 2),
    ]


def compose(sections: Sequence[Section], size: int) -> Briefing:
    """At most `size` UTF-16 units, which is how Claude Code counts."""
    sections = [section for section in sections if section.entries]
    rooms = dict(_share(sections, size - _FRAME * len(sections)))
    parts, left_out = [], []
    shown: list[Entry] = []
    for section in sections:
        text, missing = listed(section.entries, rooms[section.name])
        shown += fitting(section.entries, rooms[section.name])
        facts = {"section": section.name, "file": section.file}
        parts.append(tag(TAG, f"\n{text}", facts | ({"left_out": str(missing)} if missing else {})))
        if missing and section.can_be_condensed:
            left_out.append(f"{missing} of the {len(section.entries)} entries of {section.file}")
    return Briefing("\n".join(parts), "; ".join(left_out), shown)


def listed(entries: Sequence[Entry], room: int) -> tuple[str, int]:
    """Return the text of as many as fit, and the number that do not."""
    lines = _lines(entries, room)
    return "".join(line for _, line in lines), len(entries) - len(lines)


def fitting(entries: Sequence[Entry], room: int) -> list[Entry]:
    """Return those that `listed` gives whole."""
    return [entry for entry, line in _lines(entries, room) if not line.endswith("…\n")]


def size_of(entries: Sequence[Entry]) -> int:
    return units(escape("".join(entry.source for entry in entries)))


def _lines(entries: Sequence[Entry], room: int) -> list[tuple[Entry, str]]:
    """Where room is short, no entry takes over half of it."""
    longest = room if size_of(entries) <= room else room // 2 - 1

    def line(entry: Entry) -> str:
        text = escape(entry.source.rstrip())
        return f"{text}\n" if units(text) <= longest else f"{fit(text, longest - 1)}…\n"

    return [(entry, line(entry)) for entry in choose(entries, room, lambda entry: units(line(entry)))]


def _share(sections: Sequence[Section], room: int) -> Iterator[tuple[str, int]]:
    """By weight. What one section does not need goes to the others."""
    weights = sum(section.weight for section in sections)
    for section in sorted(sections, key=lambda section: size_of(section.entries) / section.weight):
        share = min(size_of(section.entries), room * section.weight // weights)
        room, weights = room - share, weights - section.weight
        yield section.name, share
