"""Keeps to Discord's rate limits, also where a bucket lasts for minutes or days.

discord.py finds each request's bucket and reads the headers. Its own waiting does not fit a caller with a
deadline: it refuses a bucket that resets late even while requests are left in it, and it holds back, or
throws away, the answer to the last request of a bucket.
"""

import asyncio
from typing import Any, Self

import aiohttp
from discord import RateLimited
from discord.http import HTTPClient, Ratelimit, Route

_LONGEST_WAIT = 30.0


class _Bucket(Ratelimit):
    """A rate limit that lets one request run at a time, and waits before it only if the limit is used up."""

    def __init__(self) -> None:
        super().__init__(_LONGEST_WAIT)
        self._turn = asyncio.Lock()

    async def __aenter__(self) -> Self:
        await self._turn.acquire()
        try:
            now = self._last_request = self._loop.time()
            if self.remaining <= 0 and self.expires and self.expires > now:
                if self.expires - now > _LONGEST_WAIT:
                    raise RateLimited(self.expires - now)
                await asyncio.sleep(self.expires - now)
        except BaseException:
            self._turn.release()
            raise
        return self

    async def __aexit__(self, _kind: object, error: object, _trace: object) -> None:
        if isinstance(error, RateLimited):  # asking again sooner would count towards a ban
            self.remaining, self.expires = 0, self._loop.time() + error.retry_after
        self._turn.release()


class PacedClient(HTTPClient):
    """Raises `RateLimited` where it would have to wait for long."""

    def __init__(self, trace: aiohttp.TraceConfig, proxy: str | None = None) -> None:
        super().__init__(
            asyncio.get_running_loop(), proxy=proxy, http_trace=trace, max_ratelimit_timeout=_LONGEST_WAIT
        )

    def get_ratelimit(self, key: str) -> Ratelimit:
        if key not in self._buckets:
            self._try_clear_expired_ratelimits()
            self._buckets[key] = _Bucket()
        return self._buckets[key]

    async def request(self, route: Route, **options: Any) -> Any:
        try:
            return await super().request(route, **options)
        except asyncio.CancelledError:
            # If this request was waiting out the global limit, no other would ever be let through.
            self._global_over.set()
            raise
