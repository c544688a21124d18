"""Merges two hosts' Markdown by entry, so that nothing conflicts. Nothing here does I/O.

An agent's entry is followed by its id from file to file, since one host may archive what the other corrects
or forgets. A person's entry is known by its text, so an edit of it is a removal and an addition.
"""

import hashlib
import heapq
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import zip_longest

from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import Entry, parse, stamped


class Side:
    """The files that differ, as one commit has them.

    `handled` has the ids that its own history names. One of those that it no longer holds was forgotten.
    """

    def __init__(self, contents: Mapping[str, str], handled: Collection[str] = ()) -> None:
        self.contents = contents
        self.files = {file: _by_id(parse(content)) for file, content in contents.items()}
        self.places: dict[str, set[str]] = defaultdict(set)
        self.stamped: dict[str, Entry] = {}
        # Journals go first, so that a whole note takes the place of its shortened copy.
        for file in sorted(self.files, key=lambda file: not layout.is_journal(file)):
            for entry in self.files[file].values():
                self.places[entry.id].add(file)
                if entry.date:
                    self.stamped[entry.id] = entry
        self.handled = set(handled)

    def forgotten_since(self, base: "Side") -> set[str]:
        return {id_ for id_ in self.handled | base.stamped.keys() if not self.places[id_]}


def merge(base: Side, ours: Side, theirs: Side) -> dict[str, str]:
    """Return the new content of each file. All three sides name the same files, and a missing one is empty.

    Forgetting wins over a correction. Of two corrections the later keeps the id, and the other stays too.
    """
    forgotten = ours.forgotten_since(base) | theirs.forgotten_since(base)
    corrected = {
        id_: _versions(base.stamped.get(id_), entry, theirs.stamped[id_])
        for id_, entry in ours.stamped.items()
        if id_ in theirs.stamped and theirs.stamped[id_].text != entry.text
    }

    def settled(file: str, entries: Iterable[Entry]) -> Iterator[Entry]:
        for entry in entries:
            if entry.id in forgotten or file not in _places(entry, base, ours, theirs):
                continue
            if entry.id not in corrected:
                yield entry
            elif not layout.is_journal(file) or _places(entry, base, ours, theirs) == {file}:
                yield from corrected[entry.id]

    merged = {}
    for file in base.files:
        old, mine, other = (side.files[file] for side in (base, ours, theirs))
        entries = list(settled(file, _interleaved(old, mine, other)))
        # Where one side's file is the result, it stays the same to the byte.
        changed_first = (theirs, ours) if ours.contents[file] == base.contents[file] else (ours, theirs)
        same = (side.contents[file] for side in changed_first if _say_the_same(entries, side.files[file]))
        merged[file] = next(same, None) or _joined(entries)
    return merged


def _by_id(entries: Iterable[Entry]) -> dict[str, Entry]:
    """A person may copy a stamped line and change its text. The copy then gets an id of its own."""
    found: dict[str, Entry] = {}
    for entry in entries:
        is_copy = entry.id in found and found[entry.id].text != entry.text
        distinct = _with_own_id(entry) if is_copy else entry
        found[distinct.id] = distinct
    return found


def _with_own_id(entry: Entry) -> Entry:
    digest = hashlib.sha256(f"{entry.id} {entry.text}".encode()).hexdigest()
    return stamped(f"m{digest[:10]}", entry.author, entry.date, entry.text)


def _versions(old: Entry | None, mine: Entry, other: Entry) -> list[Entry]:
    if old and old.text in (mine.text, other.text):
        return [other if old.text == mine.text else mine]
    earlier, later = sorted((mine, other), key=lambda entry: (entry.date, entry.text))
    return [_with_own_id(earlier), later]


def _places(entry: Entry, base: Side, ours: Side, theirs: Side) -> set[str]:
    """The files in which an entry belongs after the merge."""
    old, mine, other = (side.places[entry.id] for side in (base, ours, theirs))
    kept = (mine & other) | ((mine | other) - old)
    if entry.date and mine and other and not mine & other and old not in (mine, other):
        return mine  # both have moved it, and one copy is enough
    return kept


def _interleaved(old: dict[str, Entry], mine: dict[str, Entry], other: dict[str, Entry]) -> Iterator[Entry]:
    """Every entry of either side, once. Those that were added at the same place go by their dates."""
    common = mine.keys() & other.keys()
    if [id_ for id_ in mine if id_ in common and id_ in old] == [id_ for id_ in old if id_ in common]:
        mine, other = other, mine  # only the other side can have changed the order, so it leads
    runs = _runs(mine, common), _runs(other, common)
    for anchor in runs[0]:
        if anchor:
            yield mine[anchor]
        yield from heapq.merge(runs[0][anchor], runs[1][anchor], key=lambda entry: entry.date)


def _runs(entries: dict[str, Entry], common: set[str]) -> dict[str, list[Entry]]:
    """What only this side has, by the id of the common entry that it follows."""
    anchor = ""
    runs: dict[str, list[Entry]] = {anchor: []}
    for entry in entries.values():
        if entry.id in common:
            anchor = entry.id
            runs[anchor] = []
        else:
            runs[anchor].append(entry)
    return runs


def _say_the_same(entries: list[Entry], side: dict[str, Entry]) -> bool:
    return [(entry.id, entry.text) for entry in entries] == [(e.id, e.text) for e in side.values()]


def _joined(entries: list[Entry]) -> str:
    """Two paragraphs that meet for the first time need a blank line between them."""
    sources = []
    for entry, following in zip_longest(entries, entries[1:]):
        would_fuse = following and not following.date and len(parse(entry.source + following.source)) < 2
        sources.append(f"{entry.source}\n" if would_fuse else entry.source)
    return "".join(sources)
