"""The route to the model. It swaps the stand-in token for the real key, and books what each request uses."""

import asyncio
import hmac
import logging
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from urllib.parse import unquote

import aiohttp
from aiohttp import web
from multidict import CIMultiDict
from yarl import URL

from counsel.core.limits import MIB
from counsel.core.log import log
from counsel.core.spend import Charge, Demand, Meter, RequestRefused
from counsel.proxy import bedrock, limits, server_tools
from counsel.proxy.account import ANTHROPIC, Account
from counsel.proxy.upstream import Upstream, passed_on
from counsel.proxy.usage import UsageReader, read_request

_BILLED = re.compile("POST /v1/messages")
_FREE = re.compile(r"POST /v1/messages/count_tokens|GET /v1/models(/\w[\w.-]*)?")
# How long to wait for the usage of a request whose client has gone: of a stream, and of a whole answer.
_FIRST_EVENT_SECONDS, _WHOLE_ANSWER_SECONDS = 10, 600


@dataclass
class Traffic:
    """What the routes of one agent share. A request can outlive the job that made it."""

    client: aiohttp.ClientSession
    tasks: dict[asyncio.Task[web.StreamResponse], int] = field(default_factory=dict)  # with each body's size
    _waiting_bytes: int = 0

    @property
    def held_bytes(self) -> int:
        return self._waiting_bytes + sum(self.tasks.values())

    @contextmanager
    def waiting(self, size: int) -> Iterator[None]:
        """For a request that is being read or admitted."""
        self._waiting_bytes += size
        try:
            yield
        finally:
            self._waiting_bytes -= size


class ModelRoute:
    """It serves one job. With no `meter`, only what is free passes."""

    def __init__(
        self,
        account: Account,
        upstream: Upstream,
        traffic: Traffic,
        meter: Meter | None,
        denied_tools: frozenset[str] = frozenset(),
    ) -> None:
        self._denied_tools = denied_tools
        self._account = account
        self._upstream = upstream
        self._traffic = traffic
        self._meter = meter
        self._token = f"counsel-stand-in-{secrets.token_hex(20)}"
        # A sign-in has no header of ours, so its token is part of the address.
        self._prefix = f"/{self._token}" if account.is_sign_in else ""

    def variables(self, port: int) -> dict[str, str]:
        """Those that send Claude Code here."""
        account = self._account
        if account.cloud_variables:
            return dict(zip(account.cloud_variables, (self._token, f"http://127.0.0.1:{port}"), strict=True))
        if account.is_direct:
            return {}
        env = dict.fromkeys(account.withheld & {"ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"}, self._token)
        env["ANTHROPIC_BASE_URL"] = f"http://127.0.0.1:{port}{self._prefix}"
        if account.url == ANTHROPIC:
            # Otherwise it takes us for a gateway, and gives up tool search and the large context window.
            env["_CLAUDE_CODE_ASSUME_FIRST_PARTY_BASE_URL"] = "1"
        return env

    async def handle(self, request: web.BaseRequest) -> web.StreamResponse:
        if not self._has_token(request):
            return _error(401, "authentication_error", "This is not the token of this agent's session.")
        path = request.rel_url.raw_path.removeprefix(self._prefix)
        route = f"{request.method} {path}"
        is_bedrock = self._account.cloud == "Bedrock"
        billed = (bedrock.BILLED if is_bedrock else _BILLED).fullmatch(route)
        if not (billed or (bedrock.FREE if is_bedrock else _FREE).fullmatch(route)):
            return _error(404, "not_found_error", "Counsel passes on only /v1/messages and /v1/models.")
        size = request.content_length or (limits.MODEL_REQUEST_BYTES if request.body_exists else 0)
        if size > limits.MODEL_REQUEST_BYTES:
            return _too_large()
        if self._traffic.held_bytes + size > limits.MODEL_BYTES_AT_ONCE:
            return _error(503, "api_error", "Too many large requests run at once. Try again.")
        query = request.rel_url.raw_query_string
        base = bedrock.url_for(self._account.url, path) if is_bedrock else self._account.url
        url = URL(str(URL(base)).rstrip("/") + path + (query and f"?{query}"), encoded=True)
        with self._traffic.waiting(size):
            if (body := await _read(request)) is None:
                return _too_large()
            exchange = _Exchange(request, url, self._headers(request), body)
            if billed:
                if self._denied_tools and (reason := server_tools.refusal(body, self._denied_tools)):
                    return _error(400, "invalid_request_error", reason)
                try:
                    await exchange.admit(self._meter, billed.groupdict())
                except RequestRefused as refusal:
                    return _error(402, "billing_error", str(refusal))
        return await exchange.run(self._traffic, self._upstream)

    def _has_token(self, request: web.BaseRequest) -> bool:
        account, headers = self._account, request.headers
        if account.is_sign_in:
            given = [request.rel_url.raw_path[1:].partition("/")[0]]
        else:
            given = [headers.get("x-api-key", ""), headers.get("authorization", "").removeprefix("Bearer ")]
        accepted = [self._token]
        if account.key and "ANTHROPIC_API_KEY" not in account.withheld:
            accepted.append(account.key)
        return not account.is_direct and any(
            hmac.compare_digest(text.encode(errors="replace"), token.encode())
            for text in given
            for token in accepted
        )

    def _headers(self, request: web.BaseRequest) -> CIMultiDict[str]:
        own = () if self._account.is_sign_in else ("x-api-key", "authorization")
        headers = passed_on(request.headers, "content-length", *own)
        headers.update(self._account.headers)
        headers["Accept-Encoding"] = "identity"  # the usage has to be read on the way
        return headers


class _Exchange:
    """One request and its response. If the client leaves, it stays for long enough to learn the usage."""

    def __init__(self, request: web.BaseRequest, url: URL, headers: CIMultiDict[str], body: bytes) -> None:
        self._request = request
        self._url = url
        self._headers = headers
        self._body = body
        self._reader = UsageReader()
        self._bill: tuple[Demand, Charge] | None = None
        self._patience = 0
        self._is_owed = True  # until it is known that the model has not worked on it
        self._is_abandoned = False

    async def admit(self, meter: Meter | None, in_path: dict[str, str]) -> None:
        if meter is None:
            raise RequestRefused("Only the agent's own sessions may use the model. Try: counselctl ask")
        encoding = self._headers.get("content-encoding", "")
        by_subagent = "x-claude-code-agent-id" in self._headers
        demand, is_stream = read_request(self._body, encoding, by_subagent=by_subagent)
        if "model" in in_path:
            demand, is_stream = (
                replace(demand, model=unquote(in_path["model"])[:200]),
                bool(in_path["stream"]),
            )
        self._patience = _FIRST_EVENT_SECONDS if is_stream else _WHOLE_ANSWER_SECONDS
        self._bill = demand, await meter.admit(demand)

    async def run(self, traffic: Traffic, upstream: Upstream) -> web.StreamResponse:
        task = asyncio.create_task(self._pass_on(traffic.client, upstream))
        traffic.tasks[task] = len(self._body)
        task.add_done_callback(traffic.tasks.pop)
        try:
            return await asyncio.shield(task)
        except asyncio.CancelledError:
            self._is_abandoned = True
            asyncio.get_running_loop().call_later(0 if self._reader.usage else self._patience, task.cancel)
            raise

    async def _pass_on(self, client: aiohttp.ClientSession, upstream: Upstream) -> web.StreamResponse:
        response = web.StreamResponse()
        try:
            async with client.request(
                self._request.method,
                self._url,
                headers=self._headers,
                data=self._body or None,
                auto_decompress=True,
                **upstream.options(self._url),
            ) as answer:
                self._body = b""
                await self._stream(answer, response)
        except (aiohttp.ClientError, OSError, ValueError) as error:
            self._is_owed &= bool(self._reader.usage)
            log("proxy", f"The model's API failed: {type(error).__name__}: {error}", logging.WARNING)
            if self._request.transport:  # Claude Code then sees what it would see without a proxy
                self._request.transport.close()
        finally:
            self._settle()
        return response

    async def _stream(self, answer: aiohttp.ClientResponse, response: web.StreamResponse) -> None:
        reader = self._reader
        reader.has_frames = answer.content_type == bedrock.STREAM_TYPE
        reader.is_stream = reader.has_frames or answer.content_type == "text/event-stream"
        self._is_owed = answer.status == 200
        response.set_status(answer.status, answer.reason)
        response.headers.extend(passed_on(answer.headers, "content-length", "content-encoding"))
        with suppress(ConnectionError):
            await response.prepare(self._request)
        async for piece in answer.content.iter_any():
            has_news = self._is_owed and reader.feed(piece)
            if not self._is_abandoned:
                with suppress(ConnectionError):
                    await response.write(piece)
            if has_news and self._bill:
                self._bill[1].book(reader.model, reader.usage)
            if self._is_abandoned and reader.usage:
                return

    def _settle(self) -> None:
        if self._bill is None:
            return
        demand, charge = self._bill
        try:
            if self._is_owed:
                usage = self._reader.finish(demand)
                charge.book(self._reader.model, usage)
        finally:
            charge.close()


async def _read(request: web.BaseRequest) -> bytes | None:
    """None if the body is too large."""
    pieces, size = [], 0
    async for piece in request.content.iter_any():
        pieces.append(piece)
        if (size := size + len(piece)) > limits.MODEL_REQUEST_BYTES:
            return None
    return b"".join(pieces)


def _too_large() -> web.Response:
    return _error(413, "request_too_large", f"A request may have {limits.MODEL_REQUEST_BYTES // MIB} MiB.")


def _error(status: int, kind: str, message: str) -> web.Response:
    """In the API's own format."""
    body = {"type": "error", "error": {"type": kind, "message": message}}
    return web.json_response(body, status=status, headers={"x-should-retry": str(status == 503).lower()})
