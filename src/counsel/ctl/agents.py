"""Naming agents on the command line, and talking to their launchers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import click

from counsel.config.paths import Paths
from counsel.control import client
from counsel.core.errors import CounselError

if TYPE_CHECKING:
    from counsel.core.types import Json

F = TypeVar("F", bound=Callable[..., Any])

EVERY_AGENT = "all"


def agent_argument(*, required: bool = True, or_all: bool = False) -> Callable[[F], F]:
    """The argument NAME: an agent that exists, or with `or_all` also the word `all`."""

    def complete(_context: click.Context, _parameter: click.Parameter, start: str) -> list[str]:
        return [name for name in Paths.find().agent_names() if name.startswith(start)]

    def known(context: click.Context, _parameter: click.Parameter, name: str | None) -> str | None:
        names = Paths.find().agent_names()
        if name is None or context.resilient_parsing:
            return name
        if name.lower() not in names + [EVERY_AGENT] * or_all:
            hint = f"Choose from: {', '.join(names)}." if names else "Add one with: counselctl add-agent NAME"
            raise CounselError(f"There is no agent called {name}. {hint}")
        return name.lower()

    return click.argument("name", required=required, shell_complete=complete, callback=known)


def chosen(name: str | None) -> list[str]:
    """That agent, or all."""
    paths = Paths.find()
    if names := [name] if name else paths.agent_names():
        return names
    raise CounselError(f"There are no agents in {paths.config}. Add one with: counselctl add-agent NAME")


def ask(name: str, method: str, /, *, timeout: float | None = 60, **params: Any) -> Any:
    """Call one of the methods in the launcher's `runtime.control`."""
    return client.request(Paths.find().socket(name), method, params, timeout=timeout)


def follow(name: str, method: str, /, **params: Any) -> Iterator[Any]:
    return client.stream(Paths.find().socket(name), method, params)


def status_of(name: str) -> Json:
    """What its launcher reports, or as much as can be said without one."""
    try:
        return dict(ask(name, "status", timeout=5))
    except CounselError as error:
        state = "stopped" if isinstance(error, client.NotRunning) else "unknown"
        return {"name": name, "state": state, "healthy": False, "problems": [str(error)]}
