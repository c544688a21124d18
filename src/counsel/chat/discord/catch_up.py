"""Fetches what was sent while the agent was not listening.

One mark says how far the agent has heard. It is a message id, so the host's clock plays no part,
and it moves only once everything before it is stored.

A channel whose last message is older than the mark can still hide a new message in an archived thread.
Such channels are swept slowly afterwards, so that no answer waits for them.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from counsel.chat.discord import ids
from counsel.chat.discord.directory import Directory, Readable
from counsel.chat.discord.rest import Rest
from counsel.chat.incoming import MessageArrived, MessageChanged, MessageRemoved, MessagesLeftOut
from counsel.chat.platform import Notebook, Receiver
from counsel.config.load import Config
from counsel.core import clock
from counsel.core.errors import Refused, Unavailable
from counsel.core.limits import CATCH_UP_PER_CHAT
from counsel.core.log import log
from counsel.core.types import Json, Message

# Messages of different channels can arrive out of order, so each catch-up looks back a little.
_OVERLAP = 60.0
_MARK_STEP = 10.0
_UNSWEPT = "unswept"  # the quiet channels that are still to be looked at, and since when
_SWEEP_PAUSE = 1.0


@dataclass(kw_only=True)
class CatchUp:
    config: Callable[[], Config]
    notebook: Notebook
    rest: Rest
    directory: Directory
    receiver: Receiver = field(init=False)
    _sweeping: asyncio.Future[None] | None = None

    def __post_init__(self) -> None:
        self._mark = int(self.notebook.get("heard_until", 0))

    @property
    def settled_before(self) -> float:
        """Records from before this time are no longer needed to tell what was handled."""
        return (
            ids.time_of(min(self._mark, self.notebook.get(_UNSWEPT, {}).get("since", self._mark)))
            - 2 * _OVERLAP
        )

    async def begin(self) -> None:
        """A first start answers no old history."""
        if not self._mark:
            # Discord's clock is read in whole seconds, so the host's is more exact where the two agree.
            theirs, ours = await self.rest.time(), clock.now()
            start = ids.snowflake_at(ours if 0 <= ours - theirs < 2 else theirs)
            with self.notebook.transaction():
                self.notebook.put("first_start", start)
                self.heard(str(start))

    def heard(self, message_id: str) -> None:
        if ids.time_of(message_id) > ids.time_of(self._mark) + _MARK_STEP:
            self._mark = int(message_id)
            self.notebook.put("heard_until", self._mark)

    async def run(self) -> None:
        now = await self.rest.time()
        since = max(self.notebook.get("first_start"), ids.snowflake_at(ids.time_of(self._mark) - _OVERLAP))
        oldest = ids.snowflake_at(now - self.config().agent.catch_up)
        await self._refresh_waiting()
        missed: list[Message] = []
        too_old: list[Message] = []
        crowded: list[str] = []
        active, quiet = self._sort_channels(since)
        for chat_id in {chat_id async for chat_id in self._chats(active, since)}:
            with suppress(Refused):
                if oldest > since:
                    too_old += await self._left_out(chat_id, oldest)
                if await self._fetch(chat_id, max(since, oldest), missed):
                    crowded.append(chat_id)
        # Nothing below waits, so turns begin with the whole backlog in the inbox.
        for message in sorted(missed, key=lambda message: int(message.id)):
            self.receiver.receive(MessageArrived(message, live=False))
        with self.notebook.transaction():
            self.receiver.receive(MessagesLeftOut(too_old, crowded))
            self._plan_sweep(quiet, max(since, oldest))
            self.heard(str(ids.snowflake_at(now)))
        log("catch_up", f"Caught up: {len(missed)} messages read")

    async def read(self, payload: Json) -> Message | None:
        """Return a message that is ready to be passed on, or None if there is nothing to pass on."""
        message = await self.directory.written_message(payload)
        return await self.receiver.complete(message) if message else None

    async def pass_on_change(self, payload: Json) -> None:
        has_changed = "author" in payload and (payload.get("edited_timestamp") or payload.get("embeds"))
        if has_changed and (message := await self.read(payload)):
            self.receiver.receive(MessageChanged(message))

    def remember_dm(self, chat_id: str) -> None:
        """A bot cannot list its DMs."""
        if chat_id not in (known := self.notebook.get("dm_chats", [])):
            self.notebook.put("dm_chats", [*known, chat_id])

    def _sort_channels(self, since: int) -> tuple[list[Readable], list[Readable]]:
        """Return the channels to read at once, and the channels that had no new message according to the
        gateway.
        """
        home, active, quiet = self.config().agent.home_channel, list[Readable](), list[Readable]()
        for chat in self.directory.readable():
            is_thread = (known := self.directory.known(chat.id)) and known.parent_id
            is_unsure = chat.last_message_id is None
            if chat.id == home or (chat.last_message_id or 0) > since or (is_thread and is_unsure):
                active.append(chat)
            elif chat.has_threads or (chat.has_messages and is_unsure):
                quiet.append(chat)
        return active, quiet

    def _plan_sweep(self, quiet: list[Readable], since: int) -> None:
        earlier = self.notebook.get(_UNSWEPT) or {"since": since, "chats": []}
        chats = list(dict.fromkeys([*earlier["chats"], *(chat.id for chat in quiet)]))
        oldest = ids.snowflake_at(ids.time_of(self._mark) - self.config().agent.catch_up)
        self.notebook.put(
            _UNSWEPT, {"since": min(since, max(earlier["since"], oldest)), "chats": chats} if chats else None
        )
        if chats and (self._sweeping is None or self._sweeping.done()):
            self._sweeping = self.receiver.run_in_background(self._sweep())

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_PAUSE)
            if not (plan := self.notebook.get(_UNSWEPT)):
                return
            chat_id, missed = plan["chats"][0], list[Message]()
            try:
                readable = [chat for chat in self.directory.readable() if chat.id == chat_id]
                async for place in self._places(readable, plan["since"]):
                    with suppress(Refused):
                        await self._fetch(place, plan["since"], missed)
            except Unavailable:
                continue
            for message in sorted(missed, key=lambda message: int(message.id)):
                self.receiver.receive(MessageArrived(message, live=False))
            if self.notebook.get(_UNSWEPT) == plan:  # otherwise a new gap has been added to it
                self.notebook.put(
                    _UNSWEPT, {**plan, "chats": plan["chats"][1:]} if plan["chats"][1:] else None
                )

    async def _places(self, chats: list[Readable], since: int) -> AsyncIterator[str]:
        """These chats and their archived threads, as far as they may have a message newer than `since`."""
        for chat in chats:
            if chat.has_messages and (chat.last_message_id is None or chat.last_message_id > since):
                yield chat.id
            for thread_id in (
                await self.directory.archived_threads(chat.id, since) if chat.has_threads else ()
            ):
                yield thread_id

    async def _chats(self, active: list[Readable], since: int) -> AsyncIterator[str]:
        policy = self.config().policy
        async for chat_id in self._places(active, since):
            yield chat_id
        if not policy.dms:
            return
        # Opening a DM finds one that a listed person began while the agent was down.
        opened = self.notebook.get("dm_opened", [])
        for user_id in sorted((policy.owners | policy.users) - set(opened)):
            with suppress(Refused):
                self.remember_dm(self.directory.remember(await self.rest.open_dm(user_id)).id)
                self.notebook.put("dm_opened", opened := [*opened, user_id])
        for chat_id in self.notebook.get("dm_chats", []):
            yield chat_id

    async def _fetch(self, chat_id: str, after: int, found: list[Message]) -> bool:
        """Add the chat's newer messages to `found`. Return True if there are more than the limit."""
        count = 0
        async for payload in self.rest.history(chat_id, after):
            if (count := count + 1) > CATCH_UP_PER_CHAT:
                return True
            if message := await self.read(payload):
                found.append(message)
        return False

    async def _left_out(self, chat_id: str, oldest: int) -> list[Message]:
        """The last hundred messages are enough to tell people that something was missed."""
        page = await self.rest.messages(chat_id, before=oldest, limit=100)
        return [
            message
            for payload in page
            if int(payload["id"]) > self._mark and not self.receiver.has_record_of(payload["id"])
            if (message := await self.read(payload))
        ]

    async def _refresh_waiting(self) -> None:
        """What waits in the inbox may have been edited or deleted in the gap."""
        waiting: dict[str, set[int]] = {}
        for chat_id, message_id in self.receiver.waiting_messages():
            waiting.setdefault(chat_id, set()).add(int(message_id))
        for chat_id, unchecked in waiting.items():
            with suppress(Refused):
                while unchecked and self.directory.may(chat_id, "read_message_history"):
                    page = await self.rest.messages(chat_id, after=min(unchecked) - 1, limit=100)
                    present = {int(payload["id"]): payload for payload in page}
                    covered = {id_ for id_ in unchecked if len(page) < 100 or id_ <= max(present)}
                    for id_ in covered:
                        if id_ in present:
                            await self.pass_on_change(present[id_])
                        else:
                            await self._confirm_removed(chat_id, str(id_))
                    unchecked -= covered

    async def _confirm_removed(self, chat_id: str, message_id: str) -> None:
        """History also comes back empty where the bot may not read it, so ask for the message itself."""
        try:
            await self.rest.on_message("GET", chat_id, message_id)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            self.receiver.receive(MessageRemoved(message_id, ids.time_of(message_id)))
