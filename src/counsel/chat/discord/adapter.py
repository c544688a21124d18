"""Discord as a chat platform. It has every optional protocol of `chat/platform.py`."""

import asyncio
from collections.abc import Callable, Sequence
from typing import Literal, Protocol

from counsel.chat.discord import encoding, ids, links
from counsel.chat.discord.catch_up import CatchUp
from counsel.chat.discord.directory import Directory
from counsel.chat.discord.gateway import Gateway
from counsel.chat.discord.interaction import slash_command
from counsel.chat.discord.listener import Listener
from counsel.chat.discord.rest import Rest
from counsel.chat.discord.sending import Sender
from counsel.chat.interaction import Command
from counsel.chat.platform import Capabilities, Connection, Notebook, Part, Platform, Receiver, Sent
from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.core.components import Pings
from counsel.core.errors import CounselError, Refused
from counsel.core.redaction import Redactor
from counsel.core.splitting import fit
from counsel.core.types import Attachment, Chat, Json, Message, Post, Upload

_LONGEST_TITLE = 100


class _HasPlatform(Protocol):
    @property
    def platform(self) -> Platform: ...


class Discord:
    def __init__(self, config: Callable[[], Config], notebook: Notebook, redactor: Redactor) -> None:
        team, token = config().team, config().secrets.get(DISCORD_TOKEN, "")
        self._config = config
        self._notebook = notebook
        self.rest = rest = Rest(team.discord.api_url, token, redactor, before_change=notebook.synced)
        self.gateway = Gateway(config(), rest, self._on_event)
        self.connected = self.gateway.connected
        self.directory = directory = Directory(rest, self.gateway, team.server)
        self._sender = Sender(config=config, notebook=notebook, rest=rest, directory=directory)
        self._catch_up = CatchUp(config=config, notebook=notebook, rest=rest, directory=directory)
        self._listener = Listener(
            rest=rest,
            redactor=redactor,
            directory=directory,
            catch_up=self._catch_up,
            connected=self.connected,
        )

    @staticmethod
    def of(chats: _HasPlatform) -> "Discord":
        """For the features that exist only on Discord."""
        if not isinstance(chats.platform, Discord):
            raise CounselError("This works only on Discord.")
        return chats.platform

    async def run(self, receiver: Receiver) -> None:
        self._listener.receiver = self._catch_up.receiver = receiver
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listener.run())
                tasks.create_task(self.gateway.run(before_listening=self._catch_up.begin))
        finally:
            await self.rest.close()

    @property
    def connection(self) -> Connection:
        gateway, listener = self.gateway, self._listener
        counts = gateway.reconnects, gateway.sequence, gateway.last_drop, listener.unread
        return Connection(*counts, gateway.down_since, listener.behind_since)

    @property
    def settled_before(self) -> float:
        return self._catch_up.settled_before

    def is_id(self, text: str) -> bool:
        return ids.is_snowflake(text)

    def capabilities(self, chat_id: str) -> Capabilities:
        may = self.directory.may
        return Capabilities(
            see=may(chat_id, "view_channel"),
            post=may(chat_id, "send_messages") or may(chat_id, "view_channel", "send_messages_in_threads"),
            show_progress=True,
            read_history=may(chat_id, "read_message_history"),
            react=may(chat_id, "add_reactions", "read_message_history"),
            show_typing=may(chat_id, "view_channel"),
        )

    async def describe(self, chat_id: str) -> Chat:
        return await self.directory.chat(chat_id)

    def render(self, post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
        return encoding.render(post, finish)

    async def send(self, part: Part) -> Sent:
        message_id = await self._sender.send(part)
        return Sent(message_id, ids.time_of(message_id))

    async def message(self, chat_id: str, message_id: str) -> Message | None:
        return await self.directory.written_message(await self.rest.on_message("GET", chat_id, message_id))

    async def edit(
        self, chat_id: str, message_id: str, text: str | None, pings: Pings, *, keep_buttons: bool
    ) -> None:
        body: Json = {"allowed_mentions": encoding.allowed_mentions(pings)}
        if text is not None:
            body["content"] = text
        if not keep_buttons:
            body["components"] = []
        await self.rest.on_message("PATCH", chat_id, message_id, body)

    async def delete(self, chat_id: str, message_id: str) -> None:
        await self.rest.on_message("DELETE", chat_id, message_id)

    async def download(self, file: Attachment, limit: int) -> bytes:
        return await self.rest.download(file.url, limit)

    def link(self, chat_id: str, message_id: str) -> str:
        chat = self.directory.known(chat_id)
        is_dm = chat.is_dm if chat else chat_id in self._notebook.get("dm_chats", [])
        return links.message_link(None if is_dm else self._config().team.server, chat_id, message_id)

    def position(self, message_id: str) -> int:
        return int(message_id)

    def chat_of_link(self, link: str) -> str | None:
        return links.chat_of(link)

    async def open_dm(self, user_id: str) -> Chat:
        chat = self.directory.remember(await self.rest.open_dm(user_id))
        self.catch_up_on_dm(chat.id)
        return chat

    def catch_up_on_dm(self, chat_id: str) -> None:
        self._catch_up.remember_dm(chat_id)

    async def messages(self, chat_id: str, limit: int, before: str | None) -> list[Message]:
        page = await self.rest.messages(chat_id, limit=limit, **({"before": before} if before else {}))
        return [message for payload in page if (message := await self.directory.written_message(payload))]

    def likely_chats_of(self, message_id: str) -> list[str]:
        """The likeliest chat is the one whose last message follows this one soonest."""
        wanted = int(message_id)
        chats = [chat for chat in self.directory.readable() if chat.has_messages and int(chat.id) <= wanted]
        later = [chat for chat in chats if (chat.last_message_id or wanted) >= wanted]
        later.sort(key=lambda chat: (chat.last_message_id is None, chat.last_message_id))
        # The others follow, since the gateway's record of last messages is only as new as the connection.
        return [chat.id for chat in (*later, *chats)]

    async def react(self, chat_id: str, message_id: str, emoji: str, *, remove: bool) -> None:
        await self.rest.react(chat_id, message_id, emoji, remove=remove)

    async def typing(self, chat_id: str) -> None:
        await self.rest.typing(chat_id)

    async def open_thread(self, channel_id: str, name: str, first_post: str) -> str:
        return await self.directory.open_thread(channel_id, fit(name, _LONGEST_TITLE), first_post)

    async def own_threads(self, channel_id: str, name: str, since: float) -> list[str]:
        found = self.directory.own_threads(fit(name, _LONGEST_TITLE), since)
        return [thread.id for thread in found if thread.parent_id == channel_id]

    async def publish_commands(self, agent: str, commands: Sequence[Command]) -> None:
        """They are global, since a server's own commands do not work in DMs."""
        path, application_id = "/applications/{application_id}/commands", self.gateway.application_id
        await self.rest.request(
            "PUT", path, application_id=application_id, json=[slash_command(agent, commands)]
        )

    async def set_presence(self, status: Literal["online", "idle", "dnd"], text: str) -> None:
        await self.gateway.set_presence(status, text)

    def _on_event(self, name: str, data: Json) -> None:
        self._listener.on_event(name, data)


async def post_without_outbox(config: Config, redactor: Redactor, text: str) -> bool:
    rest = Rest(config.team.discord.api_url, config.secrets[DISCORD_TOKEN], redactor)
    body = {"content": text, "allowed_mentions": encoding.allowed_mentions(Pings(any_person=True))}
    try:
        await rest.request(
            "POST", "/channels/{channel_id}/messages", channel_id=config.agent.home_channel, json=body
        )
    except CounselError as error:
        return rest.token_refused.is_set() or isinstance(error, Refused)
    finally:
        await rest.close()
    return True
