"""Ends library code that may miss a cancellation."""

import asyncio
from collections.abc import Coroutine
from typing import Any

_CANCEL_AGAIN_AFTER = 0.1


async def surely_cancellable(work: Coroutine[Any, Any, None]) -> None:
    """In Python 3.11, `wait_for` swallows a cancellation that comes with its result. discord.py uses it."""
    task = asyncio.create_task(work)
    try:
        await asyncio.shield(task)
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=_CANCEL_AGAIN_AFTER)
