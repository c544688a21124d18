"""What the server holds: its chats, and the names behind ids."""

import logging
import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime

import discord

from counsel.chat.discord import ids
from counsel.chat.discord.gateway import Gateway
from counsel.chat.discord.ids import is_snowflake
from counsel.chat.discord.permissions import names, of_member
from counsel.chat.discord.reading import is_written, read_message
from counsel.chat.discord.rest import Rest
from counsel.core.audiences import Member, Viewers
from counsel.core.errors import Refused, Unavailable
from counsel.core.log import log
from counsel.core.types import Chat, Json, Message

_THREAD_TYPES = (10, 11, 12)
_FORUM_TYPES = (15, 16)
_ANNOUNCEMENTS, _ANNOUNCEMENT_THREAD, _PUBLIC_THREAD, _PRIVATE_THREAD = 5, 10, 11, 12
_TAG_REQUIRED = 1 << 4
_HIDDEN = "___hidden___"  # the gateway's name for a channel that the bot may not view
_MOST_CACHED = 2000
_ROLES_STAY_FRESH = 30.0


@dataclass(frozen=True)
class Readable:
    id: str
    last_message_id: int | None  # Discord may leave it out
    has_messages: bool
    has_threads: bool


class Directory:
    def __init__(self, rest: Rest, gateway: Gateway, server: str) -> None:
        self._rest = rest
        self._gateway = gateway
        self._server = server
        self._chats: dict[str, Chat] = {}
        self._members: dict[str, tuple[float, Member | None]] = {}
        self._bots: dict[str, Json] = {}  # as Discord last gave them

    async def chat(self, chat_id: str) -> Chat:
        return self.known(chat_id) or self.remember(
            await self._rest.request("GET", "/channels/{channel_id}", channel_id=chat_id)
        )

    def known(self, chat_id: str) -> Chat | None:
        if known := self._cached(chat_id):
            parent = str(known.parent_id) if isinstance(known, discord.Thread) else None
            return Chat(
                chat_id,
                known.name,
                self._server,
                parent,
                is_forum=isinstance(known, discord.ForumChannel),
                is_private_thread=known.type is discord.ChannelType.private_thread,
            )
        return self._chats.get(chat_id)

    async def open_thread(self, channel_id: str, name: str, opening: str) -> str:
        """A public thread in any kind of channel. In a forum, it begins with `opening`."""
        channel = await self._rest.request("GET", "/channels/{channel_id}", channel_id=channel_id)
        if channel["type"] in _THREAD_TYPES:
            return await self.open_thread(channel["parent_id"], name, opening)
        body: Json = {"name": name, "auto_archive_duration": 1440}
        if channel["type"] in _FORUM_TYPES:
            body["message"] = {"content": opening, "allowed_mentions": {"parse": []}}
            if channel.get("flags", 0) & _TAG_REQUIRED:
                tags = [tag["id"] for tag in channel["available_tags"] if not tag.get("moderated")]
                body["applied_tags"] = tags[:1]
        else:
            body["type"] = _ANNOUNCEMENT_THREAD if channel["type"] == _ANNOUNCEMENTS else _PUBLIC_THREAD
        path = "/channels/{channel_id}/threads"
        return self.remember(await self._rest.request("POST", path, channel_id=channel_id, json=body)).id

    def own_threads(self, name: str, since: float) -> list[Chat]:
        guild = self._gateway.guild
        own = (t for t in guild.threads if t.name == name and t.owner_id == guild.me.id) if guild else ()
        newest_first = sorted((thread.id for thread in own if ids.time_of(thread.id) > since), reverse=True)
        return [chat for id_ in newest_first if (chat := self.known(str(id_)))]

    def remember(self, channel: Json) -> Chat:
        if len(self._chats) > _MOST_CACHED:
            self._chats.clear()
        chat = self._chats[channel["id"]] = Chat(
            channel["id"],
            channel.get("name") or "",
            channel.get("guild_id"),
            channel.get("parent_id") if channel["type"] in _THREAD_TYPES else None,
            next((user["id"] for user in channel.get("recipients", ())), None),
            channel["type"] in _FORUM_TYPES,
            channel["type"] == _PRIVATE_THREAD,
        )
        return chat

    async def message(self, payload: Json) -> Message:
        return read_message(payload, await self.chat(payload["channel_id"]), self)

    async def written_message(self, payload: Json) -> Message | None:
        """Return None for a message that nobody wrote, is of another server, or can no longer be seen."""
        if not is_written(payload) or payload.get("guild_id", self._server) != self._server:
            return None
        try:
            return await self.message(payload)
        except Refused:
            return None
        except (KeyError, TypeError, AttributeError, ValueError):
            log("bug", "Cannot read a message", logging.ERROR, trace=True, message_id=payload["id"])
            return None

    async def bot_can_see(self, bot_id: str, channel_id: str) -> bool:
        """Return True where Discord does not say."""
        with suppress(Refused, Unavailable):
            path = "/guilds/{guild_id}/members/{user_id}"
            self._bots[bot_id] = await self._rest.request("GET", path, guild_id=self._server, user_id=bot_id)
        granted = of_member(self._gateway, self._bots[bot_id], channel_id) if bot_id in self._bots else None
        return granted is None or "view_channel" in names(granted)

    async def roles_of(self, user_id: str) -> frozenset[str]:
        """History and DMs do not carry the author's roles."""
        member = await self.member(user_id)
        return member.roles if member else frozenset()

    async def member(self, user_id: str, fresh_for: float = _ROLES_STAY_FRESH) -> Member | None:
        """None for somebody who is not in the server. An answer is used again for `fresh_for` seconds."""
        asked_at, member = self._members.get(user_id, (None, None))
        if asked_at is None or time.monotonic() - asked_at > fresh_for:
            try:
                path = "/guilds/{guild_id}/members/{user_id}"
                found = await self._rest.request("GET", path, guild_id=self._server, user_id=user_id)
                roles = frozenset([self._server, *found["roles"]])
                called = found["user"]["username"], found["user"].get("global_name"), found.get("nick")
                member = Member(user_id, roles, bool(found["user"].get("bot")), tuple(filter(None, called)))
            except Refused:
                member = None
            if len(self._members) > _MOST_CACHED:
                self._members.clear()
            self._members[user_id] = time.monotonic(), member
        return member

    async def is_in_thread(self, thread_id: str, user_id: str) -> bool:
        try:
            path = "/channels/{channel_id}/thread-members/{user_id}"
            await self._rest.request("GET", path, channel_id=thread_id, user_id=user_id)
        except Refused:
            return False
        return True

    def category_of(self, channel_id: str) -> str | None:
        channel = self._cached(channel_id)
        return (
            str(channel.category_id)
            if isinstance(channel, discord.abc.GuildChannel) and channel.category_id
            else None
        )

    def viewers(self, channel_id: str) -> Viewers | None:
        """Who can see a channel. None where the gateway has not said."""
        channel, guild = self._cached(channel_id), self._gateway.guild
        if not (guild and isinstance(channel, discord.abc.GuildChannel)) or channel.name == _HIDDEN:
            return None
        # The ids in the channel's overwrites, by whether the id is a role's, and by whether viewing is
        # allowed.
        named: dict[tuple[bool, bool], set[str]] = {
            (a, b): set() for a in (True, False) for b in (True, False)
        }
        for target, overwrite in channel.overwrites.items():
            if (allows := dict(overwrite)["read_messages"]) is not None:
                is_role = isinstance(target, discord.Role) or getattr(target, "type", None) is discord.Role
                named[is_role, allows].add(str(target.id))
        everyone = {self._server}
        of_bots = {str(role.id) for role in guild.roles if role.is_bot_managed()}
        by_default = {str(role.id) for role in guild.roles if role.permissions.view_channel}
        by_default = set() if everyone <= named[True, False] else by_default
        administrators = {str(role.id) for role in guild.roles if role.permissions.administrator}
        return Viewers(
            administrators=frozenset({str(guild.owner_id), *administrators}),
            allowed_people=frozenset(named[False, True]),
            denied_people=frozenset(named[False, False]),
            allowed_roles=frozenset(named[True, True] - everyone - of_bots),
            denied_roles=frozenset(named[True, False] - everyone),
            default_roles=frozenset(by_default - everyone - of_bots),
            everyone=everyone <= by_default | named[True, True],
        )

    def channel_name(self, channel_id: str) -> str | None:
        channel = self._cached(channel_id)
        return channel.name if channel and channel.name != _HIDDEN else None

    def visible(self) -> list[Chat]:
        """The server's channels, forums and open threads that the bot can see and that take messages."""
        guild = self._gateway.guild
        chat_ids = [
            str(channel.id)
            for channel in ((*guild.channels, *guild.threads) if guild else ())
            if isinstance(channel, discord.abc.Messageable | discord.ForumChannel) and channel.name != _HIDDEN
        ]
        return [chat for id_ in chat_ids if self.may(id_, "view_channel") and (chat := self.known(id_))]

    def role(self, role_id: str) -> tuple[str, str | None] | None:
        role = self._gateway.guild and self._gateway.guild.get_role(int(role_id))
        if not role:
            return None
        return role.name, str(role.tags.bot_id) if role.tags and role.tags.bot_id else None

    def may(self, chat_id: str, *permissions: str) -> bool:
        """Whether the bot has these permissions there. True where the gateway has not said."""
        guild = self._gateway.guild
        channel = self._cached(chat_id)
        if not guild or not channel or not guild.me:
            return True
        try:
            granted = channel.permissions_for(guild.me)
        except discord.ClientException:  # a thread of a channel that the bot cannot see
            return False
        return all(getattr(granted, name) for name in permissions)

    def readable(self) -> list[Readable]:
        """The server's channels, forums and open threads whose history the bot may read."""
        guild = self._gateway.guild
        return [
            Readable(
                str(channel.id),
                getattr(channel, "last_message_id", None),
                has_messages=isinstance(channel, discord.abc.Messageable),
                has_threads=isinstance(channel, discord.ForumChannel | discord.TextChannel),
            )
            for channel in ((*guild.channels, *guild.threads) if guild else ())
            if self.may(str(channel.id), "view_channel", "read_message_history")
        ]

    async def archived_threads(self, channel_id: str, newer_than: int) -> list[str]:
        """Return the ids of the channel's archived threads that have a message newer than this id."""
        channel = self._cached(channel_id)
        found = await self._archived_since(channel, ids.time_of(newer_than)) if channel else []
        return [self.remember(t).id for t in found if int(t.get("last_message_id") or 0) > newer_than]

    def _cached(self, chat_id: str) -> discord.abc.GuildChannel | discord.Thread | None:
        guild = self._gateway.guild
        return guild.get_channel_or_thread(int(chat_id)) if guild and is_snowflake(chat_id) else None

    async def _archived_since(
        self, channel: discord.abc.GuildChannel | discord.Thread, moment: float
    ) -> list[Json]:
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
