"""The kinds of value that parameters take. One type serves when an entry is saved and when it runs."""

import re
from collections.abc import Callable
from enum import Enum
from typing import Annotated, Any, TypeVar

from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError, ValidationInfo

from counsel.chat.discord import permissions
from counsel.config.problems import explain, suggest
from counsel.config.values import Many, parse_id
from counsel.config.yamlfile import Document, Location
from counsel.core.durations import parse_duration
from counsel.core.errors import CounselError
from counsel.core.splitting import fit, units
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import templates

M = TypeVar("M", bound=BaseModel)


class Mode(Enum):
    SAVING = "templates stand for values to come"
    RUNNING = "values are filled in, and a text that they made too long is cut"
    LITERAL = "there are no templates"


class Unlined(Document):
    """Entries that came as JSON, so that a place in them has keys and no line."""

    def __init__(self, data: Any = None) -> None:
        super().__init__("", "", data or {})

    def where(self, location: Location) -> str:
        return super().where(location).removeprefix(":1").removeprefix(": ")


def parse(model: type[M], raw: object, mode: Mode) -> M:
    try:
        return model.model_validate(raw, context=mode)
    except ValidationError as error:
        problems = explain(error, model, [(Unlined(), ())])
        raise CounselError(" ".join(problem.removeprefix(": ") for problem in problems[:10])) from None


def _or_template(read: Callable[[str], object], stand_in: object = None) -> BeforeValidator:
    def check(value: object, info: ValidationInfo) -> object:
        if info.context is Mode.SAVING and isinstance(value, str) and templates.places(value):
            return value if stand_in is None else stand_in
        return read(str(value))

    return BeforeValidator(check)


def at_most(limit: int, *, blank: bool = True) -> AfterValidator:
    def check(text: str, info: ValidationInfo) -> str:
        if not blank and not text.strip():
            raise ValueError("is empty. Give some text")
        if info.context is Mode.RUNNING:
            return text if units(text) <= limit else fit(text, limit - 1) + "…"
        if units(templates.fixed_part(text) if info.context is Mode.SAVING else text) > limit:
            raise ValueError(f"is longer than the limit of {limit} characters. Shorten it")
        return text

    return AfterValidator(check)


def _key(text: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_][A-Za-z0-9_-]{0,63}", text):
        raise ValueError("use up to 64 letters, digits, _ and -")
    return text


def _permission(text: str) -> str:
    if (name := re.sub("[ -]", "_", text.strip().lower())) not in permissions.NAMES:
        raise ValueError(f"not a Discord permission. {suggest(name[:64], permissions.NAMES)}")
    return name


def _id(text: str, link_part: int = 1) -> str:
    """A server that reads ids as numbers takes 0123 for 123, which a comparison of texts would miss."""
    found = parse_id(text, link_part, "discord")
    return found.lstrip("0") or found


def _whole_number(text: str) -> int:
    if not re.fullmatch(r"[+-]?[0-9]{1,15}", text.strip()):
        raise ValueError("write a whole number of up to 15 digits")
    return int(text)


def _span(text: str) -> float:
    if not 0 < (seconds := parse_duration(text)) <= limits.LONGEST_WAIT:
        raise ValueError("give a time above zero and up to 366 days")
    return seconds


def _color(text: object) -> int:
    if not (found := re.fullmatch(r"#?([0-9a-fA-F]{6})", str(text))):
        raise ValueError('write six hex digits in quotes, like "#3498db"')
    return int(found[1], 16)


Key = Annotated[str, AfterValidator(_key)]
Id = Annotated[str, _or_template(_id)]
MessageId = Annotated[str, _or_template(lambda text: _id(text, link_part=2))]
Number = Annotated[int, _or_template(_whole_number, 0)]
Span = Annotated[float, _or_template(_span, 1.0)]
Name = Annotated[str, at_most(100, blank=False)]
Value = Annotated[str, at_most(limits.VALUE_LENGTH)]
Color = Annotated[int, BeforeValidator(_color)]
Permissions = Many[Annotated[str, AfterValidator(_permission)]]
