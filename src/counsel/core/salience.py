"""Picks the fields of an unknown payload that a person would read first."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

from counsel.core.payloads import as_text

_MOST_FIELDS = 30
_MOST_OF_A_NAME = 3  # before any other field has had its turn
_ROOM = 1900  # characters
_LONGEST_LINE = 300
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
# By the last word of a field's name, the most telling first.
_RANKS = {
    word: rank
    for rank, words in enumerate(
        (
            "title summary subject headline alertname message msg",
            "status state severity level priority urgency conclusion result outcome action event",
            "url link permalink href",
            "description text body reason error culprit details",
            "name rule service host hostname environment project monitor check type identifier number",
        )
    )
    for word in words.split()
}
_LINKS, _OTHERS, _NOISE = 2, 5, 6
_NOISY = frozenset({"avatar", "gravatar", "icon", "frames", "stacktrace", "headers", "breadcrumbs", "sdk"})


def leaves(value: Any, path: str = "") -> Iterator[tuple[str, str]]:
    """Yield each value with its dotted path."""
    if isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves(item, f"{path}.{key}" if path else str(key))
    else:
        yield as_text(path), as_text(value)


def telling_fields(payload: Any) -> tuple[dict[str, str], bool]:
    """Return as many fields as a digest has room for, and whether those are all."""
    found = {path: text for path, text in leaves(payload) if text}
    if len(found) <= _MOST_FIELDS and sum(map(_size, found.items())) <= _ROOM:
        return found, True
    seen: Counter[str] = Counter()
    ranked = []
    for path, text in sorted(found.items(), key=lambda field: field[0].count(".")):
        if text != "null":
            rank, name = _rank(path, text)
            seen[name] += 1
            ranked.append((max(rank, _OTHERS) if seen[name] > _MOST_OF_A_NAME else rank, seen[name], path))
    chosen, room = {}, _ROOM
    # The best field of each name comes first, so that thirty messages cannot crowd out the one link.
    for *_, path in sorted(ranked, key=lambda each: (each[0] >= _OTHERS, each[1] > 1, each[0])):
        if (size := _size((path, found[path]))) <= room:
            chosen[path], room = found[path], room - size
        if len(chosen) == _MOST_FIELDS:
            break
    return chosen, False


def _rank(path: str, text: str) -> tuple[int, str]:
    """Return how late the field should come, and the name that it shares with others of its kind."""
    words = [word.lower() for word in _WORD.findall(path[-200:])] or [""]
    if not _NOISY.isdisjoint(words):
        return _NOISE, words[-1]
    if text.startswith(("https://", "http://")):
        is_for_programs = "api" in words or "://api." in text or "/api/" in text or "{" in text
        return (_NOISE, "api") if is_for_programs else (_LINKS, "url")
    return _RANKS.get(words[-1], _OTHERS), words[-1]


def _size(field: tuple[str, str]) -> int:
    return min(len(field[0]) + len(field[1]) + 2, _LONGEST_LINE) + 1
