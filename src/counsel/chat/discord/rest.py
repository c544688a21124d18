"""Discord's REST API, as plain JSON. discord.py retries some 5xx answers."""

import asyncio
import io
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from email.utils import parsedate_to_datetime
from json import dumps
from typing import Any

import aiohttp
import discord
from discord.http import Route
from tenacity import retry, retry_if_exception, stop_after_delay, wait_exponential

from counsel.chat.discord.buckets import PacedClient
from counsel.chat.discord.ids import is_snowflake
from counsel.config.proxies import proxy_for
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.errors import CounselError, Refused, Unavailable
from counsel.core.limits import MIB
from counsel.core.pacing import Window
from counsel.core.redaction import Redactor
from counsel.core.types import Json, Upload

_PAGE = 100
_NO_FIRST_MESSAGE_YET = 40058
_REQUEST_SECONDS = 45
_UPLOAD_SECONDS = 300
# Discord bans a host at 10,000 answers of 401, 403 or 429 in ten minutes, and agents share a host.
_REFUSALS_PER_TEN_MINUTES = 300
_NOT_IN_A_HEADER = re.compile(r"[\x00-\x1f\x7f]")  # where a file's name goes
NETWORK_ERRORS = (OSError, aiohttp.ClientError, TimeoutError)


class BadToken(Unavailable):
    """Nothing can be sent until the operator sets a new token."""


def _is_too_early(error: BaseException) -> bool:
    """Discord announces a forum post before its first message, and takes no other until that is there."""
    return isinstance(error, Refused) and error.code == _NO_FIRST_MESSAGE_YET


class Rest:
    def __init__(
        self,
        api_url: str,
        token: str,
        redactor: Redactor | None = None,
        before_change: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`before_change` is awaited ahead of every request that people could see the effect of."""
        self._before_change = before_change
        Route.BASE = api_url.rstrip("/")
        self._token = token
        self._redactor = redactor or Redactor()
        self._http: PacedClient | None = None
        self._downloads: aiohttp.ClientSession | None = None
        self._refusals = Window(_REFUSALS_PER_TEN_MINUTES, 600)
        self._discord_minus_monotonic: float | None = None
        self._login = asyncio.Lock()
        self.user: Json = {}
        self.token_refused = asyncio.Event()

    async def time(self) -> float:
        """Discord's time, to the second. Unlike the host's clock, it agrees with message ids."""
        if self._http is None:
            await self.request("GET", "/users/@me")
        offset = self._discord_minus_monotonic
        return clock.now() if offset is None else time.monotonic() + offset

    @retry(
        retry=retry_if_exception(_is_too_early),
        wait=wait_exponential(0.25, max=4),
        stop=stop_after_delay(60),
        reraise=True,
    )
    async def request(
        self,
        method: str,
        path: str,
        *,
        json: Any = None,
        query: Json | None = None,
        files: Sequence[Upload] = (),
        reason: str | None = None,
        **parts: str,
    ) -> Any:
        """`path` is a template such as `/channels/{channel_id}`, filled from `parts`.

        Name the parts `channel_id`, `guild_id`, `webhook_id` and `webhook_token` where they apply:
        rate limits go by them. Secrets are masked. Raises `Refused` or `Unavailable`.
        """
        for name, value in parts.items():
            if not value.strip(".") or (name.endswith("_id") and not is_snowflake(value)):
                raise CounselError(f"{value[:40]!r} is not a valid {name}. Ids are strings of digits.")
        if self.token_refused.is_set():
            raise BadToken("Discord refused the bot token.")
        if self._refusals.is_full(time.monotonic()):
            raise Unavailable("Discord has refused too many requests. They pause for a few minutes.")
        if self._before_change and method != "GET":
            await self._before_change()
        options = self._options(self._redactor.mask_json(json), files)
        reason = reason and self._redactor.mask(reason)[:400]
        try:
            async with asyncio.timeout(_UPLOAD_SECONDS if files else _REQUEST_SECONDS):
                http = await self._client()
                return await http.request(
                    Route(method, path, **parts), params=query, reason=reason, **options
                )
        except (discord.HTTPException, discord.LoginFailure) as error:
            if isinstance(error, discord.LoginFailure) or (error.status == 401 and "{webhook" not in path):
                self.token_refused.set()
                raise BadToken("Discord refused the bot token.") from None
            if error.status == 429 or error.status >= 500:
                raise Unavailable(f"Discord is not available (HTTP {error.status}).") from None
            raise Refused(error.status, error.code, error.text) from None
        except discord.RateLimited as limit:
            wait = format_duration(limit.retry_after)
            raise Unavailable(f"Discord's rate limit allows no more of this for {wait}.") from None
        except NETWORK_ERRORS as error:
            raise Unavailable(f"Discord cannot be reached ({type(error).__name__}).") from None

    async def history(self, chat_id: str, after: int) -> AsyncIterator[Json]:
        """Messages newer than the id `after`, oldest first."""
        while True:
            page = await self.messages(chat_id, after=after, limit=_PAGE)
            for payload in page:
                yield payload
            if len(page) < _PAGE:
                return
            after = int(page[-1]["id"])

    async def messages(self, chat_id: str, **query: int | str) -> list[Json]:
        """One page, oldest first."""
        page = await self.request("GET", "/channels/{channel_id}/messages", channel_id=chat_id, query=query)
        return sorted(page, key=lambda payload: int(payload["id"]))

    async def on_message(self, method: str, chat_id: str, message_id: str, json: Json | None = None) -> Any:
        """GET, PATCH or DELETE one message."""
        path = "/channels/{channel_id}/messages/{message_id}"
        return await self.request(method, path, channel_id=chat_id, message_id=message_id, json=json)

    async def react(self, chat_id: str, message_id: str, emoji: str, *, remove: bool = False) -> None:
        await self.request(
            "DELETE" if remove else "PUT",
            "/channels/{channel_id}/messages/{message_id}/reactions/{emoji}/@me",
            channel_id=chat_id,
            message_id=message_id,
            emoji=emoji.strip().strip("<>").removeprefix("a:").removeprefix(":"),
        )

    async def typing(self, chat_id: str) -> None:
        await self.request("POST", "/channels/{channel_id}/typing", channel_id=chat_id)

    async def open_dm(self, user_id: str) -> Json:
        channel: Json = await self.request("POST", "/users/@me/channels", json={"recipient_id": user_id})
        return channel

    async def download(self, url: str, limit: int) -> bytes:
        """An attachment. The bot token is not sent along."""
        self._downloads = self._downloads or aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(120, 10))
        data = bytearray()
        try:
            async with self._downloads.get(url, proxy=proxy_for(url)) as response:
                if response.status >= 500:
                    raise Unavailable(f"Discord is not available (HTTP {response.status}).")
                if response.status != 200:
                    raise Refused(response.status, 0, "the file is gone")
                async for piece in response.content.iter_any():
                    data += piece
                    if len(data) > limit:
                        raise CounselError(f"The file is larger than the limit of {limit / MIB:g} MiB.")
        except NETWORK_ERRORS as error:
            raise Unavailable(f"Discord cannot be reached ({type(error).__name__}).") from None
        return bytes(data)

    async def close(self) -> None:
        for client in (self._http, self._downloads):
            if client:
                await client.close()

    async def _client(self) -> PacedClient:
        async with self._login:
            if self._http is None:
                trace = aiohttp.TraceConfig()
                trace.on_request_end.append(self._observe)
                http = PacedClient(trace, proxy_for(Route.BASE))
                try:
                    self.user = dict(await http.static_login(self._token))
                except BaseException:
                    await http.close()
                    raise
                self._http = http
        return self._http

    async def _observe(
        self, _session: object, _context: object, ended: aiohttp.TraceRequestEndParams
    ) -> None:
        if ended.response.status in (401, 403, 429):
            self._refusals.add(time.monotonic())
        with suppress(ValueError):
            sent = parsedate_to_datetime(ended.response.headers.get("Date", ""))
            self._discord_minus_monotonic = sent.timestamp() - time.monotonic()

    def _options(self, body: Any, uploads: Sequence[Upload]) -> Json:
        if not uploads:
            return {} if body is None else {"json": body}
        files = [
            discord.File(
                io.BytesIO(self._redactor.mask_bytes(upload.data)),
                _NOT_IN_A_HEADER.sub("_", self._redactor.mask(upload.name)),
            )
            for upload in uploads
        ]
        listed = [{"id": index, "filename": file.filename} for index, file in enumerate(files)]
        form: list[Json] = [{"name": "payload_json", "value": dumps({"attachments": listed, **(body or {})})}]
        form += [
            {"name": f"files[{index}]", "value": file.fp, "filename": file.filename}
            for index, file in enumerate(files)
        ]
        return {"files": files, "form": form}
