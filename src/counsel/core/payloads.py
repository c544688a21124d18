"""Reads the JSON that outsiders send, and matches it against a route's `when`."""

import codecs
import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from typing import Any

from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.types import Json

_DEEPEST = 64

When = Sequence[Mapping[str, Sequence[str]]]


def parse_payload(kind: str, body: bytes) -> Json:
    """Return the body as an object. Only the generic kind may send anything else, which becomes `text`."""
    try:
        payload = json.loads(body)
    except UnicodeDecodeError:
        if _looks_like_an_object(body):
            raise CounselError(
                "The body is JSON, but not UTF-8. Send UTF-8, or name its charset in Content-Type."
            ) from None
        payload = None
    except (ValueError, RecursionError):
        payload = None
    if isinstance(payload, dict) and _is_shallow(payload):
        return payload
    if kind != "generic":
        raise CounselError(f"The body is not a JSON object of at most {_DEEPEST} levels, as {kind} sends.")
    if not body.strip():
        raise CounselError("The body is empty. Send JSON or text.")
    return {"text": body.decode(errors="replace")}


def in_utf8(body: bytes, charset: str | None) -> bytes:
    """Convert a body from the charset that its sender declares. Many declare Latin-1, and send UTF-8."""
    with suppress(UnicodeDecodeError):
        if not charset or not {"\0", "\x1b"} & set(body.decode()):  # signs of UTF-16 and of ISO-2022
            return body
    try:
        return body.decode(charset).encode() if charset else body
    except (LookupError, ValueError):
        raise CounselError(f"The body cannot be read as {shorten(str(charset), 40)}. Send UTF-8.") from None


def _looks_like_an_object(body: bytes) -> bool:
    return body.removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{") and body.rstrip().endswith(b"}")


def _is_shallow(payload: Json) -> bool:
    level: list[Any] = [payload]
    for _ in range(_DEEPEST):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, dict | list)]
    return not level


def values_at(value: Any, path: str) -> Iterator[Any]:
    """Yield what a dotted path leads to. A list stands for all its items, unless a number picks one."""
    head, _, rest = path.partition(".")
    if isinstance(value, list):
        if head.isdecimal():
            for item in value[int(head) : int(head) + 1]:
                yield from values_at(item, rest)
        else:
            for item in value:
                yield from values_at(item, path)
    elif not path:
        yield value
    elif isinstance(value, dict):
        if path in value:  # a key may hold dots, as in app.kubernetes.io/name
            yield from values_at(value[path], "")
        elif head in value:
            yield from values_at(value[head], rest)


def as_text(value: Any) -> str:
    """Return text as it is, and any other value as JSON. A lone surrogate could not be stored."""
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.encode(errors="replace").decode()


def text_at(payload: Json, *paths: str) -> str:
    """Return the values at the first of these paths that has any."""
    for path in paths:
        if found := [as_text(value) for value in values_at(payload, path) if value not in (None, "")]:
            return ", ".join(found)
    return ""


def mismatch(when: When, event: str, payload: Json) -> str | None:
    """Say why the payload is not wanted, or return None if it is. `event` is the sender's name for it."""
    if event == "ping" and "hook_id" in payload:
        return "it is only GitHub's test of a new webhook"
    fields = {**payload, "event": event} if event else payload
    reasons = [_first_miss(conditions, fields) for conditions in when]
    if not reasons or None in reasons:
        return None
    return "; ".join(dict.fromkeys(filter(None, reasons)))


def _first_miss(conditions: Mapping[str, Sequence[str]], fields: Json) -> str | None:
    for path, wanted in conditions.items():
        found = [as_text(value) for value in values_at(fields, path)]
        if not any(_fits(text, pattern) for text in found for pattern in wanted):
            actual = shorten(", ".join(found), 80) if found else "missing"
            return f"{path} is {actual}, and `when` wants {' or '.join(wanted)}"
    return None


def _fits(text: str, pattern: str) -> bool:
    """Only * is special, so that a name like dependabot[bot] matches itself."""
    return fnmatchcase(text.lower(), pattern.lower().replace("[", "[[]").replace("?", "[?]"))
