"""The shape of each entry: actions, and the components, triggers and schedules that start them."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from counsel.config.values import AnyCase, Id, Many, Section
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import patterns
from counsel.features.chat.registry.definitions.fields import Key, Value, at_most
from counsel.features.chat.registry.definitions.requirements import Requirement
from counsel.features.triggers.schedules.timing import Timing

Event = Literal[
    "message",
    "reaction",
    "reaction_remove",
    "thread",
    "member_join",
    "member_leave",
    "role_add",
    "role_remove",
]
ROLE_EVENTS = frozenset({"role_add", "role_remove"})
MEMBER_EVENTS = ROLE_EVENTS | {"member_join", "member_leave"}

_FILTERS = {
    "match": {"message", "thread"},
    "channel_id": {"message", "thread", "reaction", "reaction_remove"},
    "message_id": {"reaction", "reaction_remove"},
    "emoji": {"reaction", "reaction_remove"},
    "role_id": ROLE_EVENTS,
}


def shown(limit: int) -> Any:
    """Text that Discord shows as it is, so it has no templates."""
    return Field(min_length=1, max_length=limit)


class Guarded(Section):
    requires: Requirement | None = None
    refusal: Annotated[str, at_most(500)] = ""


class Step(Guarded):
    kind: AnyCase[str]
    params: Json = Field(default_factory=dict)
    name: Key | None = None
    optional: bool = False
    own: bool = False


Steps = Annotated[list[Json], BeforeValidator(lambda value: [value] if isinstance(value, dict) else value)]


class InOrder(Section):
    steps: Steps = Field(min_length=1)


class If(Section):
    condition: Requirement
    then: Steps = Field(min_length=1)
    else_: Steps = Field(default_factory=list, alias="else")


class Call(Section):
    action: Key
    args: dict[Key, Value] = Field(default_factory=dict)


CONTROL: dict[str, type[Section]] = {"sequence": InOrder, "if": If, "call": Call}


class Entry(Section):
    key: Key
    description: Annotated[str, Field(max_length=500)] = ""


class Action(Entry, Step):
    pass


class Starter(Entry, Guarded, Call):
    enabled: bool = True


class Button(Starter):
    type: AnyCase[Literal["button"]] = "button"
    label: Annotated[str, shown(80)]
    style: AnyCase[Literal["primary", "secondary", "success", "danger"]] = "secondary"
    emoji: Annotated[str, shown(80)] | None = None
    once: bool = False


class Option(Section):
    label: Annotated[str, shown(100)]
    value: Annotated[str, shown(100)]
    description: Annotated[str, shown(100)] | None = None

    @model_validator(mode="before")
    @classmethod
    def _bare_label(cls, value: Any) -> Any:
        return {"label": value, "value": value} if isinstance(value, str) else value


class Select(Starter):
    type: AnyCase[Literal["select"]]
    placeholder: Annotated[str, shown(150)] | None = None
    options: tuple[Option, ...] = Field((), max_length=25)
    of: AnyCase[Literal["user", "role", "channel"]] | None = None
    min: int = Field(1, ge=0, le=25)
    max: int = Field(1, ge=1, le=25)
    once: bool = False

    @model_validator(mode="after")
    def _has_choices(self) -> Self:
        if bool(self.options) == bool(self.of):
            raise ValueError("give either `options`, or `of` with user, role or channel")
        if not self.min <= self.max <= (len(self.options) or 25):
            raise ValueError("min must not exceed max, nor max the number of options")
        _require_distinct([option.value for option in self.options], "option has its own value")
        return self


class Input(Section):
    key: Key
    label: Annotated[str, shown(45)]
    long: bool = False
    required: bool = True
    placeholder: Annotated[str, shown(100)] | None = None
    max_length: int = Field(1000, ge=1, le=4000)


class Modal(Starter):
    type: AnyCase[Literal["modal"]]
    title: Annotated[str, shown(45)]
    fields: tuple[Input, ...] = Field(min_length=1, max_length=5)

    @model_validator(mode="after")
    def _distinct_fields(self) -> Self:
        _require_distinct([field.key for field in self.fields], "field has its own key")
        return self


class Trigger(Starter):
    event: AnyCase[Event]
    match: Annotated[str, shown(1000)] | None = None
    channel_id: Many[Id] = ()
    message_id: Id | None = None
    emoji: Annotated[str, shown(80)] | None = None
    role_id: Many[Id] = ()

    @field_validator("match")
    @classmethod
    def _compiles(cls, pattern: str | None) -> str | None:
        if pattern:
            patterns.compiled(pattern)
        return pattern

    @model_validator(mode="after")
    def _filters_apply(self) -> Self:
        for name in self.model_fields_set & _FILTERS.keys():
            if self.event not in _FILTERS[name]:
                raise ValueError(f"{name} narrows only {', '.join(sorted(_FILTERS[name]))}. Remove it")
            if not getattr(self, name):
                raise ValueError(f"{name} is empty. Fill it in or remove it")
        return self


class Schedule(Starter, Timing):
    channel_id: Id | None = None


SECTIONS = ("actions", "components", "triggers", "schedules")
COMPONENTS: dict[str, type[Starter]] = {"button": Button, "select": Select, "modal": Modal}
_MODELS: dict[str, type[Entry]] = {"actions": Action, "triggers": Trigger, "schedules": Schedule}


def model_for(section: str, body: Json) -> type[Entry] | None:
    """None for a component of an unknown type."""
    return _MODELS.get(section) or COMPONENTS.get(str(body.get("type", "button")).lower())


def _require_distinct(values: Sequence[str], rule: str) -> None:
    if len(set(values)) < len(values):
        raise ValueError(f"make sure that each {rule}")
