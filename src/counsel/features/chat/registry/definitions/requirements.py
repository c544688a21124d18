"""Who may run what. Every part of a requirement is judged, and one that cannot be refuses the whole."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from counsel.chat.discord import permissions
from counsel.config.values import AnyCase, Many, Section
from counsel.core.errors import CounselError
from counsel.features.chat.registry.definitions import templates
from counsel.features.chat.registry.definitions.fields import (
    Id,
    Mode,
    Name,
    Number,
    Permissions,
    Span,
    Value,
    parse,
)


class Cooldown(Section):
    duration: Span
    per: AnyCase[Literal["user", "channel", "server"]] = "user"

    @model_validator(mode="before")
    @classmethod
    def _bare_duration(cls, value: Any) -> Any:
        return {"duration": value} if isinstance(value, str) else value


class Count(Section):
    name: Name
    min: Number | None = None
    max: Number | None = None
    default: Number | None = None

    @model_validator(mode="after")
    def _has_a_bound(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        return self


class Requirement(Section):
    role: Many[Id] = ()
    permission: Permissions = ()
    user: Many[Id] = ()
    channel: Many[Id] = ()
    cooldown: Cooldown | None = None
    counter: Count | None = None
    equals: tuple[Value, Value] | None = None
    all_: tuple["Requirement", ...] = Field((), alias="all")
    any_: tuple["Requirement", ...] = Field((), alias="any")
    not_: "Requirement | None" = Field(None, alias="not")

    @model_validator(mode="after")
    def _nothing_is_empty(self) -> Self:
        if not self.model_fields_set or not all(getattr(self, name) for name in self.model_fields_set):
            raise ValueError("is empty, or has an empty part. Write a condition, like {role: ID}")
        return self

    def parts(self) -> Iterator["Requirement"]:
        yield self
        for inner in (*self.all_, *self.any_, *filter(None, [self.not_])):
            yield from inner.parts()


@dataclass(frozen=True)
class Facts:
    """None is what cannot be known in this run."""

    lookup: templates.Lookup
    counter: Callable[[str], int | None]
    seconds_left: Callable[[str], float]  # of the cooldown with this name
    roles: frozenset[str] | None = None
    permissions: int | None = None
    channels: frozenset[str] | None = None  # the channel, and what it is in


@dataclass(frozen=True)
class Verdict:
    is_met: bool
    fault: str = ""  # why it could not be judged
    wait: float = 0
    cooldowns: tuple[tuple[str, float], ...] = ()  # to start, by name


def judge(raw: object, facts: Facts) -> Verdict:
    try:
        requirement = parse(Requirement, templates.render_all(raw, facts.lookup), Mode.RUNNING)
        is_met = _holds(requirement, facts)
    except CounselError as error:
        return Verdict(False, fault=str(error))
    cooldowns = [(_name(p.cooldown, facts), p.cooldown.duration) for p in requirement.parts() if p.cooldown]
    left = {name: facts.seconds_left(name) for name, _ in cooldowns}
    if is_met:
        return Verdict(True, cooldowns=tuple(item for item in cooldowns if not left[item[0]]))
    return Verdict(False, wait=max(left.values(), default=0))


def _holds(wanted: Requirement, facts: Facts) -> bool:
    # Lists, not generators: a part that cannot be judged must raise whatever the others say.
    found = [_holds(inner, facts) for inner in wanted.all_]
    if wanted.any_:
        found.append(True in [_holds(inner, facts) for inner in wanted.any_])
    if wanted.not_:
        found.append(not _holds(wanted.not_, facts))
    if wanted.user:
        found.append(_known(facts.lookup("user.id"), "The user") in wanted.user)
    if wanted.role:
        found.append(not _known(facts.roles, "The user's set of roles").isdisjoint(wanted.role))
    if wanted.channel:
        found.append(not _known(facts.channels, "The channel").isdisjoint(wanted.channel))
    if wanted.permission:
        needed = permissions.bits(wanted.permission)
        found.append(_known(facts.permissions, "The user's set of permissions") & needed == needed)
    if wanted.cooldown:
        found.append(not facts.seconds_left(_name(wanted.cooldown, facts)))
    if count := wanted.counter:
        stored = facts.counter(count.name)
        value = _known(count.default if stored is None else stored, f"The counter {count.name}")
        found.append((count.min is None or value >= count.min) and (count.max is None or value <= count.max))
    if wanted.equals:
        found.append(wanted.equals[0] == wanted.equals[1])
    return all(found)


def _name(cooldown: Cooldown, facts: Facts) -> str:
    owner = _known(facts.lookup(f"{cooldown.per}.id"), f"The {cooldown.per}")
    return f"{owner}:{cooldown.duration:g}"


def _known(value: Any, what: str) -> Any:
    if value is None:
        raise CounselError(f"{what} is not known here.")
    return value
