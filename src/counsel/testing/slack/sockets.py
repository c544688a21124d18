"""Socket Mode: envelopes, their acknowledgements, and the retries of events that got none."""

import asyncio
import json
import random
import secrets
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from counsel.core.types import Json
from counsel.testing.serving import cut_connection
from counsel.testing.slack.world import TEAM, ApiError, App, World

ACK_WITHIN = 3.0
_RETRY_PAUSES = (0, 60, 300)  # each after ACK_WITHIN has passed
_MOST_CONNECTIONS = 10


@dataclass(eq=False)
class Connection:
    """Frames leave in the order in which they were given, from whichever thread. None closes it."""

    app: App
    is_mute: bool = False
    loop: asyncio.AbstractEventLoop = field(default_factory=asyncio.get_running_loop)
    frames: asyncio.Queue[str | None] = field(default_factory=asyncio.Queue)

    def send(self, frame: Json | None) -> None:
        if not (self.is_mute and frame):
            self.loop.call_soon_threadsafe(self.frames.put_nowait, json.dumps(frame) if frame else None)

    async def write_to(self, socket: web.WebSocketResponse) -> None:
        with suppress(ConnectionError):
            while frame := await self.frames.get():
                await socket.send_str(frame)
            await socket.close()


@dataclass
class _Envelope:
    app: App
    frame: Json
    on_ack: Callable[[Json], None] | None  # an interaction has one, and is never sent again
    attempt: int = 0
    sent_at: float = 0.0
    connection: Connection | None = None


class Sockets:
    def __init__(self, world: World) -> None:
        self._world = world
        self._tickets: dict[str, App] = {}
        self._waiting: dict[str, _Envelope] = {}
        self.connections: list[Connection] = []
        self.is_down = False
        self.acks_to_lose = 0
        self.retries = 0
        world.deliver = self._send_event

    def new_url(self, app: App) -> str:
        if len(self._connections_of(app)) >= _MOST_CONNECTIONS:
            raise ApiError("too_many_websockets")
        self._tickets[ticket := secrets.token_hex(16)] = app
        return f"{self._world.base_url.replace('http', 'ws', 1)}/link/?ticket={ticket}&app_id={app.app_id}"

    async def serve(self, request: web.Request) -> web.StreamResponse:
        if self.is_down:
            return cut_connection(request)
        if not (app := self._tickets.pop(request.query.get("ticket", ""), None)):  # each works once
            return web.Response(status=401)
        socket, connection = web.WebSocketResponse(timeout=0.5, autoping=False), Connection(app)
        await socket.prepare(request)
        writer = asyncio.create_task(connection.write_to(socket))
        with self._world.lock:
            self.connections.append(connection)
            app.connections_opened += 1
            about = {"connection_info": {"app_id": app.app_id}}
            connection.send({"type": "hello", "num_connections": len(self._connections_of(app)), **about})
        try:
            async for message in socket:
                if connection.is_mute:
                    continue
                if message.type is WSMsgType.PING:
                    with suppress(ConnectionError):
                        await socket.pong(message.data)
                elif message.type is WSMsgType.TEXT:
                    with self._world.lock:
                        self._acknowledge(json.loads(message.data))
        finally:
            with self._world.lock:
                self._close(connection)
        await writer
        return socket

    def drop(self, app: App | None, reason: str = "") -> None:
        """With a `reason`, a `disconnect` frame comes first."""
        for connection in [c for c in self.connections if app is None or app is c.app]:
            if reason:
                connection.send({"type": "disconnect", "reason": reason})
            self._close(connection)

    def is_awaiting(self, app: App) -> bool:
        """Whether an envelope on an open connection has still to be acknowledged."""
        live = [connection for connection in self._connections_of(app) if not connection.is_mute]
        return any(envelope.connection in live for envelope in self._waiting.values())

    def send_interaction(self, app: App, kind: str, payload: Json, on_ack: Callable[[Json], None]) -> None:
        takes_answer = kind == "slash_commands" or payload.get("type") == "view_submission"
        frame = {"type": kind, "payload": payload, "accepts_response_payload": takes_answer}
        self._send(_Envelope(app, frame, on_ack))

    async def retry_forever(self) -> None:
        while True:
            await asyncio.sleep(0.25)
            with self._world.lock:
                for key, envelope in list(self._waiting.items()):
                    is_last = bool(envelope.on_ack) or envelope.attempt == len(_RETRY_PAUSES)
                    pause = 0 if is_last else _RETRY_PAUSES[envelope.attempt]
                    if self._world.clock.elapsed > envelope.sent_at + ACK_WITHIN + pause:
                        del self._waiting[key]
                        if not is_last:
                            envelope.attempt, self.retries = envelope.attempt + 1, self.retries + 1
                            self._send(envelope)

    def _send_event(self, app: App, event: Json) -> None:
        channel = self._world.channels.get(str(event.get("channel")))
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "context_team_id": TEAM,
            "api_app_id": app.app_id,
            "event": event,
            "event_id": self._world.new_id("Ev"),
            "event_time": int(self._world.clock.elapsed),
            "authorizations": [{"team_id": TEAM, "user_id": app.id, "is_bot": True}],
            "is_ext_shared_channel": bool(channel and channel.is_shared),
        }
        frame = {"type": "events_api", "payload": payload, "accepts_response_payload": False}
        self._send(_Envelope(app, frame, None))

    def _send(self, envelope: _Envelope) -> None:
        """To just one of the app's connections. With none, the attempt is spent all the same."""
        self._waiting[key := str(uuid.uuid4())] = envelope
        envelope.sent_at = self._world.clock.elapsed
        connections = self._connections_of(envelope.app)
        envelope.connection = random.choice(connections) if connections else None
        retry = {"retry_attempt": envelope.attempt, "retry_reason": "timeout" if envelope.attempt else ""}
        if envelope.connection:
            envelope.connection.send(
                {"envelope_id": key, **envelope.frame, **({} if envelope.on_ack else retry)}
            )

    def _acknowledge(self, frame: Json) -> None:
        if self.acks_to_lose > 0:
            self.acks_to_lose -= 1
        elif (envelope := self._waiting.get(frame.get("envelope_id", ""))) is not None:
            if self._world.clock.elapsed <= envelope.sent_at + ACK_WITHIN:
                del self._waiting[frame["envelope_id"]]
                if envelope.on_ack:
                    envelope.on_ack(frame.get("payload") or {})
            envelope.connection = None

    def _connections_of(self, app: App) -> list[Connection]:
        return [connection for connection in self.connections if connection.app is app]

    def _close(self, connection: Connection) -> None:
        if connection in self.connections:
            self.connections.remove(connection)
        connection.send(None)
