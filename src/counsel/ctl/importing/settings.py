"""Another tool's settings, which remember what was read, so that the import can name all the rest."""

from collections.abc import Iterator
from typing import Any

from counsel.core.types import Json

_MOST_NAMED = 6  # of the keys in one section; a larger section is named as a whole


class Settings(dict[str, Any]):
    """`get` counts a key as accounted for. A reader that then drops its value must say so."""

    def __init__(self, data: Json) -> None:
        super().__init__({key: _tracked(value) for key, value in data.items()})
        self.read: set[str] = set()

    def get(self, key: str, default: Any = None) -> Any:
        self.read.add(key)
        return super().get(key, default)


def whole(value: Any) -> Any:
    """Return it as plain data, and count every key inside it as accounted for."""
    if isinstance(value, dict):
        return {key: whole(value.get(key)) for key in value}
    return list(map(whole, value)) if isinstance(value, list) else value


def unread(value: Any, at: str = "") -> Iterator[str]:
    """Yield the keys that nothing has read, as in `agents.list[1].heartbeat.every`."""
    for key, name, item in _children(value, at):
        if isinstance(value, Settings) and key not in value.read:
            leaves = list(_leaves(item, name))
            yield from leaves if len(leaves) <= _MOST_NAMED else [f"{name}.*"]
        else:
            yield from unread(item, name)


def dig(data: Any, *keys: str) -> Any:
    """A value inside nested mappings, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def mapping(data: Any, *keys: str) -> Json:
    return found if isinstance(found := dig(data, *keys), dict) else {}


def listing(data: Any, *keys: str) -> list[Any]:
    return found if isinstance(found := dig(data, *keys), list) else [found] if found else []


def first(*values: Any) -> Any:
    """The first that is set. All of them were read, so one that is overridden is accounted for."""
    return next((value for value in values if value is not None), None)


def is_off(value: object) -> bool:
    return str(value).lower() in ("false", "no", "off", "0")


def _tracked(value: Any) -> Any:
    if isinstance(value, dict):
        return Settings(value)
    return list(map(_tracked, value)) if isinstance(value, list) else value


def _children(value: Any, at: str) -> Iterator[tuple[object, str, Any]]:
    if isinstance(value, dict):
        yield from ((key, f"{at}.{key}" if at else key, item) for key, item in value.items())
    elif isinstance(value, list):
        yield from ((n, f"{at}[{n}]", item) for n, item in enumerate(value) if isinstance(item, dict))


def _leaves(value: Any, at: str) -> Iterator[str]:
    if not (children := list(_children(value, at))):
        yield at
    for _, name, item in children:
        yield from _leaves(item, name)
