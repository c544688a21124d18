"""Searches what was said, for `recall`."""

import asyncio
from dataclasses import dataclass
from typing import TYPE_CHECKING

from counsel.core.errors import CounselError, Refused
from counsel.features.team.memory.index import Hit
from counsel.features.team.memory.said import Said
from counsel.features.team.memory.store import Memory
from counsel.runtime.tools import Caller

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_SHOWN = 5
_TRIES = 3
_WAIT_FOR_PLATFORM = 10
_MOST_REMEMBERED = 10_000


@dataclass(frozen=True)
class Found:
    hit: Hit
    chat: str
    link: str


class Conversations:
    def __init__(self, runtime: "Runtime", memory: Memory, said: Said) -> None:
        self._runtime = runtime
        self._index = memory.conversations
        self._said = said
        # Messages that were seen to be there. The gateway tells if they change, until it has a gap.
        self._checked: set[str] = set()

    def on_gap(self, _: object) -> None:
        self._checked.clear()

    async def search(self, query: str, caller: Caller) -> list[Found]:
        """Raise CounselError if the platform cannot say whether the messages are still there."""
        if not (self._index and self._runtime.config.agent.memory.keep_conversations):
            return []
        asking = {wake.message_id for wake in caller.turn.wakes} if caller.turn else set()
        scopes = await self._said.scopes_for(caller)
        for _ in range(_TRIES):
            hits = await asyncio.to_thread(self._index.search, query, _SHOWN + len(asking), scopes)
            hits = [hit for hit in hits if hit.id not in asking][:_SHOWN]
            if all(are_current := await asyncio.gather(*map(self._is_current, hits))):
                break
        return [self._found(hit) for hit, is_current in zip(hits, are_current, strict=True) if is_current]

    async def _is_current(self, hit: Hit) -> bool:
        """Whether it and its neighbours are unchanged. What changed while the agent was away is noted."""
        assert self._index
        ids = [hit.id, *await asyncio.to_thread(self._index.neighbours, hit.id)]
        try:
            async with asyncio.timeout(_WAIT_FOR_PLATFORM):
                return all(await asyncio.gather(*(self._is_unchanged(hit.file, id_) for id_ in ids)))
        except TimeoutError:
            raise CounselError(f"{self._runtime.config.team.platform_name} does not answer.") from None

    async def _is_unchanged(self, chat_id: str, message_id: str) -> bool:
        if message_id not in self._checked:
            try:
                message = await self._runtime.chat.message(chat_id, message_id)
            except Refused as refusal:
                if refusal.is_gone:
                    self._runtime.deletions.take(message_id)
                return False
            if len(self._checked) >= _MOST_REMEMBERED:
                self._checked.clear()
            self._checked.add(message_id)
            if message and self._said.take_edit(message):
                return False
        return self._said.chat_name(message_id) is not None

    def _found(self, hit: Hit) -> Found:
        name = self._said.chat_name(hit.id) or hit.file
        shown = name if name == "DM" else f"#{name.removeprefix('#')}"
        return Found(hit, shown, self._runtime.chat.link(hit.file, hit.id))
