import asyncio
from contextlib import suppress

import pytest

from counsel.chat.discord.cancelling import surely_cancellable


async def test_work_that_misses_a_cancellation_is_ended_all_the_same():
    has_begun, has_ended = asyncio.Event(), asyncio.Event()

    async def hard_of_hearing():
        try:
            with suppress(asyncio.CancelledError):
                has_begun.set()
                await asyncio.Future()
            await asyncio.Future()
        finally:
            has_ended.set()

    task = asyncio.create_task(surely_cancellable(hard_of_hearing()))
    await has_begun.wait()
    task.cancel()
    await asyncio.wait([task])
    assert task.cancelled() and has_ended.is_set()


async def test_an_error_of_the_work_reaches_the_caller():
    async def refused():
        raise ConnectionRefusedError

    with pytest.raises(ConnectionRefusedError):
        await surely_cancellable(refused())
