"""Bounds the number of Claude processes. The home channel's session has a place of its own."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from counsel.config.load import Config
from counsel.core.sessions import Session
from counsel.core.sources import Priority
from counsel.core.types import Hold, Wake
from counsel.runtime.conversation import Conversation
from counsel.runtime.sessions import Sessions

_WAIT = "I am busy in other chats, and will answer here as soon as one of them is done."


@dataclass(kw_only=True)
class Pool:
    config: Callable[[], Config]
    sessions: Sessions
    conversations: Mapping[str, Conversation]
    poke: Callable[[], None]
    _has_held: bool = False
    _changed: asyncio.Event = field(default_factory=asyncio.Event)

    def hold(self, wake: Wake) -> Hold | None:
        """Hold the wake if the pool is full.

        Only working sessions count, since an idle one gives up its place.
        """
        most = self.config().agent.max_awake_threads
        busy = [found.key for found in self._pooled() if found.is_busy]
        is_last_place_kept = most > 1 and wake.source.priority is not Priority.PERSON
        if wake.conversation in busy or len(busy) < most - is_last_place_kept:
            return None
        if (session := self.sessions.get(wake.conversation)) and self._is_home(session):
            return None
        self._has_held = True
        reason = f"{len(busy)} other conversation(s) are at work (`max_awake_threads`)"
        is_person_waiting = wake.addressed and wake.source.priority is Priority.PERSON
        return Hold(reason, _WAIT if is_person_waiting else "", key=f"pool:{wake.key}")

    def has_free_place(self, session: Session) -> bool:
        taken = [found for found in self._pooled() if found.has_process and found.key != session.key]
        return self._is_home(session) or len(taken) < self.config().agent.max_awake_threads

    async def make_room(self, session: Session) -> None:
        """Puts the longest idle sessions to sleep, and returns once a process may start."""
        while not self.has_free_place(session):
            pooled = self._pooled()
            wanted = [found for found in pooled if found.is_busy or found.has_process]
            idle = sorted(
                (found for found in wanted if not found.is_busy), key=lambda found: found.idle_since
            )
            for conversation in idle[: max(1, len(wanted) - self.config().agent.max_awake_threads)]:
                conversation.sleep_when_idle()
            await self._changed.wait()

    def on_change(self, _event: object = None) -> None:
        """A turn, a process or some background work has ended."""
        self._changed.set()
        self._changed = asyncio.Event()
        if self._has_held:
            self._has_held = False
            self.poke()

    def _pooled(self) -> list[Conversation]:
        return [found for found in self.conversations.values() if not self._is_home(found.session)]

    def _is_home(self, session: Session) -> bool:
        return session.is_chat and session.chat_id == self.config().agent.home_channel
