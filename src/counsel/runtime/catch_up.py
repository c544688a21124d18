"""Fetches what was sent while the agent was not listening.

One mark says how far the agent has heard. It is a message id, so the host's clock plays no part,
and it moves only once everything before it is stored.
"""

from collections.abc import AsyncIterator
from contextlib import suppress
from typing import TYPE_CHECKING

from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.errors import Refused
from counsel.core.limits import CATCH_UP_PER_CHAT
from counsel.core.log import log
from counsel.core.routing import Action
from counsel.core.types import Message
from counsel.store.inbox import State

if TYPE_CHECKING:
    from counsel.runtime.intake import Intake
    from counsel.runtime.runtime import Runtime

# Messages of different channels can arrive out of order, so each catch-up looks back a little.
_OVERLAP = 60.0
_MARK_STEP = 10.0


class CatchUp:
    def __init__(self, runtime: "Runtime", intake: "Intake") -> None:
        self._runtime = runtime
        self._intake = intake
        self._mark = int(runtime.db.get("heard_until", 0))

    @property
    def settled_before(self) -> float:
        """Records from before this time are no longer needed to tell what was handled."""
        return clock.time_of(self._mark) - 2 * _OVERLAP

    async def begin(self) -> None:
        """A first start answers no old history."""
        if not self._mark:
            # Discord's clock is read in whole seconds, so the host's is more exact where the two agree.
            theirs, ours = await self._runtime.rest.time(), clock.now()
            start = clock.snowflake_at(ours if 0 <= ours - theirs < 2 else theirs)
            with self._runtime.db.transaction():
                self._runtime.db.put("first_start", start)
                self.heard(str(start))

    def heard(self, message_id: str) -> None:
        if clock.time_of(message_id) > clock.time_of(self._mark) + _MARK_STEP:
            self._mark = int(message_id)
            self._runtime.db.put("heard_until", self._mark)

    def remember_dm(self, chat_id: str) -> None:
        """A bot cannot list its DMs."""
        if chat_id not in (known := self._runtime.db.get("dm_chats", [])):
            self._runtime.db.put("dm_chats", [*known, chat_id])

    async def run(self) -> None:
        runtime = self._runtime
        now = await runtime.rest.time()
        since = max(runtime.db.get("first_start"), clock.snowflake_at(clock.time_of(self._mark) - _OVERLAP))
        oldest = clock.snowflake_at(now - runtime.config.agent.catch_up)
        await self._refresh_waiting()
        missed: list[Message] = []
        too_old: list[Message] = []
        crowded: list[str] = []
        for chat_id in {chat_id async for chat_id in self._chats(since)}:
            with suppress(Refused):
                if oldest > since:
                    too_old += await self._left_out(chat_id, oldest)
                if await self._fetch(chat_id, max(since, oldest), missed):
                    crowded.append(chat_id)
        # Nothing below waits, so turns begin with the whole backlog in the inbox.
        for message in sorted(missed, key=lambda message: int(message.id)):
            self._intake.take(message, live=False)
        with runtime.db.transaction():
            self._report(too_old, crowded)
            self.heard(str(clock.snowflake_at(now)))
        log("catch_up", f"Caught up: {len(missed)} messages read")

    async def _chats(self, since: int) -> AsyncIterator[str]:
        runtime, policy = self._runtime, self._runtime.config.policy
        async for chat_id in runtime.directory.chats_active_since(since, clock.time_of(since)):
            yield chat_id
        if not policy.dms:
            return
        # Opening a DM finds one that a listed person began while the agent was down.
        opened = runtime.db.get("dm_opened", [])
        for user_id in sorted((policy.owners | policy.users) - set(opened)):
            with suppress(Refused):
                self.remember_dm(runtime.directory.remember(await runtime.rest.open_dm(user_id)).id)
                runtime.db.put("dm_opened", opened := [*opened, user_id])
        for chat_id in runtime.db.get("dm_chats", []):
            yield chat_id

    async def _fetch(self, chat_id: str, after: int, found: list[Message]) -> bool:
        """True if the chat holds more than the cap."""
        count = 0
        async for payload in self._runtime.rest.history(chat_id, after):
            if (count := count + 1) > CATCH_UP_PER_CHAT:
                return True
            if message := await self._intake.read(payload):
                found.append(message)
        return False

    async def _left_out(self, chat_id: str, oldest: int) -> list[Message]:
        """The last hundred are enough to tell people that something was missed."""
        page = await self._runtime.rest.messages(chat_id, before=oldest, limit=100)
        return [
            message
            for payload in page
            if int(payload["id"]) > self._mark and not self._runtime.inbox.get(payload["id"])
            if (message := await self._intake.read(payload))
            if self._intake.judge(message).action is Action.WAKE
        ]

    async def _refresh_waiting(self) -> None:
        """What waits in the inbox may have been edited or deleted in the gap."""
        runtime = self._runtime
        waiting: dict[str, set[int]] = {}
        for entry in runtime.inbox.in_state(State.WAITING):
            if entry.wake.key == entry.wake.message_id:
                waiting.setdefault(entry.wake.chat_id, set()).add(int(entry.wake.key))
        for chat_id, ids in waiting.items():
            with suppress(Refused):
                while ids and runtime.directory.may(chat_id, "read_message_history"):
                    page = await runtime.rest.messages(chat_id, after=min(ids) - 1, limit=100)
                    present = {int(payload["id"]): payload for payload in page}
                    covered = {id_ for id_ in ids if len(page) < 100 or id_ <= max(present)}
                    for id_ in covered:
                        if id_ in present:
                            await self._intake.edited(present[id_])
                        else:
                            await self._confirm_deleted(chat_id, str(id_))
                    ids -= covered

    async def _confirm_deleted(self, chat_id: str, message_id: str) -> None:
        """History is also empty where the bot may not read it."""
        try:
            await self._runtime.rest.on_message("GET", chat_id, message_id)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            self._intake.deleted(message_id)

    def _report(self, too_old: list[Message], crowded: list[str]) -> None:
        window = format_duration(self._runtime.config.agent.catch_up)
        for message in too_old:
            reason = f"older than `catch_up` ({window}) when the agent came back"
            self._intake.drop(message, self._intake.judge(message), reason)
        parts = []
        if too_old:
            places = ", ".join({"a DM" if m.chat.is_dm else f"<#{m.chat.id}>": None for m in too_old})
            parts.append(f"at least {len(too_old)} older than {window} (`catch_up`), in {places}")
        parts += [f"those past the first {CATCH_UP_PER_CHAT} in <#{chat_id}>" for chat_id in crowded]
        if parts:
            self._runtime.delivery.tell_owners(
                f"I was away and will not answer some messages: {'; '.join(parts)}. "
                "Send again what still matters."
            )
