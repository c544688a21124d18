"""YAML that remembers its lines and leaves scalars as text.

YAML 1.1 reads `no` as false and `22:30` as 1350. Here the schema decides what a value is.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from counsel.config import slips
from counsel.core.errors import ConfigError
from counsel.core.limits import CONFIG_BYTES
from counsel.core.types import Json

Location = tuple[str | int, ...]

_MOST_NODES = 10_000  # keys and values, also after aliases are followed
_DEEPEST = 60
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass
class Document:
    name: str
    source: str = field(repr=False)
    data: Json = field(default_factory=dict)  # without the keys that have no value
    lines: dict[Location, int] = field(default_factory=dict)
    problems: dict[Location, str] = field(default_factory=dict)  # those that let the reading go on

    def where(self, location: Location) -> str:
        """`file:line: key`, with the nearest line that the file has."""
        known = location
        while known and known not in self.lines:
            known = known[:-1]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
        return f"{self.name}:{self.lines.get(known, 1)}: {key.lstrip('.')}".rstrip(": ")


def texts_in(value: Any, at: Location = ()) -> Iterator[tuple[Location, str]]:
    """Every text inside a value, with its place."""
    if isinstance(value, str):
        yield at, value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from texts_in(item, (*at, key))


def parse_yaml(source: str, name: str, most_nodes: int = _MOST_NODES) -> Document:
    document = read_yaml(source, name, most_nodes)
    if document.problems:
        raise ConfigError(*document.problems.values())
    return document


def read_yaml(source: str, name: str, most_nodes: int = _MOST_NODES) -> Document:
    """Raises only if nothing can be read. The caller reports the document's `problems` with its own."""
    document = Document(name, re.sub(r"\r\n?", "\n", source))
    try:
        root = _compose(document, most_nodes)
        if root is None or root.tag == _NULL:
            return document
        if not isinstance(root, yaml.MappingNode):
            raise ConfigError(f"{name}:{root.start_mark.line + 1}: expected lines like `key: value`.")
        document.data = _Reader(document, most_nodes).value(root, ())
    except _TooLarge:
        raise ConfigError(
            f"{name}: holds more than {most_nodes} keys and values, {_DEEPEST} levels or "
            f"{CONFIG_BYTES // 1024} KiB. Shorten it, or remove the aliases (*name) that repeat each other."
        ) from None
    return document


class _TooLarge(Exception):
    pass


class _Loader(yaml.SafeLoader):
    """Gives up early. PyYAML would spend many seconds on a megabyte of short values."""

    count = depth = most_nodes = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.count, self.depth = self.count + 1, self.depth + 1
        if self.count > self.most_nodes or self.depth > _DEEPEST:
            raise _TooLarge
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


def _compose(document: Document, most_nodes: int) -> Any:
    name, source = document.name, document.source
    try:
        loader = _Loader(source)
        loader.most_nodes = most_nodes
        return loader.get_single_node()
    except yaml.MarkedYAMLError as error:
        line, advice = slips.in_syntax(error, source)
    except yaml.reader.ReaderError as error:
        line = source.count("\n", 0, error.position) + 1
        advice = f"holds the control character U+{error.character:04X}. Delete it."
    except (ValueError, OverflowError):  # PyYAML does not check the range of a \U escape
        line, advice = loader.line + 1, slips.BAD_ESCAPE
    raise ConfigError(f"{name}:{line}: {advice}")


class _Reader:
    def __init__(self, document: Document, most_nodes: int) -> None:
        self._document = document
        self._most_nodes = most_nodes
        self._count = self._size = 0

    def value(self, node: yaml.Node, location: Location, depth: int = 0) -> Any:
        self._spend(node, depth)
        self._document.lines.setdefault(location, node.start_mark.line + 1)
        self._note(location, slips.in_node(node, self._document.source))
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*location, at), depth + 1) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location, depth + 1)
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> Json:
        own: Json = {}
        inherited: Json = {}
        for key, item in node.value:
            self._spend(key, depth)
            merged = item.value if isinstance(item, yaml.SequenceNode) else [item]
            if not isinstance(key, yaml.ScalarNode):
                self._note(location, 'a value that starts with {{ needs quotes: "{{…}}".')
            elif key.tag == _MERGE and all(isinstance(one, yaml.MappingNode) for one in merged):
                for one in reversed(merged):
                    inherited |= self.value(one, location, depth)
            else:
                here = (*location, key.value)
                self._document.lines[here] = key.start_mark.line + 1
                self._note(here, "given twice. Keep one." if key.value in own else None)
                self._note(here, slips.in_node(key, self._document.source))
                own[key.value] = self.value(item, here, depth)
        return {key: item for key, item in (inherited | own).items() if item is not None}

    def _spend(self, node: yaml.Node, depth: int) -> None:
        self._count += 1
        self._size += len(node.value)
        if self._count > self._most_nodes or self._size > CONFIG_BYTES or depth > _DEEPEST:
            raise _TooLarge

    def _note(self, location: Location, advice: str | None) -> None:
        if advice:
            self._document.problems.setdefault(location, f"{self._document.where(location)}: {advice}")
