"""Tests wait on conditions."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

from counsel.core.types import Json

T = TypeVar("T")


def until(condition: Callable[[], T | None], what: str = "", *, timeout: float = 60) -> T:
    """The first true value that `condition` returns. The timeout only ends a test that has failed."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for: {what or inspect.getsource(condition).strip()}")
        time.sleep(pause := min(pause * 1.3, 0.1))
    return value


def is_at_rest(status: Json, last_event: int | None) -> bool:
    """Whether an agent has taken in the gateway's events so far, has nothing to run, and has posted all."""
    has_heard = (last_event is None or status["discord"]["sequence"] >= last_event) and not status["unread"]
    is_done = status["state"] == "held" or (status["state"] in ("idle", "asleep") and not status["queue"])
    return has_heard and is_done and not (status["unsent"] or status.get("snapshots_due"))
