"""Keeps the app connected by Socket Mode, and passes on each envelope.

slack_sdk's own Socket Mode client closes a connection before it opens the next, tells nobody of the gap,
and retries a revoked token for ever. So slack_sdk fetches the address, and the WebSocket is read here.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

import aiohttp
from slack_sdk.socket_mode.response import SocketModeResponse

from counsel.chat.slack.api import NETWORK_ERRORS, Api, SlackRefused, reaching_slack
from counsel.config.load import Config
from counsel.config.proxies import proxy_for
from counsel.core.errors import ConfigError, CounselError, Unavailable
from counsel.core.log import log
from counsel.core.starting import start_command
from counsel.core.types import Json

APPS_PAGE = "https://api.slack.com/apps"
_SUBSCRIPTIONS = {
    "channel": "message.channels",
    "group": "message.groups",
    "im": "message.im",
    "mpim": "message.mpim",
}
_HEARTBEAT = 20.0
_HELLO_SECONDS = 20.0
_LONGEST_PAUSE = 30.0
_OLD_CONNECTION_STAYS = 10.0  # for the acknowledgements that are still owed on it


@dataclass(frozen=True)
class Envelope:
    kind: str
    payload: Json
    is_retry: bool
    id: str
    socket: aiohttp.ClientWebSocketResponse

    async def acknowledge(self) -> None:
        """If this fails, Slack sends an event again."""
        with suppress(*NETWORK_ERRORS):
            await self.socket.send_json(SocketModeResponse(self.id).to_dict())


@dataclass(kw_only=True)
class SocketMode:
    config: Config
    app_api: Api  # with the app-level token
    before_connecting: Callable[[], Awaitable[None]]
    on_gap_ended: Callable[[], None]
    on_envelope: Callable[[Envelope], None]
    connected: asyncio.Event = field(default_factory=asyncio.Event)
    reconnects: int = -1  # the first connection is none
    envelopes: int = 0
    last_drop: str = ""
    down_since: float | None = field(default_factory=time.monotonic)
    up_since: float | None = None  # since the last gap
    events_heard: set[str] = field(default_factory=set)  # by the names that an app subscribes to
    _open: set[aiohttp.ClientWebSocketResponse] = field(default_factory=set)

    async def run(self) -> None:
        failures = 0
        async with asyncio.TaskGroup() as readers:
            while True:
                started, wants_successor = time.monotonic(), asyncio.Event()
                try:
                    socket = await self._connect()
                except ConfigError:
                    raise
                except CounselError as error:
                    self._note_drop(str(error))
                else:
                    self._came_up(socket)
                    readers.create_task(self._read(socket, wants_successor))
                    await wants_successor.wait()
                    failures = 0 if time.monotonic() - started > 1 else failures
                await asyncio.sleep(min(_LONGEST_PAUSE, 0.25 * (2 ** min(failures, 10) - 1)))
                failures += 1

    async def _connect(self) -> aiohttp.ClientWebSocketResponse:
        await self.before_connecting()
        try:
            url = (await self.app_api.call("apps.connections.open"))["url"]
        except SlackRefused as refusal:
            raise ConfigError(
                f"{refusal}. At {APPS_PAGE}, turn on Socket Mode and make an app-level token with "
                f"connections:write, then: counselctl set-token {self.config.name}"
            ) from None
        with reaching_slack():
            socket = await self.app_api.session.ws_connect(url, heartbeat=_HEARTBEAT, proxy=proxy_for(url))
            try:
                async with asyncio.timeout(_HELLO_SECONDS):
                    first = await socket.receive()
                if first.type is not aiohttp.WSMsgType.TEXT or first.json().get("type") != "hello":
                    raise Unavailable("Slack closed the connection at once.")
            except BaseException:
                await socket.close()
                raise
        return socket

    async def _read(self, socket: aiohttp.ClientWebSocketResponse, wants_successor: asyncio.Event) -> None:
        """After Slack's warning, the next connection opens while this one still reads, so no gap arises."""
        why = "the connection closed"
        try:
            with suppress(*NETWORK_ERRORS):
                async with asyncio.timeout(None) as remaining:
                    async for message in socket:
                        frame = message.json() if message.type is aiohttp.WSMsgType.TEXT else {}
                        if frame.get("type") == "disconnect":
                            why = self._reason_for(frame)
                            remaining.reschedule(asyncio.get_running_loop().time() + _OLD_CONNECTION_STAYS)
                            wants_successor.set()
                        elif "envelope_id" in frame:
                            self._pass_on(frame, socket)
        finally:
            self._open.discard(socket)
            await socket.close()
        self._note_drop(why)
        wants_successor.set()

    def _pass_on(self, frame: Json, socket: aiohttp.ClientWebSocketResponse) -> None:
        self.envelopes += 1
        if event := frame["payload"].get("event"):
            kind = _SUBSCRIPTIONS.get(event.get("channel_type")) if event.get("type") == "message" else None
            self.events_heard.add(kind or str(event.get("type")))
        is_retry = bool(frame.get("retry_attempt"))
        self.on_envelope(Envelope(frame["type"], frame["payload"], is_retry, frame["envelope_id"], socket))

    def _reason_for(self, disconnect: Json) -> str:
        if disconnect.get("reason") == "link_disabled":
            name = self.config.name
            raise ConfigError(
                f"{name}'s app was removed, or its Socket Mode turned off. Check it at {APPS_PAGE}, then: "
                f"{start_command(self.config.paths.mode, name)}"
            )
        return f"Slack ended the connection ({disconnect.get('reason')})"

    def _came_up(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        had_gap = not self._open
        self._open.add(socket)
        self.reconnects += 1
        self.down_since = None
        self.connected.set()
        if had_gap:
            self.up_since = time.monotonic()
            log("slack", "Connected to Slack")
            self.on_gap_ended()

    def _note_drop(self, why: str) -> None:
        if self._open:
            return
        if self.connected.is_set() or not self.last_drop:
            self.last_drop = why
            log("slack", f"Not connected to Slack: {why}", logging.WARNING)
        self.connected.clear()
        self.down_since = self.down_since or time.monotonic()
