"""Passes Discord's events to the intake, one at a time and in order.

Live events wait in a queue while catch-up runs, so they neither overtake nor hide what was missed.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from counsel.core import clock
from counsel.core.types import ChatKind, Hold, Json, Wake
from counsel.runtime.catch_up import CatchUp
from counsel.runtime.deletions import Deletions
from counsel.runtime.delivery import retrying
from counsel.runtime.events import CaughtUp, Events
from counsel.runtime.intake import Intake

_EVENTS = {"READY", "MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "MESSAGE_DELETE_BULK"}
_REASON = "the agent has yet to catch up with Discord"
_HEAD_START = 4.0  # seconds that people's messages get, ahead of work that needs no Discord


@dataclass(kw_only=True)
class Listener:
    intake: Intake
    deletions: Deletions
    catch_up: CatchUp
    connected: asyncio.Event
    events: Events
    poke: Callable[[], None]
    unread: int = 0  # events that have arrived and are not routed yet
    _behind_since: float | None = field(default_factory=time.monotonic)
    _queue: asyncio.Queue[tuple[str, Json]] = field(default_factory=asyncio.Queue)

    @property
    def is_catching_up(self) -> bool:
        return self._behind_since is not None

    def hold(self, wake: Wake) -> Hold | None:
        """A message that waits may have been edited or deleted in the gap. Other work needs no Discord."""
        if self._behind_since is None or ChatKind.is_local(wake.chat_id):
            return None
        if wake.message_id:
            return Hold(_REASON)
        left = self._behind_since + _HEAD_START - time.monotonic()
        return Hold(_REASON, until=clock.now() + left) if left > 0 else None

    def on_event(self, name: str, data: Json) -> None:
        # A server that comes back from an outage has missed messages too.
        if name == "GUILD_DELETE" and data.get("unavailable"):
            name = "READY"
        if name in _EVENTS:
            self.unread += 1
            self._queue.put_nowait((name, data))

    async def run(self) -> None:
        while True:
            name, data = await self._queue.get()
            async for attempt in retrying():
                with attempt:
                    await (self._catch_up() if name == "READY" else self._handle(name, data))
            self.unread -= 1

    async def _catch_up(self) -> None:
        self._behind_since = self._behind_since or time.monotonic()
        await self.connected.wait()
        await self.catch_up.run()
        await self.intake.drop_unlisted()
        self._behind_since = None
        self.events.emit(CaughtUp())
        self.poke()

    async def _handle(self, name: str, data: Json) -> None:
        if name == "MESSAGE_CREATE":
            if message := await self.intake.read(data):
                self.intake.take(message, live=True)
            self.catch_up.heard(data["id"])
        elif name == "MESSAGE_UPDATE":
            await self.intake.edited(data)
        else:
            for message_id in data.get("ids") or [data["id"]]:
                self.deletions.take(message_id)
