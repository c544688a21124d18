"""Finds the entries of the team's memory that were written in a chat which is private today."""

import asyncio
from typing import TYPE_CHECKING

from counsel.features.team.memory.store import Memory

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_CHANGES_READ = 20_000


async def from_private_chats(runtime: "Runtime", memory: Memory) -> list[str]:
    """The ids of this agent's that still stand. A commit links to the message behind it."""
    changes = await asyncio.to_thread(memory.repository.log, _CHANGES_READ, author=runtime.config.name)
    chat_of = runtime.chat.platform.chat_of_link
    chats = {change.entry: chat for change in changes if change.entry and (chat := chat_of(change.link))}
    private = {
        chat_id for chat_id in set(chats.values()) if (await runtime.audiences.learn(chat_id)).is_private
    }
    hits = await asyncio.to_thread(
        memory.index.find, *(id_ for id_, chat in chats.items() if chat in private)
    )
    return list(dict.fromkeys(hit.id for hit in hits))
