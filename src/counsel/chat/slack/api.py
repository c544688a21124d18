"""Slack's Web API through slack_sdk, with Counsel's errors, rate limits and masking."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from functools import cached_property
from typing import Any

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from counsel.config.proxies import proxy_for
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.errors import Refused, Unavailable
from counsel.core.redaction import Redactor
from counsel.core.types import Json

NETWORK_ERRORS = (OSError, aiohttp.ClientError, TimeoutError)
_REQUEST_SECONDS = 45
# For a rate limit, inside one call. Slack counts by the minute, and a catch-up that gives up starts anew.
_LONGEST_WAIT_TO_CHANGE, _LONGEST_WAIT_TO_READ = 30.0, 65.0
_PAGE = 200
_CHANGES = ("chat.", "reactions.", "views.", "files.complete")
_BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}
_PASSING = {"internal_error", "fatal_error", "service_unavailable", "request_timeout", "team_added_to_org"}
_GONE = {"message_not_found", "thread_not_found", "file_not_found", "file_deleted", "user_not_found"}
_ADVICE = {
    "channel_not_found": "the chat does not exist, or the bot is not in it",
    "not_in_channel": "the bot is not in that channel; invite it with /invite",
    "is_archived": "the channel is archived",
    "invalid_name": "it has no such emoji; give Slack's name for one, like :tada:",
}

# At its debug level, slack_sdk logs what people write.
_QUIET = logging.getLogger("slack_sdk")
_QUIET.setLevel(logging.WARNING)


class SlackRefused(Refused):
    def __init__(self, error: str, needed_scope: str = "") -> None:
        super().__init__(404 if error in _GONE else 400, 0, error)
        self.error = error
        advice = f"the app lacks the scope {needed_scope}" if needed_scope else _ADVICE.get(error)
        self.args = (f"Slack refused: {advice} ({error})" if advice else f"Slack refused: {error}",)


class BadToken(Unavailable):
    """Nothing can be sent until the operator sets a new token."""


@contextmanager
def reaching_slack() -> Iterator[None]:
    try:
        yield
    except NETWORK_ERRORS as error:
        raise Unavailable(f"Slack cannot be reached ({type(error).__name__}).") from None


class Api:
    def __init__(
        self,
        url: str,
        token: str,
        redactor: Redactor,
        before_change: Callable[[], Awaitable[None]] | None = None,
    ) -> None:
        """`before_change` is awaited ahead of every request that people could see the effect of."""
        self.url, self.token, self.redactor = url, token, redactor
        self._before_change = before_change
        self._paused_until: dict[tuple[str, str], float] = {}
        self._slack_minus_monotonic: float | None = None
        self.token_refused = asyncio.Event()
        self.granted_scopes: set[str] | None = None  # as the latest answer named them

    @cached_property
    def session(self) -> aiohttp.ClientSession:
        return aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(_REQUEST_SECONDS))

    @cached_property
    def _client(self) -> AsyncWebClient:
        # By default slack_sdk repeats a request whose connection broke, which would double a post.
        client = AsyncWebClient(self.token, self.url, session=self.session, retry_handlers=[], logger=_QUIET)
        client.proxy = proxy_for(self.url)  # its own choice ignores NO_PROXY
        return client

    async def close(self) -> None:
        await self.session.close()

    async def time(self) -> float:
        """Return Slack's time, to the second. Unlike the host's clock, it agrees with each `ts`."""
        if self._slack_minus_monotonic is None:
            await self.call("auth.test")
        offset = self._slack_minus_monotonic
        return clock.now() if offset is None else time.monotonic() + offset

    async def call(self, method: str, **arguments: Any) -> Json:
        """Arguments that are None are left out, and secrets are masked. Raises `Refused` or `Unavailable`."""
        form = {
            name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
            for name, value in self.redactor.mask_json(arguments).items()
            if value is not None
        }
        is_change = method.startswith(_CHANGES)
        if self._before_change and is_change:
            await self._before_change()
        # Posting is limited for each channel, and every other method for the whole workspace.
        limit = method, form["channel"] if method == "chat.postMessage" else ""
        give_up_at = time.monotonic() + (_LONGEST_WAIT_TO_CHANGE if is_change else _LONGEST_WAIT_TO_READ)
        while True:
            await self._wait_for(limit, give_up_at)
            response = await self._request(method, form)
            answer = response.data if isinstance(response.data, dict) else {}
            if response.status_code != 429 and answer.get("error") not in ("ratelimited", "rate_limited"):
                return self._checked(response.status_code, answer)
            self._paused_until[limit] = time.monotonic() + float(response.headers.get("Retry-After") or 1)

    async def pages(self, method: str, key: str, **arguments: Any) -> AsyncIterator[list[Json]]:
        """A page may be short or empty although more follow, so only the cursor tells of the end."""
        arguments = {"limit": _PAGE, **arguments}
        while True:
            answer = await self.call(method, **arguments)
            yield answer[key]
            if not (cursor := (answer.get("response_metadata") or {}).get("next_cursor")):
                return
            arguments["cursor"] = cursor

    async def all(self, method: str, key: str, **arguments: Any) -> list[Any]:
        return [item async for page in self.pages(method, key, **arguments) for item in page]

    async def respond(self, response_url: str, body: Json) -> None:
        """Answer a command or a click at the address that came with it."""
        if self._before_change:
            await self._before_change()
        body, proxy = self.redactor.mask_json(body), proxy_for(response_url)
        with reaching_slack():
            async with self.session.post(response_url, json=body, proxy=proxy) as response:
                if response.status == 429 or response.status >= 500:
                    raise Unavailable(f"Slack is not available (HTTP {response.status}).")
                if response.status != 200:
                    raise SlackRefused((await response.text())[:100])

    async def _wait_for(self, limit: tuple[str, str], give_up_at: float) -> None:
        while (wait := self._paused_until.get(limit, 0) - time.monotonic()) > 0:
            if self._paused_until[limit] > give_up_at:
                raise Unavailable(f"Slack's rate limit allows no more of this for {format_duration(wait)}.")
            await asyncio.sleep(wait)
        self._paused_until.pop(limit, None)

    async def _request(self, method: str, form: dict[str, str]) -> AsyncSlackResponse:
        if self.token_refused.is_set():
            raise BadToken("Slack refused the token.")
        try:
            with reaching_slack():
                response = await self._client.api_call(method, data=form)
        except SlackApiError as error:
            if not isinstance(error.response, AsyncSlackResponse):
                raise Unavailable("Slack's answer cannot be read.") from None
            response = error.response
        if scopes := response.headers.get("X-OAuth-Scopes"):
            self.granted_scopes = {scope.strip() for scope in scopes.split(",")}
        with suppress(ValueError):
            sent = parsedate_to_datetime(response.headers.get("Date", ""))
            self._slack_minus_monotonic = sent.timestamp() - time.monotonic()
        return response

    def _checked(self, status: int, answer: Json) -> Json:
        if answer.get("ok"):
            return answer
        error = answer.get("error")
        if error in _BAD_TOKEN:
            self.token_refused.set()
            raise BadToken("Slack refused the token.")
        if status >= 500 or not error or error in _PASSING:
            raise Unavailable(f"Slack is not available ({error or f'HTTP {status}'}).")
        raise SlackRefused(error, answer.get("needed", ""))
