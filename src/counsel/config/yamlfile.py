"""YAML that remembers its lines and leaves scalars as text.

YAML 1.1 reads `no` as false and `22:30` as 1350. Here the schema decides what a value is.
"""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from counsel.config.files import read_source
from counsel.core.errors import ConfigError
from counsel.core.types import Json

Location = tuple[str | int, ...]

_MOST_VALUES = 100_000  # after aliases are followed
_DEEPEST = 60
_NULL, _MERGE = "tag:yaml.org,2002:null", "tag:yaml.org,2002:merge"


@dataclass
class Document:
    name: str
    data: Json = field(default_factory=dict)
    lines: dict[Location, int] = field(default_factory=dict)
    blank: set[Location] = field(default_factory=set)  # keys with no value; they are left out of `data`

    def where(self, location: Location) -> str:
        """`file:line: key`, with the nearest line that the file has."""
        known = location
        while known and known not in self.lines:
            known = known[:-1]
        key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in location)
        return f"{self.name}:{self.lines.get(known, 1)}: {key.lstrip('.')}".rstrip(": ")


def load_yaml(path: Path, name: str | None = None) -> Document:
    return parse_yaml(read_source(path), name or str(path))


def parse_yaml(source: str, name: str) -> Document:
    try:
        root = yaml.compose(source, yaml.SafeLoader)
    except yaml.MarkedYAMLError as error:
        raise ConfigError(_syntax_problem(error, name)) from None
    except yaml.YAMLError:
        raise ConfigError(f"{name}: not plain UTF-8 text. Save it with the encoding UTF-8.") from None
    except RecursionError:
        raise ConfigError(f"{name}: nested more than {_DEEPEST} deep. Flatten it.") from None
    document = Document(name)
    if root is None or root.tag == _NULL:
        return document
    if not isinstance(root, yaml.MappingNode):
        raise ConfigError(f"{name}:{root.start_mark.line + 1}: expected lines like `key: value`.")
    reader = _Reader(document)
    document.data = reader.value(root, ())
    if reader.problems:
        raise ConfigError(*reader.problems)
    return document


def _syntax_problem(error: yaml.MarkedYAMLError, name: str) -> str:
    problem = error.problem or "invalid YAML"
    mark = error.context_mark if "expected ':'" in problem else error.problem_mark
    if "'\\t'" in problem:
        advice = "YAML does not take tabs here. Use spaces."
    elif "cannot start any token" in problem:
        advice = "Put the value in quotes."
    else:
        advice = "Check the indentation, the space after each colon, and quotes around text with : or #."
    return f"{name}:{mark.line + 1 if mark else 1}: {problem}. {advice}"


class _Reader:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.problems: list[str] = []
        self.count = 0

    def value(self, node: yaml.Node, location: Location, depth: int = 0) -> Any:
        self.count += 1
        if self.count > _MOST_VALUES or depth > _DEEPEST:
            raise ConfigError(
                f"{self.document.name}: expands to more than {_MOST_VALUES} values or {_DEEPEST} levels. "
                "Remove the aliases (*name) that repeat each other."
            )
        self.document.lines.setdefault(location, node.start_mark.line + 1)
        if isinstance(node, yaml.SequenceNode):
            return [self.value(item, (*location, at), depth + 1) for at, item in enumerate(node.value)]
        if isinstance(node, yaml.MappingNode):
            return self._mapping(node, location, depth + 1)
        return None if node.tag == _NULL else node.value

    def _mapping(self, node: yaml.MappingNode, location: Location, depth: int) -> Json:
        own: Json = {}
        inherited: Json = {}
        for key, item in node.value:
            place = f"{self.document.name}:{key.start_mark.line + 1}"
            if not isinstance(key, yaml.ScalarNode):
                self.problems.append(f'{place}: a value that starts with {{{{ needs quotes: "{{{{…}}}}".')
            elif key.tag == _MERGE and isinstance(item, yaml.MappingNode):
                inherited |= self.value(item, location, depth)
            elif key.value in own:
                self.problems.append(f"{place}: {key.value}: given twice. Keep one.")
            else:
                self.document.lines[(*location, key.value)] = key.start_mark.line + 1
                own[key.value] = self.value(item, (*location, key.value), depth)
        self.document.blank.update((*location, key) for key, item in own.items() if item is None)
        return {key: item for key, item in (inherited | own).items() if item is not None}
