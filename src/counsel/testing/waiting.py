"""Tests wait on conditions."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

T = TypeVar("T")


def until(condition: Callable[[], T | None], what: str = "", *, timeout: float = 60) -> T:
    """The first true value that `condition` returns. The timeout only ends a test that has failed."""
    deadline, pause = time.monotonic() + timeout, 0.005
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {timeout:g} s for: {what or inspect.getsource(condition).strip()}")
        time.sleep(pause := min(pause * 1.3, 0.1))
    return value
