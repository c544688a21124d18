"""Kinds that remember, and wait. They call nobody, so each commits together with the record of its step."""

from typing import Literal

from counsel.config.values import AnyCase
from counsel.core import clock
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.fields import Key, Name, Number, Span, Value
from counsel.features.chat.registry.kinds.table import kind
from counsel.features.chat.registry.run import Run
from counsel.features.chat.registry.storage.values import Scope

Per = AnyCase[Literal["user", "channel"]]


@kind(gives=("value",))
def counter_add(run: Run, name: Name, by: Number = 1) -> Json:
    """Add to a counter, which starts at 0. For one counter each, put {{user.id}} in its name."""
    return counter_set(run, name, (run.parts.values.counter(name) or 0) + by)


@kind(gives=("value",))
def counter_set(run: Run, name: Name, value: Number) -> Json:
    """Set a counter."""
    run.parts.values.put(Scope.COUNTER, "", name, str(value))
    run.state.values[f"counters.{name}"] = str(value)  # other runs may count on before the next step
    return {"value": str(value)}


@kind()
def counter_clear(run: Run, name: Name) -> None:
    """Forget a counter."""
    run.parts.values.clear(Scope.COUNTER, "", name)
    run.state.values.pop(f"counters.{name}", None)


@kind()
def session_set(run: Run, values: dict[Key, Value], per: Per = "user", expires: Span = 3600) -> None:
    """Keep {{session.NAME}} or {{channel_session.NAME}}. Each use renews the session, by default for 1h."""
    owner = run.require(f"{per}.id")
    run.parts.values.prolong(Scope.SESSION, owner, expires)
    for name, value in values.items():
        run.parts.values.put(Scope.SESSION, owner, name, value, expires)


@kind()
def session_clear(run: Run, per: Per = "user") -> None:
    """End a session."""
    run.parts.values.clear(Scope.SESSION, run.require(f"{per}.id"))


@kind()
def value_set(run: Run, values: dict[Key, Value]) -> None:
    """Keep {{values.NAME}} for every flow, for good. An empty value is forgotten."""
    for name, value in values.items():
        run.parts.values.clear(Scope.SAVED, "", name)
        if value:
            run.parts.values.put(Scope.SAVED, "", name, value)


@kind()
def wait(run: Run, duration: Span) -> None:
    """Go on later, also after a restart."""
    run.resume_at = clock.now() + duration
