"""Fetches what was sent while the agent was not listening.

One mark says how far the agent has heard. It is a message id, so the host's clock plays no part,
and it moves only once everything before it is stored.

A channel whose last message is older than the mark can still hide a new message in an archived thread.
Such channels are swept slowly afterwards, so that no answer waits for them.
"""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass

from counsel.chat.directory import Directory, Readable
from counsel.chat.rest import Rest
from counsel.config.load import Config
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.errors import Refused, Unavailable
from counsel.core.limits import CATCH_UP_PER_CHAT
from counsel.core.log import log
from counsel.core.routing import Action
from counsel.core.types import ChatKind, Message
from counsel.runtime.deletions import Deletions
from counsel.runtime.delivery import Delivery
from counsel.runtime.intake import Intake
from counsel.runtime.jobs import Jobs
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State

# Messages of different channels can arrive out of order, so each catch-up looks back a little.
_OVERLAP = 60.0
_MARK_STEP = 10.0
_UNSWEPT = "unswept"  # the quiet channels that are still to be looked at, and since when
_SWEEP_PAUSE = 1.0


@dataclass(kw_only=True)
class CatchUp:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    intake: Intake
    deletions: Deletions
    rest: Rest
    directory: Directory
    delivery: Delivery
    jobs: Jobs
    _sweeping: asyncio.Future[None] | None = None

    def __post_init__(self) -> None:
        self._mark = int(self.db.get("heard_until", 0))

    @property
    def settled_before(self) -> float:
        """Records from before this time are no longer needed to tell what was handled."""
        return (
            clock.time_of(min(self._mark, self.db.get(_UNSWEPT, {}).get("since", self._mark))) - 2 * _OVERLAP
        )

    async def begin(self) -> None:
        """A first start answers no old history."""
        if not self._mark:
            # Discord's clock is read in whole seconds, so the host's is more exact where the two agree.
            theirs, ours = await self.rest.time(), clock.now()
            start = clock.snowflake_at(ours if 0 <= ours - theirs < 2 else theirs)
            with self.db.transaction():
                self.db.put("first_start", start)
                self.heard(str(start))

    def heard(self, message_id: str) -> None:
        if clock.time_of(message_id) > clock.time_of(self._mark) + _MARK_STEP:
            self._mark = int(message_id)
            self.db.put("heard_until", self._mark)

    async def run(self) -> None:
        now = await self.rest.time()
        since = max(self.db.get("first_start"), clock.snowflake_at(clock.time_of(self._mark) - _OVERLAP))
        oldest = clock.snowflake_at(now - self.config().agent.catch_up)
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
            self.intake.take(message, live=False)
        with self.db.transaction():
            self._report(too_old, crowded)
            self._plan_sweep(quiet, max(since, oldest))
            self.heard(str(clock.snowflake_at(now)))
        log("catch_up", f"Caught up: {len(missed)} messages read")

    def _sort_channels(self, since: int) -> tuple[list[Readable], list[Readable]]:
        """Those to read at once, and those that are quiet as far as the gateway has said."""
        home, active, quiet = self.config().agent.home_channel, list[Readable](), list[Readable]()
        for chat in self.directory.readable():
            is_thread = self.directory.kind(chat.id) is ChatKind.THREAD
            is_unsure = chat.last_message_id is None
            if chat.id == home or (chat.last_message_id or 0) > since or (is_thread and is_unsure):
                active.append(chat)
            elif chat.has_threads or (chat.has_messages and is_unsure):
                quiet.append(chat)
        return active, quiet

    def _plan_sweep(self, quiet: list[Readable], since: int) -> None:
        earlier = self.db.get(_UNSWEPT) or {"since": since, "chats": []}
        chats = list(dict.fromkeys([*earlier["chats"], *(chat.id for chat in quiet)]))
        oldest = clock.snowflake_at(clock.time_of(self._mark) - self.config().agent.catch_up)
        self.db.put(
            _UNSWEPT, {"since": min(since, max(earlier["since"], oldest)), "chats": chats} if chats else None
        )
        if chats and (self._sweeping is None or self._sweeping.done()):
            self._sweeping = self.jobs.background(self._sweep())

    async def _sweep(self) -> None:
        while True:
            await asyncio.sleep(_SWEEP_PAUSE)
            if not (plan := self.db.get(_UNSWEPT)):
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
                self.intake.take(message, live=False)
            if self.db.get(_UNSWEPT) == plan:  # otherwise a new gap has been added to it
                self.db.put(_UNSWEPT, {**plan, "chats": plan["chats"][1:]} if plan["chats"][1:] else None)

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
        opened = self.db.get("dm_opened", [])
        for user_id in sorted((policy.owners | policy.users) - set(opened)):
            with suppress(Refused):
                self.intake.remember_dm(self.directory.remember(await self.rest.open_dm(user_id)).id)
                self.db.put("dm_opened", opened := [*opened, user_id])
        for chat_id in self.db.get("dm_chats", []):
            yield chat_id

    async def _fetch(self, chat_id: str, after: int, found: list[Message]) -> bool:
        """True if the chat holds more than the cap."""
        count = 0
        async for payload in self.rest.history(chat_id, after):
            if (count := count + 1) > CATCH_UP_PER_CHAT:
                return True
            if message := await self.intake.read(payload):
                found.append(message)
        return False

    async def _left_out(self, chat_id: str, oldest: int) -> list[Message]:
        """The last hundred are enough to tell people that something was missed."""
        page = await self.rest.messages(chat_id, before=oldest, limit=100)
        return [
            message
            for payload in page
            if int(payload["id"]) > self._mark and not self.inbox.get(payload["id"])
            if (message := await self.intake.read(payload))
            if self.intake.judge(message).action is Action.WAKE
        ]

    async def _refresh_waiting(self) -> None:
        """What waits in the inbox may have been edited or deleted in the gap."""
        waiting: dict[str, set[int]] = {}
        for entry in self.inbox.in_state(State.WAITING):
            if entry.wake.is_message:
                waiting.setdefault(entry.wake.chat_id, set()).add(int(entry.wake.key))
        for chat_id, ids in waiting.items():
            with suppress(Refused):
                while ids and self.directory.may(chat_id, "read_message_history"):
                    page = await self.rest.messages(chat_id, after=min(ids) - 1, limit=100)
                    present = {int(payload["id"]): payload for payload in page}
                    covered = {id_ for id_ in ids if len(page) < 100 or id_ <= max(present)}
                    for id_ in covered:
                        if id_ in present:
                            await self.intake.edited(present[id_])
                        else:  # history is also empty where the bot may not read it
                            await self.deletions.is_deleted(chat_id, str(id_))
                    ids -= covered

    def _report(self, too_old: list[Message], crowded: list[str]) -> None:
        window = format_duration(self.config().agent.catch_up)
        for message in too_old:
            reason = f"older than `catch_up` ({window}) when the agent came back"
            self.intake.drop(message, self.intake.judge(message), reason)
        parts = []
        if too_old:
            places = ", ".join({"a DM" if m.chat.is_dm else f"<#{m.chat.id}>": None for m in too_old})
            parts.append(f"at least {len(too_old)} older than {window} (`catch_up`), in {places}")
        parts += [f"those past the first {CATCH_UP_PER_CHAT} in <#{chat_id}>" for chat_id in crowded]
        if parts:
            self.delivery.tell_owners(
                f"I was away and will not answer some messages: {'; '.join(parts)}. "
                "Send again what still matters."
            )
