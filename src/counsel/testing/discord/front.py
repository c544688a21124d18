"""The HTTP side: tokens, rate limits, attachments, and the faults that a test asks for."""

import json
import time
from collections import deque
from dataclasses import dataclass
from email.utils import formatdate
from fnmatch import fnmatch
from typing import Any
from urllib.parse import unquote

from aiohttp import BodyPartReader, web
from simcord.backend.errors import BackendError

from counsel.core.limits import MIB
from counsel.testing.discord.routes import Call, Routes
from counsel.testing.discord.world import Bot, World
from counsel.testing.serving import cut_connection

_LARGEST_REQUEST = 25 * MIB


@dataclass
class Fault:
    method: str
    path: str
    status: int | None  # None: the call is carried out, and its answer is lost
    times: float
    code: int = 0
    bot: str | None = None
    retry_after: float = 0.3  # of a 429
    is_global: bool = False


class Front:
    def __init__(self, world: World) -> None:
        self._world = world
        self._routes = Routes(world)
        self._windows: dict[tuple[str, str], tuple[float, int]] = {}
        self.interaction_bots: dict[str, Bot] = {}  # by token
        self.calls: deque[Call] = deque(maxlen=20_000)
        self.faults: list[Fault] = []
        self.is_down = False
        self.rate_window = 5.0  # Discord takes five posts in each channel within this time
        # Other POSTs, by the end of their path: how many, within how many seconds.
        self.limits = {"roles": (250, 48 * 3600.0), "threads": (1000, 300.0)}

    async def api(self, request: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(request)
        path, reason = "/" + request.match_info["path"], request.headers.get("X-Audit-Log-Reason")
        body, files = await _read(request)
        with self._world.lock:
            bot = self._world.bot_with(request.headers.get("Authorization", "").removeprefix("Bot "))
            bot = next((self.interaction_bots[p] for p in path.split("/") if p in self.interaction_bots), bot)
            query = dict(request.query)
            call = Call(
                bot.name if bot else "", request.method, path, body, query, files, reason and unquote(reason)
            )
            fault = self._fault_for(call)
            if sum(len(data) for _, data in files) > _LARGEST_REQUEST:
                fault = Fault(call.method, path, 413, 1, 40005)
            response = self._answer(bot, call, fault)
            call.status = response.status
            self.calls.append(call)
        return cut_connection(request) if fault and fault.status is None else response

    async def cdn(self, request: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(request)
        with self._world.lock:
            data = self._world.blob(request.match_info["channel"], request.match_info["id"])
        is_fresh = int(request.query.get("ex", "0"), 16) > self._world.clock.elapsed
        return web.Response(body=data) if data is not None and is_fresh else web.Response(status=404)

    def _fault_for(self, call: Call) -> Fault | None:
        for fault in self.faults:
            is_meant = fault.method in ("*", call.method) and fault.bot in (None, call.bot)
            if fault.times > 0 and is_meant and fnmatch(call.path, fault.path):
                fault.times -= 1
                return fault
        return None

    def _answer(self, bot: Bot | None, call: Call, fault: Fault | None) -> web.Response:
        if bot is None:
            return self._json({"message": "401: Unauthorized", "code": 0}, 401)
        if fault and fault.status == 429:
            return self._too_many(fault.retry_after, is_global=fault.is_global)
        if fault and fault.status:
            return self._json({"message": "Injected fault", "code": fault.code}, fault.status)
        headers, bucket = {}, call.path.rpartition("/")[2]
        most, window = (self.limits | {"messages": (5, self.rate_window)}).get(bucket, (0, 0))
        if call.method == "POST" and window:
            left, resets_in = self._count_post(call, most, window)
            if left < 0:
                return self._too_many(resets_in)
            limits = {"Limit": most, "Remaining": left, "Reset-After": f"{resets_in:.3f}"}
            headers = {f"X-RateLimit-{k}": str(v) for k, v in {**limits, "Bucket": bucket}.items()}
        try:
            return self._json(self._world.outward(self._routes.answer(bot, call)), 200, headers)
        except BackendError as error:
            return self._json(error.to_json(), error.status, headers)

    def _count_post(self, call: Call, most: int, window: float) -> tuple[int, float]:
        now, key = time.monotonic(), (call.bot, call.path)
        ends, used = self._windows.get(key, (now, 0))
        if ends <= now:
            ends, used = now + window, 0
        self._windows[key] = ends, used + 1
        return most - used - 1, ends - now

    def _too_many(self, seconds: float, *, is_global: bool = False) -> web.Response:
        body = {"message": "You are being rate limited.", "retry_after": seconds, "global": is_global}
        return self._json(body, 429, {"Via": "1.1 google"})  # without it, discord.py sees a Cloudflare ban

    def _json(self, value: Any, status: int, headers: dict[str, str] | None = None) -> web.Response:
        headers = {**(headers or {}), "Date": formatdate(self._world.clock.elapsed, usegmt=True)}
        if value is None:
            return web.Response(status=204, headers=headers)
        body = json.dumps(value).encode()
        return web.Response(body=body, status=status, headers=headers, content_type="application/json")


async def _read(request: web.Request) -> tuple[Any, list[tuple[str, bytes]]]:
    if not request.content_type.startswith("multipart/"):
        return json.loads(await request.read() or "null"), []
    body, files = None, []
    async for part in await request.multipart():
        assert isinstance(part, BodyPartReader)
        if part.name == "payload_json":
            body = json.loads(await part.read())
        else:
            files.append((part.filename or "file", bytes(await part.read())))
    return body, files
