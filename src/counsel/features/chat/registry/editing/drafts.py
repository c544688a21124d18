"""Reads a set of entries, from YAML or from a tool call, into one form: scalars are text, as in a file."""

import json
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import reduce
from operator import getitem
from pathlib import Path
from typing import Any

import yaml

from counsel.config.problems import Source, suggest
from counsel.config.yamlfile import Document, Location, parse_yaml
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions.entries import SECTIONS

RECIPES = {path.stem: path for path in sorted(Path(__file__).parents[1].joinpath("recipes").glob("*.yaml"))}

_MOST_SHOWN = 30


@dataclass
class Draft:
    """Entries to save, by ref. None deletes one."""

    bodies: dict[str, Json | None] = field(default_factory=dict)
    sources: dict[str, Source] = field(default_factory=dict)


def refuse(problems: list[str]) -> None:
    if unique := list(dict.fromkeys(problems)):
        more = [f"…and {len(unique) - _MOST_SHOWN} more."] * (len(unique) > _MOST_SHOWN)
        raise CounselError(
            "\n".join([*(line[:1200] for line in unique[:_MOST_SHOWN]), *more, "Nothing was saved."])
        )


def recipe(name: str) -> Document:
    if name not in RECIPES:
        raise CounselError(f"There is no such recipe. {suggest(name[:80], RECIPES)}")
    return parse_yaml(RECIPES[name].read_text("utf-8"), RECIPES[name].name)


def from_yaml(source: str, name: str) -> Draft:
    _require_small(source, name)
    if not (draft := read(parse_yaml(source, name, limits.IMPORT_NODES))).bodies:
        raise CounselError(f"{name} has no entries. List them under {', '.join(SECTIONS)}.")
    return draft


def _require_small(source: str, name: str) -> None:
    """The reader that explains faults would take many seconds to reach these limits. libyaml does not."""
    nodes = entries = depth = 0
    with suppress(yaml.YAMLError, UnicodeError):
        for event in yaml.parse(source, getattr(yaml, "CSafeLoader", yaml.SafeLoader)):
            nodes += isinstance(event, yaml.NodeEvent)
            entries += isinstance(event, yaml.NodeEvent) and depth == 2
            depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
            if nodes > limits.IMPORT_NODES or entries > limits.ENTRIES or depth > limits.NESTING:
                raise CounselError(
                    f"{name}: holds more than {limits.ENTRIES} entries, {limits.IMPORT_NODES} keys and "
                    f"values, or {limits.NESTING} levels. Shorten it."
                )


def plain(value: Any) -> Any:
    """Aliases can make a small file expand to gigabytes, so the size is counted on the way."""
    left = limits.SAVE_BYTES

    def convert(item: Any, depth: int) -> Any:
        nonlocal left
        left -= 1 + (len(item) if isinstance(item, str) else 0)
        if left < 0:
            raise CounselError(
                "That is more than 1 MiB of entries, with aliases expanded. Save fewer at once."
            )
        if depth > limits.NESTING:
            raise CounselError(f"That is nested more than {limits.NESTING} deep. Flatten it.")
        if isinstance(item, dict):
            return {convert(key, depth): convert(inner, depth + 1) for key, inner in item.items()}
        if isinstance(item, list):
            return [convert(inner, depth + 1) for inner in item]
        if isinstance(item, str):
            return item.encode(errors="replace").decode()
        return None if item is None else json.dumps(item)

    return convert(value, 0)


def read(document: Document) -> Draft:
    draft, data = Draft(), plain(document.data)
    # Dropping `requires: #admins` as a comment would open the action to everyone.
    problems = [
        f"{document.where(at)}: has no value. Give one, in quotes if it starts with #, or remove the key."
        for at in document.lines
        if len(at) > 1 and _is_blank(document.data, at)
    ]
    for section, listed in data.items():
        if section not in SECTIONS:
            problems.append(f"{document.where((section,))}: unknown key. {suggest(section[:80], SECTIONS)}")
        elif not isinstance(listed, list):
            problems.append(
                f"{document.where((section,))}: expected a list, with `- key: NAME` for each entry."
            )
        elif len(listed) > limits.ENTRIES:
            problems.append(
                f"{document.where((section,))}: the registry holds {limits.ENTRIES} entries at most."
            )
        else:
            problems += _add(draft, document, section, listed)
    refuse(problems)
    return draft


def _is_blank(data: Any, at: Location) -> bool:
    try:
        return reduce(getitem, at, data) is None
    except (LookupError, TypeError):
        return True


def _add(draft: Draft, document: Document, section: str, listed: list[Any]) -> Iterator[str]:
    for index, body in enumerate(listed):
        place = document.where((section, index))
        if not isinstance(body, dict) or not isinstance(body.get("key"), str):
            yield f"{place}: each entry needs a `key`, like {{key: greet, …}}."
        elif (ref := f"{section}/{body['key']}") in draft.bodies:
            yield f"{place}: the key {body['key']} is given twice. Keep one."
        elif len(json.dumps(body, ensure_ascii=False).encode()) > limits.ENTRY_BYTES:
            yield f"{place}: larger than {limits.ENTRY_BYTES // 1024} KiB. Split it, and use `call`."
        else:
            draft.bodies[ref] = {key: value for key, value in body.items() if value is not None}
            draft.sources[ref] = document, (section, index)


def as_yaml(bodies: dict[str, Json]) -> str:
    grouped = {s: [body for ref, body in bodies.items() if ref.startswith(f"{s}/")] for s in SECTIONS}
    listed = {section: found for section, found in grouped.items() if found}
    return yaml.safe_dump(listed, sort_keys=False, allow_unicode=True, width=110)
