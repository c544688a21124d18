"""What the server holds: its chats, and the names behind ids."""

import time
from collections.abc import AsyncIterator
from datetime import datetime

import discord

from counsel.chat.gateway import Gateway
from counsel.chat.reading import read_message
from counsel.chat.rest import Rest
from counsel.core.errors import Refused
from counsel.core.types import Attachment, Chat, Json, Message, is_snowflake

_THREAD_TYPES = (10, 11, 12)
_HIDDEN = "___hidden___"  # the gateway's name for a channel that the bot may not view
_MOST_CACHED = 2000
_ROLES_STAY_FRESH = 30.0


class Directory:
    def __init__(self, rest: Rest, gateway: Gateway, server: str) -> None:
        self._rest = rest
        self._gateway = gateway
        self._server = server
        self._chats: dict[str, Chat] = {}
        self._roles: dict[str, tuple[float, frozenset[str]]] = {}

    async def chat(self, chat_id: str) -> Chat:
        guild = self._gateway.guild
        known = guild.get_channel_or_thread(int(chat_id)) if guild and is_snowflake(chat_id) else None
        if known:
            parent = str(known.parent_id) if isinstance(known, discord.Thread) else None
            return Chat(chat_id, known.name, self._server, parent)
        if chat_id in self._chats:
            return self._chats[chat_id]
        return self.remember(await self._rest.request("GET", "/channels/{channel_id}", channel_id=chat_id))

    def remember(self, channel: Json) -> Chat:
        if len(self._chats) > _MOST_CACHED:
            self._chats.clear()
        chat = self._chats[channel["id"]] = Chat(
            channel["id"],
            channel.get("name") or "",
            channel.get("guild_id"),
            channel.get("parent_id") if channel["type"] in _THREAD_TYPES else None,
            next((user["id"] for user in channel.get("recipients", ())), None),
        )
        return chat

    async def message(self, payload: Json) -> Message:
        return read_message(payload, await self.chat(payload["channel_id"]), self)

    async def attachment(self, chat_id: str, message_id: str | None, file: Attachment, limit: int) -> bytes:
        """Its address expires, and the message then has a fresh one."""
        try:
            return await self._rest.download(file.url, limit)
        except Refused:
            if message_id is None:
                raise
        message = await self.message(await self._rest.on_message("GET", chat_id, message_id))
        fresh = next((item for item in message.attachments if item.id == file.id), file)
        return await self._rest.download(fresh.url, limit)

    async def roles_of(self, user_id: str) -> frozenset[str]:
        """History and DMs do not carry the author's roles."""
        asked_at, roles = self._roles.get(user_id, (None, frozenset()))
        if asked_at is None or time.monotonic() - asked_at > _ROLES_STAY_FRESH:
            try:
                path = "/guilds/{guild_id}/members/{user_id}"
                member = await self._rest.request("GET", path, guild_id=self._server, user_id=user_id)
                roles = frozenset([self._server, *member["roles"]])
            except Refused:
                roles = frozenset()
            if len(self._roles) > _MOST_CACHED:
                self._roles.clear()
            self._roles[user_id] = time.monotonic(), roles
        return roles

    def channel_name(self, channel_id: str) -> str | None:
        channel = self._gateway.guild and self._gateway.guild.get_channel_or_thread(int(channel_id))
        return channel.name if channel and channel.name != _HIDDEN else None

    def role(self, role_id: str) -> tuple[str, str | None] | None:
        role = self._gateway.guild and self._gateway.guild.get_role(int(role_id))
        if not role:
            return None
        return role.name, str(role.tags.bot_id) if role.tags and role.tags.bot_id else None

    def may(self, chat_id: str, *permissions: str) -> bool:
        """Whether the bot has these permissions there. True where the gateway has not said."""
        guild = self._gateway.guild
        channel = guild and guild.get_channel_or_thread(int(chat_id))
        if not guild or not channel or not guild.me:
            return True
        try:
            granted = channel.permissions_for(guild.me)
        except discord.ClientException:  # a thread of a channel that the bot cannot see
            return False
        return all(getattr(granted, name) for name in permissions)

    async def chats_active_since(self, message_id: int, moment: float) -> AsyncIterator[str]:
        """The server's readable channels and threads that may have a message newer than this id."""
        guild = self._gateway.guild
        assert guild
        for channel in (*guild.channels, *guild.threads):
            if not self.may(str(channel.id), "view_channel", "read_message_history"):
                continue
            # Discord may leave out a channel's last message.
            last = getattr(channel, "last_message_id", None)
            if isinstance(channel, discord.abc.Messageable) and (last is None or last > message_id):
                yield str(channel.id)
            if isinstance(channel, discord.ForumChannel | discord.TextChannel):
                for thread in await self._archived_since(channel, moment):
                    if int(thread.get("last_message_id") or 0) > message_id:
                        yield self.remember(thread).id

    async def _archived_since(self, channel: discord.abc.GuildChannel, moment: float) -> list[Json]:
        paths = ["/channels/{channel_id}/threads/archived/public"]
        if channel.type is discord.ChannelType.text:
            paths.append("/channels/{channel_id}/users/@me/threads/archived/private")
        found: list[Json] = []
        for path in paths:
            query: Json = {"limit": 100}
            try:
                while True:
                    page = await self._rest.request("GET", path, channel_id=str(channel.id), query=query)
                    found += page["threads"]
                    if not (page["has_more"] and page["threads"]):
                        break
                    last = page["threads"][-1]
                    archived = last["thread_metadata"]["archive_timestamp"]
                    # Public threads come by time of archiving, joined private ones by id.
                    is_public = path.endswith("public")
                    if is_public and datetime.fromisoformat(archived).timestamp() < moment:
                        break
                    query["before"] = archived if is_public else last["id"]
            except Refused:
                continue
        return found
