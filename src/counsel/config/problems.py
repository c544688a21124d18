"""Turns pydantic's errors into lines with a file, a line, a key and a next step."""

import difflib
import typing
from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from counsel.config.yamlfile import Document, Location

_MOST_SHOWN = 100
_ADVICE = {
    "missing": "missing. Add it",
    "model_type": "expected keys and values below it, like `{key: value}`",
    "dict_type": "expected keys and values below it, like `{key: value}`",
    "tuple_type": "expected a list, like `[a, b]`",
    "string_type": "expected text. Put it in quotes",
    "bool_type": "write true or false",
    "bool_parsing": "write true or false",
    "int_parsing": "write a whole number, with digits only",
    "float_parsing": "write a number such as 20 or 2.5, with no unit",
    "too_short": "give at least one",
}

Source = tuple[Document, Location]
"""A document, and where in it the validated keys begin."""


def explain(error: ValidationError, model: type[BaseModel], sources: Sequence[Source]) -> list[str]:
    """`sources` are the files that were merged, the strongest first."""
    problems, details = [], error.errors()
    # A list whose items are all wrong also counts as too short.
    parents = {detail["loc"][:-1] for detail in details}
    for detail in details[:_MOST_SHOWN]:
        location = tuple(part for part in detail["loc"] if part != "[key]")
        document, prefix = locate(location, sources)
        is_echo = detail["type"] == "too_short" and location in parents
        if not is_echo and (*prefix, *location) not in document.problems:
            problems.append(f"{document.where((*prefix, *location))}: {_advice(detail, model)}")
    if len(details) > _MOST_SHOWN:
        problems.append(f"{sources[0][0].name}: {len(details) - _MOST_SHOWN} more. Is it the right file?")
    return problems


def locate(location: Location, sources: Sequence[Source]) -> Source:
    """The file that gave this key, or else the most of it."""
    for length in range(len(location), 0, -1):
        for document, prefix in sources:
            if (*prefix, *location[:length]) in document.lines:
                return document, prefix
    return sources[0]


def suggest(word: str, known: Iterable[str]) -> str:
    choices = sorted(known)
    if close := difflib.get_close_matches(word.lower().replace("-", "_"), choices, n=1):
        return f"Did you mean {close[0]}?"
    return f"Choose from: {', '.join(choices)}." if choices else "Remove it."


def _advice(detail: ErrorDetails, model: type[BaseModel]) -> str:
    if detail["type"] == "extra_forbidden":
        key, parent = str(detail["loc"][-1]), detail["loc"][:-1]
        return f"unknown key. {_proper_place(key, parent, model) or suggest(key, _keys_at(model, parent))}"
    message = detail["msg"].removeprefix("Value error, ").replace("Input should be", "must be")
    return _ADVICE.get(detail["type"], message).rstrip(".") + "."


def _proper_place(key: str, parent: Location, model: type[BaseModel]) -> str | None:
    """For a key that is spelled right, but is in the wrong file or wrongly indented."""
    from counsel.config.schema import AgentConfig, TeamConfig  # its keys may use `suggest`

    if parent and key in _keys_at(model, parent[:-1]):
        return f"It does not belong under {parent[-1]}. Indent it less."
    if not parent and model is AgentConfig and key in TeamConfig.model_fields:
        return "It belongs at the top level of counsel.yaml."
    if not parent and model is TeamConfig and key in AgentConfig.model_fields:
        return "It belongs under `defaults`, or in an agent's file."
    beside = sorted(_keys_at(model, parent))
    if sections := [name for name in beside if key in _keys_at(model, (*parent, name))]:
        return f"Indent it under {' or '.join(sections)}."
    return None


def _keys_at(model: type[BaseModel], location: Location) -> set[str]:
    models = [model]
    for part in location:
        fields = [m.model_fields[str(part)] for m in models if part in m.model_fields]
        # A list index or a dictionary's key stays in the same model.
        models = [inner for field in fields for inner in _models_in(field.annotation)] or models
    return {field.alias or name for m in models for name, field in m.model_fields.items()}


def _models_in(annotation: object) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in typing.get_args(annotation):
        yield from _models_in(argument)
