"""Does the slow part of reading a message, such as fetching its photos, once and before its turn.

Later wakes of the same chat wait for it. Other chats go on.
"""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from counsel.core.types import Hold, Wake
from counsel.runtime.jobs import Jobs
from counsel.runtime.plugs import Plugs
from counsel.store.inbox import Inbox, State

PREPARING = Hold("a message's files are being read", is_brief=True)
_MOST_AT_ONCE = 3


@dataclass(kw_only=True)
class Preparation:
    inbox: Inbox
    plugs: Plugs
    jobs: Jobs
    poke: Callable[[], None]
    _chats: set[str] = field(default_factory=set)  # those that are being prepared
    _slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_MOST_AT_ONCE))

    def is_ready(self, wake: Wake) -> bool:
        """Return whether the wake is prepared, and start preparing it if not.

        Ask only about an admitted wake, so that no work is wasted.
        """
        if wake.needs_preparing and wake.chat_id not in self._chats:
            self._chats.add(wake.chat_id)
            self.jobs.spawn(self._prepare_chat(wake.chat_id))
        return not wake.needs_preparing

    async def _prepare_chat(self, chat_id: str) -> None:
        """Prepare all waiting wakes of the chat before any runs, so that they still share one turn."""
        try:
            for entry in self.inbox.waiting_in(chat_id):
                if entry.wake.needs_preparing:
                    async with self._slots:
                        await self._prepare(entry.wake)
        finally:
            self._chats.discard(chat_id)
        self.poke()

    async def _prepare(self, original: Wake) -> None:
        wake = original
        for plug in self.plugs.preparers:
            with plug as prepare:
                wake = await prepare(wake)
        # A message that was edited meanwhile is not stored here, and so is prepared again.
        stored = self.inbox.get(wake.key)
        if stored and stored.state is State.WAITING and stored.wake == original:
            self.inbox.rewrite(replace(wake, is_prepared=True))
