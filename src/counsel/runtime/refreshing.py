"""Keeps something that is shown elsewhere up to date, with one refresh for a burst of changes."""

import asyncio
import inspect
from collections.abc import Callable, Iterable

from counsel.runtime.runtime import Runtime
from counsel.runtime.timers import wait_for_event


def keep_fresh(
    runtime: Runtime,
    name: str,
    refresh: Callable[[], object],
    *,
    after: Iterable[type],
    gather: float = 0.25,
    every: float | None = None,
    at_start: bool = True,
) -> Callable[[], None]:
    """Call `refresh`, plain or async, `gather` seconds after any of these events, or after `every` seconds.

    Returns a function that asks for a refresh as an event would.
    """
    is_stale = asyncio.Event()

    async def run() -> None:
        is_due = at_start
        while True:
            if is_due and inspect.isawaitable(result := refresh()):
                await result
            await wait_for_event(is_stale, every)
            await asyncio.sleep(gather)
            is_stale.clear()
            is_due = True

    for kind in after:
        runtime.signals.on(kind, lambda _: is_stale.set())
    runtime.plugs.services.add(name, run)
    return is_stale.set
