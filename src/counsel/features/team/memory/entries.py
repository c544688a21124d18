"""The format of a memory file. Nothing here does I/O.

An agent's entry is a list item with a stamp, and its further lines are indented:

    - [2026-03-01T09:30Z alpha m0123456789] The text.

Any other list item, heading, paragraph or block of code is an entry that a person wrote.
"""

import hashlib
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from counsel.core.envelope import shorten
from counsel.core.errors import CounselError

LONGEST_ENTRY = 4000
OPERATOR = "operator"  # the author of what has no stamp
ID = re.compile(r"m[0-9a-f]{10}")

_STAMP = re.compile(rf"[-*+] \[(\d{{4}}-\d\d-\d\dT\d\d:\d\dZ) ([^\s\]]+) ({ID.pattern})\] ?")
_BULLET = re.compile(r"[-*+]\s")
_OPENS_A_BLOCK = re.compile(r"(?:[-*+]|#{1,6}|\d{1,9}[.)])\s")
_FENCE = re.compile(r"(```+|~~~+)[^`]*$")
_UNPRINTABLE = re.compile(r"[\x00-\x08\x0b-\x1f\x7f\ud800-\udfff]")


@dataclass(frozen=True)
class Entry:
    id: str
    author: str
    date: str  # empty if it has no stamp
    text: str
    source: str  # as it stands in its file, with the blank lines after it


def one_line(text: str, length: int = 100) -> str:
    return shorten(" ".join(text.split()), length)


def quoted(text: str, length: int = 200) -> str:
    """Return its start as code, so that a chat reads none of it as markup."""
    return "`" + one_line(text.replace("`", "'"), length) + "`"


def stamp_time(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%dT%H:%MZ")


def new_id() -> str:
    return f"m{secrets.token_hex(5)}"


def stamped(id_: str, author: str, date: str, text: str) -> Entry:
    indented = re.sub(r"\n(?=.)", "\n  ", text)
    return Entry(id_, author, date, text, f"- [{date} {author} {id_}] {indented}\n")


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", re.sub(r"\r\n?", "\n", text))


def checked_text(text: str) -> str:
    if len(text) > LONGEST_ENTRY:
        raise CounselError(
            f"An entry holds at most {LONGEST_ENTRY} characters, and this has {len(text)}. "
            "Shorten it, or save it in a file and remember the path."
        )
    if not (cleaned := printable(text).strip()):
        raise CounselError("The text is empty. Say what to remember.")
    return cleaned


def parse(content: str) -> list[Entry]:
    entries, seen = [], Counter[str]()
    for source in _blocks(content):
        marker = (stamp := _STAMP.match(source)) or _BULLET.match(source)
        text = source[marker.end() :].replace("\n  ", "\n").strip() if marker else source.strip()
        if stamp:
            entries.append(Entry(stamp[3], stamp[2], stamp[1], text, source))
        else:
            seen[text] += 1
            digest = hashlib.sha256(f"{seen[text]} {text}".encode()).hexdigest()
            entries.append(Entry(f"m{digest[:10]}", OPERATOR, "", text, source))
    return entries


def _blocks(content: str) -> Iterator[str]:
    block: list[str] = []
    in_paragraph = False
    fence = ""  # of the code block that is open
    for line in content.rstrip().lstrip("\n").split("\n") if content.strip() else ():
        if fence and not _STAMP.match(line):  # a block that is left open must not swallow agents' entries
            fence = "" if line.strip().startswith(fence) else fence
        elif not line.strip():
            in_paragraph = False
        elif not line[0].isspace():
            is_plain = not _OPENS_A_BLOCK.match(line)
            if block and not (is_plain and in_paragraph):
                yield "".join(block)
                block = []
            fence = opened[1] if (opened := _FENCE.match(line)) else ""
            in_paragraph = is_plain and not fence
        block.append(line + "\n")
    if block:
        yield "".join(block)


def render(entries: Iterable[Entry]) -> str:
    return "".join(entry.source for entry in entries)


def reapply(before: str, after: str, current: str) -> str:
    """Make in `current` the change that led from `before` to `after`, entry by entry: none conflicts."""
    if current == before:
        return after
    old, new = ({entry.id: entry for entry in parse(content)} for content in (before, after))
    kept = [entry for entry in parse(current) if entry.id in new or entry.id not in old]
    present = {entry.id for entry in kept}
    added: dict[str | None, list[Entry]] = defaultdict(list)  # by the entry that they follow
    anchor = None
    for entry in new.values():
        if entry.id in present:
            anchor = entry.id
        elif entry.id not in old:
            added[anchor].append(entry)
    merged = added[None]
    for entry in kept:
        was_changed = entry.id in old and old[entry.id].text != new[entry.id].text
        merged += [new[entry.id] if was_changed else entry, *added.pop(entry.id, ())]
    return render(merged)


def choose(entries: Sequence[Entry], room: int, size: Callable[[Entry], int]) -> list[Entry]:
    """Those that fit, in their order. People's entries get half of the room first, then the newest."""
    chosen: set[int] = set()
    by_people = [place for place, entry in enumerate(entries) if not entry.date]
    newest = sorted(range(len(entries)), key=lambda place: (entries[place].date, place), reverse=True)
    by_agents = [place for place in newest if entries[place].date]
    used = 0
    for places, limit in ((by_people, room // 2), (by_agents, room), (by_people, room)):
        for place in places:
            if place not in chosen:
                if used + (needed := size(entries[place])) > limit:
                    break
                chosen.add(place)
                used += needed
    return [entries[place] for place in sorted(chosen)]
