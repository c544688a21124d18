"""Tells the dashboard that there is something new to show. It carries no data, so nothing piles up."""

import asyncio
from collections.abc import AsyncIterator

from counsel.chat.incoming import CaughtUp
from counsel.claude.stream import Streaming
from counsel.runtime import signals
from counsel.runtime.board import BoardChanged
from counsel.runtime.runtime import Runtime

_SHOWN = (
    BoardChanged,
    CaughtUp,
    signals.Acted,
    signals.ChunkSettled,
    signals.EntryChanged,
    signals.HostRefused,
    signals.Reloaded,
    signals.Slept,
    signals.TurnEnded,
)
_GATHER_SECONDS = 0.03


class Changes:
    def __init__(self, runtime: Runtime) -> None:
        self._followers: set[asyncio.Event] = set()
        self._is_closed = False
        for kind in _SHOWN:
            runtime.signals.on(kind, self.announce)
        runtime.signals.on(signals.TurnStep, self._stepped)
        runtime.plugs.services.add("dashboard", self._close_with_the_runtime)

    def announce(self, _event: object = None) -> None:
        for follower in self._followers:
            follower.set()

    def _stepped(self, step: signals.TurnStep) -> None:
        if not isinstance(step.event, Streaming):
            self.announce()

    async def follow(self) -> AsyncIterator[None]:
        """Yields at once, and then after each burst of changes."""
        changed = asyncio.Event()
        self._followers.add(changed)
        try:
            while not self._is_closed:
                changed.clear()
                yield None
                await asyncio.sleep(_GATHER_SECONDS)
                await changed.wait()
        finally:
            self._followers.discard(changed)

    async def _close_with_the_runtime(self) -> None:
        """After a fault of the disk the launcher builds a new runtime, and followers must turn to that."""
        try:
            await asyncio.Event().wait()
        finally:
            self._is_closed = True
            self.announce()
