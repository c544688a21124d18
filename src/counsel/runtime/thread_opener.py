"""Opens a thread as a post is sent: the wish is stored first, and tried for as long as the chat is down."""

import asyncio
import json
import secrets
from dataclasses import asdict, dataclass, field
from typing import Protocol

from counsel.chat.chats import Chats
from counsel.core import clock
from counsel.core.errors import Refused, Unavailable
from counsel.core.types import Json
from counsel.runtime.audiences import Audiences
from counsel.runtime.timers import Timers
from counsel.runtime.turn import Turn
from counsel.store.database import Database

TIMER = "open-thread"
_USED = "opened_threads"
_MOST_REMEMBERED = 200
_RETRY_AFTER = 3.0
_CLOCKS_DIFFER = 300.0


@dataclass(frozen=True)
class Opening:
    purpose: str
    channels: list[str]  # the first that takes the thread
    name: str
    first_post: str  # which a forum needs
    data: Json  # the purpose's own
    key: str = field(default_factory=lambda: secrets.token_hex(8))
    asked_at: float = field(default_factory=clock.now)


class Purpose(Protocol):
    def opened(self, thread_id: str, data: Json, turn: Turn | None) -> None:
        """Runs once, in a transaction. `turn` is None if the thread was opened late."""

    def failed(self, error: Refused, data: Json) -> None:
        """The platform refused a late try, when the caller had stopped waiting."""


@dataclass(kw_only=True)
class ThreadOpener:
    db: Database
    chat: Chats
    audiences: Audiences
    timers: Timers
    purposes: dict[str, Purpose] = field(default_factory=dict)
    _lock: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def open(self, opening: Opening, turn: Turn | None) -> str | None:
        """The thread's id, or None if it will be opened later. Raises `Refused`."""
        async with self._lock:
            self.timers.set(TIMER, opening.key, clock.now() + _RETRY_AFTER, asdict(opening))
            try:
                return await self._finish(await self._create(opening, opening.channels), opening, turn)
            except Unavailable:
                if turn:
                    turn.queued_threads += 1
                return None
            except Refused:
                self.cancel(opening)
                raise

    def waiting(self, purpose: str) -> list[Opening]:
        rows = self.db.all("SELECT data FROM timers WHERE kind = ?", TIMER)
        return [found for (data,) in rows if (found := Opening(**json.loads(data))).purpose == purpose]

    def cancel(self, opening: Opening) -> None:
        self.timers.cancel(TIMER, opening.key)

    async def retry(self, key: str, data: Json) -> None:
        opening = Opening(**data)
        async with self._lock:
            if self.timers.due_at(TIMER, key) is None:
                return
            try:
                thread_id = await self._made_unheard(opening) or await self._create(opening, opening.channels)
                await self._finish(thread_id, opening, None)
            except Refused as error:
                with self.db.transaction():
                    self.cancel(opening)
                    self.purposes[opening.purpose].failed(error, opening.data)

    async def _made_unheard(self, opening: Opening) -> str | None:
        """Return the id of a thread that an earlier try made, if only the answer to that request was lost."""
        since, used = opening.asked_at - _CLOCKS_DIFFER, self.db.get(_USED, [])
        for channel in opening.channels:
            for thread_id in await self.chat.threads(channel).own_threads(channel, opening.name, since):
                if thread_id not in used:
                    return thread_id
        return None

    async def _create(self, opening: Opening, channels: list[str]) -> str:
        try:
            return await self.chat.threads(channels[0]).open_thread(
                channels[0], opening.name, opening.first_post
            )
        except Refused:
            if not channels[1:]:
                raise
        return await self._create(opening, channels[1:])

    async def _finish(self, thread_id: str, opening: Opening, turn: Turn | None) -> str:
        await self.audiences.learn(thread_id)
        with self.db.transaction():
            if self.timers.due_at(TIMER, opening.key) is not None:  # it may have been called off meanwhile
                self.cancel(opening)
                self.db.put(_USED, [*self.db.get(_USED, []), thread_id][-_MOST_REMEMBERED:])
                self.purposes[opening.purpose].opened(thread_id, opening.data, turn)
        return thread_id
