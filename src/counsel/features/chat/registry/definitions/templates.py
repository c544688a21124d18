"""`{{name}}` and `{{name|fallback}}`. A template looks values up in one pass, so a value stays text."""

import re
from collections.abc import Callable
from typing import Any

from counsel.core.errors import CounselError

Lookup = Callable[[str], str | None]

_ESCAPE = "{{{{"
_PLACE = re.compile(r"\{\{\{\{|\{\{ {0,8}([\w.-]{1,130}) {0,8}(?:\|([^{}]{0,200}))?\}\}")


class Missing(CounselError):
    def __init__(self, name: str) -> None:
        super().__init__(f"{{{{{name}}}}} has no value here.")


def render(text: str, lookup: Lookup, quote: Callable[[str], str] = str) -> str:
    """The fallback stands in for a value that is missing or empty."""

    def fill(place: re.Match[str]) -> str:
        if place[0] == _ESCAPE:
            return "{{"
        value, fallback = lookup(place[1]), place[2]
        if fallback is not None and not value:
            return fallback
        if value is None:
            raise Missing(place[1])
        return quote(value)

    return _PLACE.sub(fill, text)


def render_all(value: Any, lookup: Lookup, quote: Callable[[str], str] = str) -> Any:
    if isinstance(value, dict):
        return {key: render_all(item, lookup, quote) for key, item in value.items()}
    if isinstance(value, list):
        return [render_all(item, lookup, quote) for item in value]
    return render(value, lookup, quote) if isinstance(value, str) else value


def places(text: str) -> list[tuple[str, bool]]:
    """Each name, and whether it has a fallback."""
    return [(place[1], place[2] is not None) for place in _PLACE.finditer(text) if place[1]]


def only_name(text: str) -> str | None:
    """If the text is one `{{name}}` and nothing else."""
    place = _PLACE.fullmatch(text)
    return place[1] if place and place[2] is None else None


def fixed_part(text: str) -> str:
    return render(text, lambda _: "")


def is_malformed(text: str) -> bool:
    return "{{" in _PLACE.sub(" ", text)
