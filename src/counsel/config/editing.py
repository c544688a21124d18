"""Changes keys in YAML that a person wrote. Comments, layout and all other text stay as they are."""

import math
import re
from copy import deepcopy
from functools import reduce
from typing import Any

import yaml

from counsel.config.yamlfile import parse_yaml
from counsel.core.errors import ConfigError

Keys = tuple[str, ...]

_BARE = re.compile(r"(?!(null|Null|NULL)$)[\w/][\w./+-]*")


def set_key(text: str, keys: Keys, value: Any, name: str) -> str:
    """`value` is text, or lists and dictionaries of text. `name` names the file in errors."""
    wanted = deepcopy(parse_yaml(text, name).data)
    refusal = ConfigError(f"{name}: {'.'.join(keys)}: cannot be changed as it is written. Edit the file.")
    section = wanted
    for key in keys[:-1]:
        if not isinstance(section := section.setdefault(key, {}), dict):
            raise refusal
    if section.get(keys[-1]) == value:
        return text
    section[keys[-1]] = value
    lines = text.replace("\r\n", "\n").replace("\r", "\n")
    edited = _set(lines + "\n" * (lines[-1:] not in ("", "\n")), keys, value)
    try:
        # An alias would carry the change to other keys.
        is_as_wanted = parse_yaml(edited, name).data == wanted
    except ConfigError:
        is_as_wanted = False
    if not is_as_wanted:
        raise refusal
    return edited.replace("\n", "\r\n") if "\r\n" in text else edited


def _set(text: str, keys: Keys, value: Any) -> str:
    node = yaml.compose(text, yaml.SafeLoader)
    if not isinstance(node, yaml.MappingNode):
        return text + _block(keys, value, 0)
    for depth, key in enumerate(keys):
        if not isinstance(node, yaml.MappingNode):
            return _replace(text, node, _nested(keys[depth:], value))
        if (inner := _child(node, key)) is None:
            return _add_key(text, node, keys[depth:], value)
        node = inner
    if isinstance(node, yaml.SequenceNode) and node.value and isinstance(value, list):
        return _set_list(text, keys, node, value)
    return _replace(text, node, value)


def _set_list(text: str, keys: Keys, node: yaml.SequenceNode, items: list[Any]) -> str:
    """One item at a time, since each may have a comment."""
    present = [item.value for item in node.value]
    if added := [item for item in items if item not in present]:
        line = f"{' ' * node.start_mark.column}- {_flow(added[0])}\n"
        grown = _append(text, node, _flow(added[0]) if node.flow_style else line)
        return _set(grown, keys, items) if isinstance(added[0], str) else grown
    gone = next((item for item in node.value if item.value not in items), None)
    if gone is None:
        return text if present == items else _replace(text, node, items)
    start, end = gone.start_mark.index, gone.end_mark.index
    if not node.flow_style:
        before, after = text[: text.rfind("\n", 0, start) + 1], text[_line_end(text, end) :]
    elif text[end:].lstrip(" ").startswith(","):
        before, after = text[:start], text[end:].lstrip(" ")[1:].lstrip(" ")
    else:
        before, after = re.sub(r", *\Z", "", text[:start]), text[end:]
    return _set(before + after, keys, items)


def _add_key(text: str, node: yaml.MappingNode, keys: Keys, value: Any) -> str:
    if node.flow_style:
        return _append(text, node, _flow(_nested(keys, value))[1:-1])
    return _append(text, node, _block(keys, value, node.value[0][0].start_mark.column))


def _append(text: str, node: yaml.CollectionNode, entry: str) -> str:
    if not node.flow_style:
        at = _line_end(text, _end(node))
    elif node.value:
        at, entry = _end(_last(node)), f", {entry}"
    else:
        at = node.end_mark.index - 1
    return text[:at] + entry + text[at:]


def _replace(text: str, node: yaml.Node, value: Any) -> str:
    before, after = text[: node.start_mark.index], text[_end(node) :]
    if isinstance(node, yaml.CollectionNode) and not node.flow_style:
        before += " "  # a list may stand at the column of its key, and a value may not
    gap = "" if before.endswith(" ") else " "
    return before + gap + _flow(value) + ("\n" if text[_end(node) - 1] == "\n" else "") + after


def _child(node: yaml.MappingNode, key: str) -> yaml.Node | None:
    return next((item for name, item in node.value if name.value == key), None)


def _last(node: yaml.CollectionNode) -> Any:
    return node.value[-1][1] if isinstance(node, yaml.MappingNode) else node.value[-1]


def _end(node: yaml.Node) -> int:
    """Where its own text ends. YAML counts the comments below a block as part of it."""
    while isinstance(node, yaml.CollectionNode) and not node.flow_style:
        node = _last(node)
    return int(node.end_mark.index)


def _line_end(text: str, index: int) -> int:
    return text.index("\n", index - 1) + 1


def _nested(keys: Keys, value: Any) -> Any:
    return reduce(lambda inner, key: {key: inner}, reversed(keys), value)


def _block(keys: Keys, value: Any, column: int) -> str:
    lines = [f"{' ' * (column + 2 * depth)}{_flow(key)}:" for depth, key in enumerate(keys)]
    return "\n".join(lines) + f" {_flow(value)}\n"


def _flow(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    quoted = yaml.safe_dump(value, default_style='"', allow_unicode=True, width=math.inf)
    return "null" if value is None else quoted.rstrip("\n")
