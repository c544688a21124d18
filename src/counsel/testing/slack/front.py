"""The HTTP side: tokens, rate limits, files, `response_url`, and the faults that a test asks for."""

import json
import math
import time
from collections import deque
from dataclasses import dataclass, field
from email.utils import formatdate
from fnmatch import fnmatch

from aiohttp import web

from counsel.core.types import Json
from counsel.testing.serving import cut_connection
from counsel.testing.slack.interactions import Interactions
from counsel.testing.slack.methods import SCOPES, Arguments, Methods
from counsel.testing.slack.world import ApiError, App, World

_STRUCTURED = ("blocks", "attachments", "metadata", "files", "view")  # in a form, these hold JSON
# Calls in a minute, by Slack's tiers. Other methods get 100.
_EACH_MINUTE = {
    **dict.fromkeys(["conversations.list", "users.list", "usergroups.list", "conversations.create"], 20),
    **dict.fromkeys(["conversations.history", "conversations.replies", "conversations.info"], 50),
    **dict.fromkeys(["chat.update", "chat.delete", "reactions.add", "users.conversations"], 50),
}
# A fault may name a call as it does on Discord, so that one test serves both platforms.
_ON_DISCORD = {
    "chat.postMessage": ("POST", "/channels/{}/messages"),
    "chat.update": ("PATCH", "/channels/{}/messages/ID"),
    "chat.delete": ("DELETE", "/channels/{}/messages/ID"),
    "conversations.history": ("GET", "/channels/{}/messages"),
    "conversations.replies": ("GET", "/channels/{}/messages"),
    "conversations.info": ("GET", "/channels/{}"),
    "reactions.add": ("PUT", "/channels/{}/messages/ID/reactions/EMOJI/@me"),
    "reactions.remove": ("DELETE", "/channels/{}/messages/ID/reactions/EMOJI/@me"),
}


@dataclass
class Call:
    """One request to the Web API. Its `path` is the method's name, and its `body` has all the arguments."""

    bot: str
    method: str
    path: str
    body: Json = field(default_factory=dict)
    status: int = 200
    error: str = ""

    @property
    def names(self) -> list[tuple[str, str]]:
        verb, path = _ON_DISCORD.get(self.path, (self.method, self.path))
        return [(self.method, self.path), (verb, path.format(self.body.get("channel")))]


@dataclass
class Fault:
    method: str
    path: str
    status: int | None  # None: the call is carried out, and its answer is lost
    times: float
    error: str = ""
    bot: str | None = None
    retry_after: int = 1  # of a 429

    def strikes(self, call: Call) -> bool:
        is_named = any(self.method in ("*", verb) and fnmatch(path, self.path) for verb, path in call.names)
        return self.times > 0 and is_named and self.bot in (None, call.bot)


class Front:
    def __init__(self, world: World, methods: Methods, interactions: Interactions) -> None:
        self._world, self._methods, self._interactions = world, methods, interactions
        self._windows: dict[tuple[str, str, str], tuple[float, int]] = {}
        self.calls: deque[Call] = deque(maxlen=20_000)
        self.faults: list[Fault] = []
        self.is_down = False
        # Five posts fit in a channel within this time. The limits for a minute shrink with it.
        self.rate_window = 5.0

    async def api(self, request: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(request)
        given = await request.json() if request.content_type == "application/json" else await request.post()
        arguments = Arguments({**request.query, **{k: v for k, v in given.items() if v is not None}})
        token = _bearer(request) or arguments.get("token", "")
        arguments.pop("token", None)
        with self._world.lock:
            app = next((a for a in self._world.apps.values() if token in (a.token, a.app_token)), None)
            call = Call(app.name if app else "", request.method, request.match_info["method"], arguments)
            self.calls.append(call)
            if fault := next((fault for fault in self.faults if fault.strikes(call)), None):
                fault.times -= 1
            response = self._answer(app, token, call, arguments, fault)
            call.status = response.status
        response.headers["Date"] = formatdate(self._world.clock.elapsed, usegmt=True)
        if app and token == app.token:
            response.headers["X-OAuth-Scopes"] = ",".join(sorted(app.scopes))
        return cut_connection(request) if fault and fault.status is None else response

    async def respond(self, request: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(request)
        body = await request.json()
        with self._world.lock:
            try:
                self._interactions.respond(request.match_info["key"], body)
            except ApiError as error:
                return web.json_response(error.body, status=404 if str(error).endswith("_url") else 400)
        return web.json_response({"ok": True})

    async def upload(self, request: web.Request) -> web.Response:
        if self.is_down:
            return cut_connection(request)
        if request.content_type.startswith("multipart/"):
            parts = (await request.post()).values()
            data = next(part.file.read() for part in parts if isinstance(part, web.FileField))
        else:
            data = await request.read()
        with self._world.lock:
            file = self._world.files.get(request.match_info["id"])
            if not file or file.is_complete:
                return web.Response(status=404)
            file.data = data
        return web.Response(text=f"OK - {len(data)}")

    async def download(self, request: web.Request) -> web.Response:
        """Without a token that may read the file, the answer is a page for signing in, with status 200."""
        if self.is_down:
            return cut_connection(request)
        with self._world.lock:
            if not (file := self._world.files.get(request.match_info["id"])):
                return web.Response(status=404)
            apps = (a for a in self._world.apps.values() if a.token == _bearer(request) and not a.is_revoked)
            if not any("files:read" in app.scopes and self._methods.may_read(app, file) for app in apps):
                raise web.HTTPFound("/signin")
            return web.Response(body=file.data, content_type=file.more["mimetype"])

    async def sign_in(self, _: web.Request) -> web.Response:
        return web.Response(text="<!DOCTYPE html><title>Sign in</title>", content_type="text/html")

    def _answer(
        self, app: App | None, token: str, call: Call, arguments: Arguments, fault: Fault | None
    ) -> web.Response:
        wait = fault.retry_after if fault and fault.status == 429 else self._wait_for(call)
        if wait:
            call.error, headers = "ratelimited", {"Retry-After": str(wait)}
            return web.json_response({"ok": False, "error": call.error}, status=429, headers=headers)
        if fault and fault.status not in (None, 200):
            return web.Response(
                status=fault.status or 500, text="<html>Error</html>", content_type="text/html"
            )
        try:
            if fault and fault.status:
                raise ApiError(fault.error or "internal_error")
            if call.path not in SCOPES:
                raise ApiError("unknown_method")
            if not app:
                raise ApiError("invalid_auth" if token else "not_authed")
            if app.is_revoked:
                raise ApiError("token_revoked" if token == app.token else "invalid_auth")
            if (token == app.app_token) != (call.path == "apps.connections.open"):
                raise ApiError("not_allowed_token_type")
            _decode(arguments)
            return web.json_response(self._methods.answer(app, call.path, arguments))
        except ApiError as error:
            call.error = str(error)
            return web.json_response(error.body)

    def _wait_for(self, call: Call) -> int:
        """Count the call, and return the whole seconds until it would be within its limit."""
        is_post = call.path == "chat.postMessage"
        most = 5 if is_post else _EACH_MINUTE.get(call.path, 100)
        now, key = time.monotonic(), (call.bot, call.path, str(call.body.get("channel")) if is_post else "")
        ends, used = self._windows.get(key, (now, 0))
        if ends <= now:
            ends, used = now + self.rate_window * (1 if is_post else 12), 0
        self._windows[key] = ends, used + 1
        return math.ceil(ends - now) if used >= most else 0


def _bearer(request: web.Request) -> str:
    return request.headers.get("Authorization", "").removeprefix("Bearer ")


def _decode(arguments: Arguments) -> None:
    for key in _STRUCTURED:
        if isinstance(arguments.get(key), str):
            try:
                arguments[key] = json.loads(arguments[key])
            except ValueError:
                raise ApiError("invalid_arguments", response_metadata={"messages": [key]}) from None
