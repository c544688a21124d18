"""Serves the ports of each job, and hands each connection to its route."""

import asyncio
import logging
import socket
import ssl
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web
from aiohttp.http import HttpProcessingError
from yarl import URL

from counsel.config.load import Config
from counsel.core.hosts import Destination
from counsel.core.spend import Meter
from counsel.core.types import Json
from counsel.proxy import heads, limits, server_tools, variables
from counsel.proxy.account import ANTHROPIC, Account
from counsel.proxy.authority import Authority
from counsel.proxy.credentials import Placeholders
from counsel.proxy.gate import Blocked, Gate
from counsel.proxy.model import ModelRoute, Traffic
from counsel.proxy.outgoing import Check
from counsel.proxy.relay import Relay, tunnel, unreachable
from counsel.proxy.upstream import AUTHORITY_VARIABLES, Upstream, new_client
from counsel.shell.environment import configured_environment

Handler = Callable[[web.BaseRequest], Awaitable[web.StreamResponse]]

_BUSY = heads.refusal(503, f"Counsel's proxy serves {limits.CONNECTIONS} connections at once. Close some.")
_ANTHROPIC = Destination.parse(ANTHROPIC.removeprefix("https://"), 443)
_LINGER_SECONDS = 1
_ACCEPT_AGAIN_AFTER = 0.1

# aiohttp would log a traceback for each malformed request.
_log = logging.getLogger("counsel.proxy")
_log.addFilter(lambda record: not isinstance((record.exc_info or [0, 0])[1], HttpProcessingError | OSError))


class Proxy:
    """One agent's. Each of its jobs gets a `JobPort`."""

    def __init__(self) -> None:
        self.relay = Relay()
        self.traffic = Traffic(new_client())
        self.open_ports: set[JobPort] = set()
        self._connections: set[socket.socket] = set()
        self._authorities: dict[frozenset[str], Authority] = {}

    def port(self, config: Config, gate: Gate, meter: Meter | None, check: Check | None = None) -> "JobPort":
        """`check` sees each request to a host that has a credential."""
        return JobPort(self, config, gate, meter, check)

    def has_room_for(self, connection: socket.socket) -> bool:
        self._connections = {other for other in self._connections if other.fileno() >= 0}
        if len(self._connections) >= limits.CONNECTIONS:
            return False
        self._connections.add(connection)
        return True

    async def authority(self, hosts: frozenset[str]) -> Authority:
        if hosts not in self._authorities:
            self._authorities[hosts] = await Authority.create(hosts)
        return self._authorities[hosts]

    async def close(self) -> None:
        requests = list(self.traffic.tasks)
        for request in requests:
            request.cancel()
        await asyncio.gather(*requests, return_exceptions=True)
        await self.traffic.client.close()
        await self.relay.close()


class JobPort:
    """What one job gets of the proxy. Its token and its placeholders end with it."""

    def __init__(
        self, proxy: Proxy, config: Config, gate: Gate, meter: Meter | None, check: Check | None
    ) -> None:
        self._gate = gate
        self._check = check
        self._proxy = proxy
        self._config = config
        self._env = configured_environment(config)
        self._upstream = Upstream(self._env)
        account, is_listed = Account.of(config), config.agent.network.mode == "listed"
        denied_tools = server_tools.denied_by(config.agent.permissions.deny if is_listed else ())
        self._model = ModelRoute(account, self._upstream, proxy.traffic, meter, denied_tools)
        # At each start Claude Code asks Anthropic for its organisation's limits, and retries a refusal.
        self._answers_for_anthropic = is_listed and account.url == ANTHROPIC and not account.is_in_the_shell
        self._placeholders = Placeholders(config)
        self._forwarded = variables.forwarded(config.agent.network)
        self._is_way_out = config.agent.network.is_isolated or bool(self._placeholders.destinations)
        self._own = Destination("127.0.0.1", 0)
        self._tls: ssl.SSLContext | None = None
        self._servers: dict[Destination | None, web.Server] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    @property
    def forwarded(self) -> list[tuple[str, int]]:
        return list(self._forwarded)

    async def open(self, listeners: Sequence[socket.socket]) -> Json:
        """Serve these. Returns what to add to the job's arguments."""
        self._own = Destination("127.0.0.1", port := listeners[0].getsockname()[1])
        secured = self._placeholders.destinations
        env = self._model.variables(port) | self._placeholders.variables
        env |= variables.routing(self._config.agent.network, port, secured, self._env)
        arguments: Json = {"env": env}
        if ended := {*secured, *[_ANTHROPIC] * self._answers_for_anthropic}:
            authority = await self._proxy.authority(frozenset(destination.host for destination in ended))
            self._tls = authority.context
            bundle = self._config.dirs.home / ".cache/counsel" / f"trusted-{authority.fingerprint}.pem"
            files = [ssl.get_default_verify_paths().cafile, *map(self._env.get, AUTHORITY_VARIABLES)]
            files = list(dict.fromkeys(filter(None, files)))
            arguments["bundle"] = {"path": str(bundle), "files": files, "more": authority.certificate}
            env |= variables.trusting(bundle)
        self._proxy.open_ports.add(self)
        for listener in listeners:
            destination = self._forwarded.get(listener.getsockname()[:2])
            self._start(self._accept(listener, destination))
        return arguments

    async def close(self) -> None:
        self._proxy.open_ports.discard(self)
        tasks = list(self._tasks)
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
        for server in self._servers.values():
            for connection in server.connections:
                if connection.transport:
                    connection.transport.abort()

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        self._tasks.add(task := asyncio.create_task(work))
        task.add_done_callback(self._tasks.discard)

    async def _accept(self, listener: socket.socket, destination: Destination | None) -> None:
        while True:
            try:
                connection, _ = await asyncio.get_running_loop().sock_accept(listener)
            except OSError:  # such as for lack of descriptors
                await asyncio.sleep(_ACCEPT_AGAIN_AFTER)
                continue
            if self._proxy.has_room_for(connection):
                self._start(self._serve(connection, destination))
            else:
                with connection, suppress(OSError):
                    connection.send(_BUSY)
                    connection.recv(limits.HEADER_BYTES)
            await asyncio.sleep(0)

    async def _serve(self, connection: socket.socket, forwarded_to: Destination | None) -> None:
        is_handed_on = False
        try:
            if forwarded_to:
                is_handed_on = await self._join(connection, forwarded_to, answers=False)
            else:
                is_handed_on = await self._sort(connection)
        except OSError:
            pass  # the client has gone, or was too slow
        finally:
            if not is_handed_on:
                connection.close()

    async def _sort(self, connection: socket.socket) -> bool:
        """True if aiohttp has the connection now."""
        async with asyncio.timeout(limits.HEAD_SECONDS):
            if not b"CONNECT ".startswith(await heads.peek(connection, len(b"CONNECT "))):
                return await self._hand_on(connection)
            head = await heads.read_head(connection)
        if head is None:
            return await _refuse(connection, 431, f"A head may have {limits.HEADER_BYTES} bytes.")
        try:
            destination = heads.parse_connect(head)
        except ValueError:
            return await _refuse(connection, 400, "Expected: CONNECT HOST:PORT HTTP/1.1")
        return await self._join(connection, destination, answers=True)

    async def _join(self, connection: socket.socket, destination: Destination, *, answers: bool) -> bool:
        """With `answers`, the client has sent CONNECT. True if aiohttp has the connection now."""
        confirm = partial(asyncio.get_running_loop().sock_sendall, connection, heads.ESTABLISHED * answers)
        if destination in (self._own, *self._placeholders.destinations) or self._answers_for(destination):
            await confirm()
            return await self._hand_on(connection, None if destination == self._own else destination)
        if not self._is_way_out:
            return await _refuse(connection, 403, "This port leads only to the model.")
        outer_proxy = self._upstream.outer_proxy(URL(f"https://{destination}"))
        try:
            other = await self._gate.connect(destination, outer_proxy)
        except Blocked as refusal:
            return answers and await _refuse(connection, 403, str(refusal))
        except OSError as error:
            return answers and await _refuse(connection, 502, unreachable(destination, error))
        with other:
            await confirm()
            await tunnel(connection, other)
        return False

    def _answers_for(self, destination: Destination) -> bool:
        is_anthropic = self._answers_for_anthropic and destination == _ANTHROPIC
        return is_anthropic and not self._gate.policy().may_look_up(destination)

    async def _hand_on(self, connection: socket.socket, secured: Destination | None = None) -> bool:
        if secured not in self._servers:
            self._servers[secured] = _http_server(
                partial(self._with_secret, secured) if secured else self._plain
            )
        await asyncio.get_running_loop().connect_accepted_socket(
            self._servers[secured], connection, ssl=self._tls if secured else None
        )
        return True

    async def _plain(self, request: web.BaseRequest) -> web.StreamResponse:
        if request.raw_path.startswith("/"):
            return await self._model.handle(request)
        try:
            url = URL(request.raw_path, encoded=True)
            destination = Destination.parse(url.raw_authority.rpartition("@")[2], url.port)
        except ValueError:
            return web.Response(status=400, text="That is not an address.\n")
        if destination == self._own:
            return await self._model.handle(request)
        if not self._is_way_out or url.scheme not in ("http", "https"):
            return web.Response(status=403, text="This port does not lead there.\n")
        return await self._proxy.relay.pass_on(request, self._gate, self._upstream, url.scheme, destination)

    async def _with_secret(self, destination: Destination, request: web.BaseRequest) -> web.StreamResponse:
        if self._answers_for(destination):
            return web.Response(
                status=404, text="This host is not in `network.allow`. Use ANTHROPIC_BASE_URL.\n"
            )
        if request.method in ("TRACE", "TRACK", "CONNECT"):  # the first two would send the secret back
            return web.Response(status=405, text=f"Counsel's proxy does not pass on {request.method}.\n")
        job = self._sender_of(request) if destination in self._forwarded.values() else self
        fill = partial(job._placeholders.fill, destination)
        return await self._proxy.relay.pass_on(
            request, job._gate, job._upstream, "https", destination, fill, job._check
        )

    def _sender_of(self, request: web.BaseRequest) -> "JobPort":
        """The jobs of one shell unit share each forwarded port, so a request can arrive at another's."""
        jobs = (job for job in self._proxy.open_ports if job._config.audience == self._config.audience)
        return next((job for job in jobs if job._placeholders.are_in(request.headers)), self)


def _http_server(handler: Handler) -> web.Server:
    async def handle(request: web.BaseRequest) -> web.StreamResponse:
        if request.headers.get("Expect", "").lower() == "100-continue" and request.transport:
            request.transport.write(b"HTTP/1.1 100 Continue\r\n\r\n")
        return await handler(request)

    return web.Server(
        handle,
        handler_cancellation=True,
        auto_decompress=False,
        access_log=None,
        logger=_log,
        max_line_size=limits.HEADER_BYTES,
        max_field_size=limits.HEADER_BYTES,
        max_headers=limits.HEADERS,
    )


async def _refuse(connection: socket.socket, status: int, text: str) -> bool:
    loop = asyncio.get_running_loop()
    await loop.sock_sendall(connection, heads.refusal(status, text))
    connection.shutdown(socket.SHUT_WR)
    # Closing with bytes unread would reset the connection, and the client might never see why.
    async with asyncio.timeout(_LINGER_SECONDS):
        while await loop.sock_recv(connection, limits.HEADER_BYTES):
            await asyncio.sleep(0)
    return False
