"""Turns pydantic's errors into lines with a file, a line, a key and a next step."""

import difflib
import typing
from collections.abc import Iterable, Iterator, Sequence

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from counsel.config.yamlfile import Document, Location

_ADVICE = {
    "model_type": "expected keys and values below it, like `{key: value}`",
    "dict_type": "expected keys and values below it, like `{key: value}`",
    "tuple_type": "expected a list, like `[a, b]`",
    "string_type": "expected text. Put it in quotes",
    "bool_parsing": "write true or false",
    "int_parsing": "write a whole number, with digits only",
    "float_parsing": "write a number such as 20 or 2.5, with no unit",
    "too_short": "give at least one",
}

Source = tuple[Document, Location]
"""A document, and where in it the validated keys begin."""


def explain(error: ValidationError, model: type[BaseModel], sources: Sequence[Source]) -> list[str]:
    """`sources` are the files that were merged, the strongest first. Values are never repeated."""
    problems = []
    for detail in error.errors():
        location = tuple(part for part in detail["loc"] if part != "[key]")
        document, prefix = locate(location, sources)
        advice = _advice(detail, model, is_blank=(*prefix, *location) in document.blank)
        problems.append(f"{document.where((*prefix, *location))}: {advice}")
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


def _advice(detail: ErrorDetails, model: type[BaseModel], *, is_blank: bool) -> str:
    if detail["type"] == "extra_forbidden":
        return f"unknown key. {suggest(str(detail['loc'][-1]), _keys_at(model, detail['loc'][:-1]))}"
    if detail["type"] == "missing":
        if is_blank:
            return "has no value. YAML reads #name as a comment; give the id or put text in quotes."
        return "missing. Add it."
    return _ADVICE.get(detail["type"], detail["msg"].removeprefix("Value error, ")).rstrip(".") + "."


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
