"""Turns the gateway's events into typed ones, and passes them to the runtime.

Events about messages wait in a queue while catch-up runs, so they neither overtake nor hide what was missed.
"""

import asyncio
import time
from dataclasses import dataclass, field

from counsel.chat import incoming
from counsel.chat.discord import ids, interaction
from counsel.chat.discord.catch_up import CatchUp
from counsel.chat.discord.directory import Directory
from counsel.chat.discord.rest import Rest
from counsel.chat.platform import Receiver
from counsel.chat.retrying import retrying
from counsel.core.redaction import Redactor
from counsel.core.types import Chat, Json

_QUEUED = {"READY", "MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "MESSAGE_DELETE_BULK"}
_CHANGE_VIEWERS = {"CHANNEL_UPDATE", "GUILD_ROLE_UPDATE", "GUILD_ROLE_DELETE", "GUILD_UPDATE"}


@dataclass(frozen=True)
class GatewayEvent(incoming.Incoming):
    """Any live event as Discord sent it, from any server of the bot. It is for Discord's own features."""

    name: str
    data: Json


@dataclass(kw_only=True)
class Listener:
    rest: Rest
    redactor: Redactor
    directory: Directory
    catch_up: CatchUp
    connected: asyncio.Event
    receiver: Receiver = field(init=False)
    unread: int = 0
    behind_since: float | None = field(default_factory=time.monotonic)
    _queue: asyncio.Queue[tuple[str, Json]] = field(default_factory=asyncio.Queue)

    def on_event(self, name: str, data: Json) -> None:
        # A server that comes back from an outage has missed messages too.
        is_outage = name == "GUILD_DELETE" and data.get("unavailable")
        if name in _QUEUED or is_outage:
            self.unread += 1
            self._queue.put_nowait(("READY" if is_outage else name, data))
        elif typed := self._typed(name, data):
            self.receiver.receive(typed)
        self.receiver.receive(GatewayEvent(name, data))

    async def run(self) -> None:
        while True:
            name, data = await self._queue.get()
            async for attempt in retrying():
                with attempt:
                    await (self._catch_up() if name == "READY" else self._handle(name, data))
            self.unread -= 1

    def _typed(self, name: str, data: Json) -> incoming.Incoming | None:
        if name == "INTERACTION_CREATE" and data["type"] in interaction.KINDS:
            return incoming.Interacted(interaction.DiscordInteraction(self.rest, self.redactor, data))
        if name in ("CHANNEL_DELETE", "THREAD_DELETE"):
            return incoming.ChatRemoved(data["id"])
        if name == "TYPING_START":
            chat_id, member = data["channel_id"], data.get("member") or {}
            chat = self.directory.known(chat_id) if data.get("guild_id") else Chat(chat_id)
            if chat and not member.get("user", {}).get("bot"):
                return incoming.PersonTyping(chat, data["user_id"], frozenset(member.get("roles", ())))
        return incoming.ViewersChanged() if name in _CHANGE_VIEWERS else None

    async def _catch_up(self) -> None:
        self.behind_since = self.behind_since or time.monotonic()
        await self.connected.wait()
        await self.catch_up.run()
        await self.receiver.review_waiting()
        self.behind_since = None
        self.receiver.receive(incoming.CaughtUp())

    async def _handle(self, name: str, data: Json) -> None:
        if name == "MESSAGE_CREATE":
            if message := await self.catch_up.read(data):
                self.receiver.receive(incoming.MessageArrived(message))
            self.catch_up.heard(data["id"])
        elif name == "MESSAGE_UPDATE":
            await self.catch_up.pass_on_change(data)
        else:
            for message_id in data.get("ids") or [data["id"]]:
                self.receiver.receive(incoming.MessageRemoved(message_id, ids.time_of(message_id)))
