"""Reaching what the team shares. Only root and the launchers may touch it, so a launcher is asked first."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from counsel.config.paths import Paths
from counsel.control.client import NotRunning
from counsel.core.errors import CounselError
from counsel.ctl.agents import ask, chosen
from counsel.runtime.board import Board


def through_any_agent(method: str, directly: Callable[[Board], object], /, **params: Any) -> object:
    for name in chosen(None):
        with suppress(CounselError):
            return ask(name, method, timeout=2, **params)
    return directly(Board(Paths.find()))


def live_or_published(name: str, section: str, default: Any, /, **params: Any) -> Any:
    """From the control method of that name, or from the card of an agent that is down."""
    try:
        return ask(name, section, timeout=10, **params)
    except NotRunning:
        return Board(Paths.find()).card(name).get(section, default)
