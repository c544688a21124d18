"""Finds the headings under which each of a person's entries stands. Nothing here does I/O."""

import re
from collections.abc import Iterator, Sequence

from counsel.features.team.memory.entries import Entry, one_line

_HEADING = re.compile(r"(#{1,6})\s+(.*)")
_UNDERLINED = re.compile(r"(.+)\n(=+|-+) *$", re.MULTILINE)
_LIST_OR_CODE = re.compile(r"(?:[-*+]|\d{1,9}[.)])\s|```|~~~")


def headings_of(entries: Sequence[Entry]) -> Iterator[str]:
    """Yield a path such as `Hosts > Staging` for each entry.

    A line that ends in a colon heads the list or the code that follows it. An agent's entry has no
    headings: it is added at the end of a file, whatever stands there.
    """
    titles: dict[int, str] = {}
    lead_in = ""
    for entry in entries:
        if entry.date:
            yield ""
            continue
        level, title = _heading(entry.source)
        if level:
            titles = {above: text for above, text in titles.items() if above < level}
        is_listed = bool(_LIST_OR_CODE.match(entry.source))
        yield " > ".join(filter(None, [*titles.values(), lead_in if is_listed else ""]))
        if level:
            titles[level] = one_line(title)
        if not is_listed:
            last_line = entry.text.rpartition("\n")[2]
            lead_in = one_line(last_line[:-1]) if last_line.endswith(":") and not level else ""


def _heading(source: str) -> tuple[int, str]:
    """Its level and title, or level 0 if it is no heading."""
    if found := _HEADING.match(source):
        return len(found[1]), found[2].rstrip("# ")
    if not _LIST_OR_CODE.match(source) and (found := _UNDERLINED.match(source)):
        return 1 if found[2].startswith("=") else 2, found[1]
    return 0, ""
