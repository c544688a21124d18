"""Carries traffic that the gate has admitted: the bytes of a tunnel, and single HTTP requests."""

import asyncio
import socket
from collections.abc import Callable

import aiohttp
from aiohttp import web
from aiohttp.abc import AbstractResolver, ResolveResult
from multidict import CIMultiDict
from yarl import URL

from counsel.core.hosts import Address, Destination
from counsel.proxy.gate import Blocked, Gate, family_of
from counsel.proxy.outgoing import Check, Outgoing
from counsel.proxy.upstream import Upstream, new_client, passed_on

_PIECE = 256 * 1024
_HALF_CLOSED_SECONDS = 600
_MOST_REMEMBERED = 1000


async def tunnel(one: socket.socket, other: socket.socket) -> None:
    """Runs until both directions have ended."""
    for connection in (one, other):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    copies = [asyncio.create_task(_copy(*ends)) for ends in ((one, other), (other, one))]
    try:
        ended, going_on = await asyncio.wait(copies, return_when=asyncio.FIRST_COMPLETED)
        if going_on and ended.pop().result():
            await asyncio.wait(going_on, timeout=_HALF_CLOSED_SECONDS)
    finally:
        for copy in copies:
            copy.cancel()
        await asyncio.wait(copies)  # they must let go of the sockets before those are closed


async def _copy(source: socket.socket, target: socket.socket) -> bool:
    """False if the source broke, so that nothing can be sent to it either."""
    loop = asyncio.get_running_loop()
    while True:
        try:
            piece = await loop.sock_recv(source, _PIECE)
        except OSError:
            return False
        try:
            if not piece:
                target.shutdown(socket.SHUT_WR)
                return True
            await loop.sock_sendall(target, piece)
        except OSError:
            return True  # what the target has sent before it closed is still to be passed on
        await asyncio.sleep(0)  # neither call yields while data flows, and the launcher has other work


class _JudgedAddresses(AbstractResolver):
    """Answers with what the gate has admitted, since a second look-up could give another address."""

    def __init__(self) -> None:
        self._known: dict[Destination, list[Address]] = {}

    def remember(self, destination: Destination, addresses: list[Address]) -> None:
        self._known.pop(destination, None)
        self._known[destination] = addresses
        if len(self._known) > _MOST_REMEMBERED:
            del self._known[next(iter(self._known))]

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_INET
    ) -> list[ResolveResult]:
        if not (addresses := self._known.get(Destination(host, port))):
            raise OSError(f"{host} has not been judged")
        flags = socket.AI_NUMERICHOST
        return [
            ResolveResult(hostname=host, host=str(at), port=port, family=family_of(at), proto=0, flags=flags)
            for at in addresses
        ]

    async def close(self) -> None:
        self._known.clear()


class Relay:
    """Passes HTTP requests on, and streams the bodies both ways."""

    def __init__(self) -> None:
        self._addresses = _JudgedAddresses()
        self._direct = new_client(resolver=self._addresses, use_dns_cache=False)
        self._proxied = new_client()

    async def close(self) -> None:
        await self._direct.close()
        await self._proxied.close()

    async def pass_on(
        self,
        request: web.BaseRequest,
        gate: Gate,
        upstream: Upstream,
        scheme: str,
        destination: Destination,
        rewrite: Callable[[CIMultiDict[str]], None] = lambda _headers: None,
        check: Check | None = None,
    ) -> web.StreamResponse:
        """Only `destination` decides where it goes, whatever the request's own Host or address says."""
        path = request.raw_path if request.raw_path.startswith("/") else request.rel_url.raw_path_qs
        url = URL(f"{scheme}://{destination}/{path.removeprefix('/')}", encoded=True)
        headers, response = passed_on(request.headers), web.StreamResponse()
        try:
            options = upstream.options(url)
            addresses = await gate.admit(destination, has_outer_proxy=options["proxy"] is not None)
            self._addresses.remember(destination, addresses)
            outgoing = Outgoing(destination, request.method, url, headers, request.content)
            if check and (refusal := await check(outgoing)):
                await outgoing.discard()  # a client that is still sending would not read the answer
                return web.Response(status=refusal.status, body=refusal.body, content_type=refusal.kind)
            rewrite(headers)
            client = self._proxied if options["proxy"] else self._direct
            body = outgoing.onward() if request.body_exists else None
            async with client.request(request.method, url, headers=headers, data=body, **options) as answer:
                response.set_status(answer.status, answer.reason)
                response.headers.extend(passed_on(answer.headers))
                await response.prepare(request)
                async for piece in answer.content.iter_any():
                    await response.write(piece)
        except Blocked as blocked:
            return web.Response(status=403, text=f"{blocked}\n")
        except (aiohttp.ClientError, OSError, ValueError) as error:
            if not response.prepared:
                return web.Response(status=502, text=f"{unreachable(destination, error)}\n")
            if request.transport:  # so that half a body does not pass for a whole one
                request.transport.abort()
        return response


def unreachable(destination: Destination, error: Exception) -> str:
    """For the shell to read. An error's own text is left out, since it can quote a header."""
    if isinstance(error, aiohttp.ClientConnectorCertificateError):
        reason = "its certificate is not trusted"
    elif isinstance(error, TimeoutError):
        reason = "it does not answer"
    elif type(error) is OSError and error.errno is None:  # one of the gate's own
        reason = str(error)
    else:
        reason = getattr(error, "strerror", None) or type(error).__name__
    return f"Counsel's proxy could not reach {destination}: {reason}."
