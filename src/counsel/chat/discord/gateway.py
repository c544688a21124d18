"""Keeps the bot connected, and passes on each event as Discord sent it."""

import asyncio
import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Literal

import discord
import yarl
from discord.gateway import DiscordWebSocket

from counsel.chat.discord import links
from counsel.chat.discord.cancelling import surely_cancellable
from counsel.chat.discord.rest import NETWORK_ERRORS, BadToken, Rest
from counsel.config.load import Config
from counsel.config.proxies import proxy_for
from counsel.core.errors import ConfigError, CounselError
from counsel.core.log import log
from counsel.core.pacing import identify_delay
from counsel.core.starting import start_command
from counsel.core.types import Json

_DISPATCH, _HELLO, _HEARTBEAT_ACK = 0, 10, 11
_AUTHENTICATION_FAILED, _INVALID_INTENTS, _DISALLOWED_INTENTS = 4004, 4013, 4014
_LONGEST_PAUSE = 30.0

discord.VoiceClient.warn_nacl = False
discord.VoiceClient.warn_dave = False


class _NewSessionNeeded(Exception):
    """Every IDENTIFY must pass the check of the daily budget, so discord.py may not send its own."""


def _parse_or_skip(event: str, parse: Callable[[Json], None], data: Json) -> None:
    """Discord changes its payloads without notice. A stale name is better than a crash."""
    try:
        parse(data)
    except Exception as error:
        log("discord", f"discord.py cannot read a {event} event: {error!r}", logging.WARNING)


class _Client(discord.Client):
    def __init__(
        self, on_frame: Callable[[Json], None], on_drop: Callable[[], None], members: bool, proxy: str | None
    ) -> None:
        intents = discord.Intents(
            guilds=True,
            messages=True,
            message_content=True,
            guild_reactions=True,
            typing=True,
            members=members,
        )
        super().__init__(
            intents=intents,
            enable_debug_events=True,
            max_messages=None,
            chunk_guilds_at_startup=False,
            member_cache_flags=discord.MemberCacheFlags.none(),
            guild_ready_timeout=0.1,
            proxy=proxy,
        )
        self._on_frame = on_frame
        self._on_drop = on_drop
        self._identified = False
        # Messages and clicks are read from the frames. discord.py only keeps the server's structure.
        parsers = self._connection.parsers
        for event in list(parsers):
            if event.startswith(("MESSAGE_", "INTERACTION_", "TYPING_")):
                del parsers[event]
            elif event not in ("READY", "GUILD_CREATE"):
                parsers[event] = partial(_parse_or_skip, event, parsers[event])

    async def before_identify_hook(self, shard_id: int | None, *, initial: bool = False) -> None:
        if self._identified:
            raise _NewSessionNeeded
        self._identified = True

    async def on_socket_raw_receive(self, text: str) -> None:
        self._on_frame(json.loads(text))

    async def on_disconnect(self) -> None:
        self._on_drop()


class Gateway:
    def __init__(self, config: Config, rest: Rest, on_event: Callable[[str, Json], None]) -> None:
        DiscordWebSocket.DEFAULT_GATEWAY = yarl.URL(config.team.discord.gateway_url)
        self._config = config
        self._rest = rest
        self._on_event = on_event
        self._client: _Client | None = None
        self._wants_members = False
        self._presence: tuple[str, str] | None = None
        self._heartbeat = 45.0
        self._last_ack = time.monotonic()
        self._failures = 0
        self._is_unavailable = False  # the server is, though the connection is open
        self._fatal: asyncio.Queue[ConfigError] = asyncio.Queue()
        self.connected = asyncio.Event()
        self.guild: discord.Guild | None = None  # kept through a gap, for its names
        self.application_id = config.agent.bot_id
        self.members_intent_refused = False
        self.reconnects = 0
        self.sequence = 0  # of the last event
        self.last_drop = ""
        self.down_since: float | None = time.monotonic()

    async def run(self, before_listening: Callable[[], Awaitable[None]]) -> None:
        async def fail() -> None:
            raise await self._fatal.get()

        async with asyncio.TaskGroup() as tasks:
            for job in (
                self._stay_connected(before_listening),
                self._watch_heartbeat(),
                self._watch_token(),
                fail(),
            ):
                tasks.create_task(job)

    async def want_members(self, wanted: bool) -> None:
        """Ask for the privileged Server Members intent, or stop. A change reconnects."""
        if wanted != self._wants_members or (wanted and self.members_intent_refused):
            self._wants_members, self.members_intent_refused = wanted, False
            if self._client and self._client.ws:
                await self._client.close()

    async def set_presence(self, status: Literal["online", "idle", "dnd"], text: str) -> None:
        self._presence = status, text
        await self._show_presence()

    async def _show_presence(self) -> None:
        if self._presence and self._client and self.connected.is_set():
            status, text = self._presence
            with suppress(*NETWORK_ERRORS, discord.ConnectionClosed):
                activity = discord.CustomActivity(text[:128])
                await self._client.change_presence(status=discord.Status(status), activity=activity)

    async def _stay_connected(self, before_listening: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                await self._wait_for_budget()
                await before_listening()
                await self._connect()
            except ConfigError:
                raise
            except (BadToken, discord.LoginFailure):
                self._rest.token_refused.set()
            except discord.ConnectionClosed as closed:
                self._closed_by_discord(closed.code)
            except (*NETWORK_ERRORS, CounselError, discord.DiscordException, _NewSessionNeeded) as error:
                self._dropped(str(error) if isinstance(error, CounselError) else type(error).__name__)
            self._dropped("the connection closed")
            self._failures += 1
            await asyncio.sleep(min(_LONGEST_PAUSE, 0.25 * 2 ** min(self._failures, 10)))

    async def _wait_for_budget(self) -> None:
        limit = (await self._rest.request("GET", "/gateway/bot"))["session_start_limit"]
        if (actual := self._rest.user["id"]) != self._config.agent.bot_id:
            raise ConfigError(
                f"{self._config.where('bot_id')}: the token belongs to the bot {actual}. "
                f"Correct the id, or run: counselctl set-token {self._config.name}"
            )
        if delay := identify_delay(limit["remaining"], limit["reset_after"] / 1000):
            self.last_drop = f"only {limit['remaining']} logins are left today; the next is in {delay:.0f} s"
            log("discord", f"Waiting: {self.last_drop}", logging.WARNING)
            await asyncio.sleep(delay)

    async def _connect(self) -> None:
        members = self._wants_members and not self.members_intent_refused
        proxy = proxy_for(self._config.team.discord.gateway_url)
        self._client = _Client(self._on_frame, lambda: self._dropped("the connection closed"), members, proxy)
        async with self._client as client:
            await client.login(self._config.secrets["discord-token"])
            self.application_id = str(client.application_id)
            # discord.py still resumes by itself. Its own back-off would reach 17 minutes.
            await surely_cancellable(client.connect(reconnect=False))

    def _closed_by_discord(self, code: int) -> None:
        name = self._config.name
        if code == _AUTHENTICATION_FAILED:
            self._rest.token_refused.set()
        elif code == _DISALLOWED_INTENTS and self._wants_members and not self.members_intent_refused:
            self.members_intent_refused = True  # chat works without it
        elif code in (_DISALLOWED_INTENTS, _INVALID_INTENTS):
            raise ConfigError(
                f"Discord refused the Message Content intent for {name}. Turn it on at "
                f"{links.bot_page(self.application_id)}, then: {start_command(self._config.paths.mode, name)}"
            )
        self._dropped(f"Discord closed the connection with code {code}")

    async def _watch_token(self) -> None:
        await self._rest.token_refused.wait()
        raise ConfigError(
            f"Discord refused {self._config.name}'s bot token. Make a new one at "
            f"{links.bot_page(self.application_id)}, then: counselctl set-token {self._config.name}"
        )

    async def _watch_heartbeat(self) -> None:
        """discord.py takes any event as a sign of life. Discord says that only an ACK is."""
        while True:
            await self.connected.wait()
            await asyncio.sleep(self._heartbeat / 2)
            silent = time.monotonic() - self._last_ack > 2 * self._heartbeat + 1
            if silent and self._client and self.connected.is_set():
                self._dropped("Discord stopped acknowledging heartbeats")
                with suppress(*NETWORK_ERRORS):
                    await self._client.ws.close(4000)

    def _on_frame(self, frame: Json) -> None:
        if frame["op"] in (_HELLO, _HEARTBEAT_ACK):
            self._last_ack = time.monotonic()
        if frame["op"] == _HELLO:
            self._heartbeat = frame["d"]["heartbeat_interval"] / 1000
        if frame["op"] != _DISPATCH:
            return
        self.sequence = frame["s"]
        event, data, server = frame["t"], frame["d"], self._config.team.server
        if event == "READY" and all(guild["id"] != server for guild in data["guilds"]):
            self._fatal.put_nowait(
                ConfigError(
                    f"{self._config.name}'s bot is not in the server {server}. Check `server` in "
                    f"counsel.yaml, or invite the bot: {links.invite(self.application_id)}"
                )
            )
        elif event == "RESUMED" or (event == "GUILD_CREATE" and data["id"] == server):
            if event == "GUILD_CREATE":
                self._is_unavailable = bool(data.get("unavailable"))
            if self._is_unavailable:
                self._dropped("the server is unavailable")
            else:
                self._came_up(resumed=event == "RESUMED")
        elif event == "GUILD_DELETE" and data["id"] == server:  # the connection itself stays open
            self._is_unavailable = True
            removed = f"the bot was removed from the server; invite it: {links.invite(self.application_id)}"
            self._dropped("the server is unavailable" if data.get("unavailable") else removed)
        self._on_event(event, data)

    def _came_up(self, *, resumed: bool) -> None:
        if self._client is None or self.connected.is_set():
            return
        self.reconnects += self.guild is not None
        self.guild = self._client.get_guild(int(self._config.team.server))
        self.down_since, self._failures = None, 0
        self.connected.set()
        log("discord", f"{'Resumed' if resumed else 'Connected'} as {self._rest.user['username']}")
        if self._presence and not resumed:
            self._restoring_presence = asyncio.create_task(self._show_presence())

    def _dropped(self, why: str) -> None:
        if self.connected.is_set() or not self.last_drop:
            self.last_drop = why
            log("discord", f"Not connected to Discord: {why}", logging.WARNING)
        self.connected.clear()
        self.down_since = self.down_since or time.monotonic()
