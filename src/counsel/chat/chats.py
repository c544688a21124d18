"""All of an agent's chats behind one object, which passes each call to the adapter of its chat."""

from dataclasses import dataclass
from typing import Any, TypeVar

from counsel.chat.local import LocalChats
from counsel.chat.platform import (
    Adapter,
    Capabilities,
    Directory,
    History,
    Platform,
    Reactions,
    Threads,
    Typing,
)
from counsel.core.components import NOBODY, Pings
from counsel.core.errors import Refused
from counsel.core.types import Attachment, ChatKind, Message

T = TypeVar("T")
_NOT_POSSIBLE = 405


@dataclass(frozen=True)
class Chats:
    platform: Platform
    local: LocalChats

    @property
    def directory(self) -> Directory:
        return self.platform.directory

    @property
    def is_catching_up(self) -> bool:
        return self.platform.connection.behind_since is not None

    def adapter(self, chat_id: str) -> Adapter:
        return self.local if self.local.is_id(chat_id) else self.platform

    def is_id(self, text: str) -> bool:
        """Return whether this could be the id of a chat, a message or a person on the team's server."""
        return self.platform.is_id(text)

    def position(self, message_id: str | None) -> int:
        """Return a number that is greater for each later message of one chat, and 0 for no message."""
        return self.platform.position(message_id) if message_id and self.is_id(message_id) else 0

    def can(self, chat_id: str) -> Capabilities:
        return self.adapter(chat_id).capabilities(chat_id)

    def is_on_server(self, chat_id: str) -> bool:
        return self.adapter(chat_id) is self.platform

    def kind(self, chat_id: str) -> ChatKind:
        """Without asking the platform. A chat that is not known yet counts as a channel."""
        if not self.is_on_server(chat_id):
            return ChatKind.LOCAL
        return chat.kind if (chat := self.directory.known(chat_id)) else ChatKind.CHANNEL

    def link(self, chat_id: str, message_id: str = "") -> str:
        return self.adapter(chat_id).link(chat_id, message_id)

    async def message(self, chat_id: str, message_id: str) -> Message | None:
        return await self.adapter(chat_id).message(chat_id, message_id)

    async def edit(
        self,
        chat_id: str,
        message_id: str,
        text: str | None,
        pings: Pings = NOBODY,
        *,
        keep_buttons: bool = True,
    ) -> None:
        await self.adapter(chat_id).edit(chat_id, message_id, text, pings, keep_buttons=keep_buttons)

    async def delete(self, chat_id: str, message_id: str) -> None:
        await self.adapter(chat_id).delete(chat_id, message_id)

    async def download(self, chat_id: str, message_id: str | None, file: Attachment, limit: int) -> bytes:
        """Fetch a file of this message, unless the file names another. An expired address is renewed."""
        chat_id, message_id = file.chat_id or chat_id, file.message_id or message_id
        adapter = self.adapter(chat_id)
        try:
            return await adapter.download(file, limit)
        except Refused:
            if message_id is None:
                raise
        message = await adapter.message(chat_id, message_id)
        files = message.attachments if message else ()
        return await adapter.download(next((fresh for fresh in files if fresh.id == file.id), file), limit)

    async def messages(self, chat_id: str, limit: int, before: str | None = None) -> list[Message]:
        history: History = self._require(chat_id, History)
        return await history.messages(chat_id, limit, before)

    async def react(self, chat_id: str, message_id: str, emoji: str, *, remove: bool = False) -> None:
        await self._require(chat_id, Reactions).react(chat_id, message_id, emoji, remove=remove)

    async def typing(self, chat_id: str) -> None:
        await self._require(chat_id, Typing).typing(chat_id)

    def threads(self, channel_id: str) -> Threads:
        threads: Threads = self._require(channel_id, Threads)
        return threads

    def _require(self, chat_id: str, protocol: type) -> Any:
        if not isinstance(adapter := self.adapter(chat_id), protocol):
            raise Refused(_NOT_POSSIBLE, 0, f"this chat has no {protocol.__name__.lower()}")
        return adapter
