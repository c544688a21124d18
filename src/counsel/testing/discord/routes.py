"""Answers one REST call: by simcord, except where Discord is known to differ from it."""

import re
from dataclasses import dataclass, field
from io import BytesIO
from types import SimpleNamespace
from typing import Any

import simcord.http.routes  # noqa: F401 (importing registers them)
from simcord.backend.access import channel_accessible
from simcord.backend.errors import BackendError, invalid_form_body, missing_access
from simcord.http import router

from counsel.core.limits import MESSAGE_UNITS, UPLOAD_BYTES, UPLOAD_FILES
from counsel.core.splitting import units
from counsel.core.types import Json
from counsel.testing.discord.world import Bot, World

NONCE_LIFETIME = 120.0
_MESSAGES = re.compile(r"/channels/(\d+)/messages")
_FORUM = 15
_MEMBERS_FLAG, _MESSAGE_CONTENT_FLAG = 1 << 15, 1 << 19


@dataclass
class Call:
    """One REST request."""

    bot: str
    method: str
    path: str
    body: Any = None
    query: Json = field(default_factory=dict)
    files: list[tuple[str, bytes]] = field(default_factory=list, repr=False)
    reason: str | None = None
    status: int = 0


class Routes:
    def __init__(self, world: World) -> None:
        self._world = world
        self._nonces: dict[tuple[str, str], tuple[float, Json]] = {}

    def answer(self, bot: Bot, call: Call) -> Any:
        """Raises BackendError."""
        world = self._world
        world.become(bot)
        self._check(bot, call)
        match call.method, call.path:
            case "GET", "/gateway/bot":
                limit = {"total": 1000, "remaining": bot.identifies_left, "reset_after": 43_200_000}
                url = world.base_url.replace("http", "ws", 1)
                return {"url": url, "shards": 1, "session_start_limit": {**limit, "max_concurrency": 1}}
            case "GET", "/oauth2/applications/@me" | "/applications/@me":
                return self._application(bot)
            case "PATCH", "/applications/@me":
                return self._set_intents(bot, int(call.body["flags"]))
            case "GET", path if path == f"/guilds/{world.guild.id}/members/search":
                return self._search_members(bot, call.query)
            case "GET", "/users/@me/guilds" if not world.has_joined(bot):
                return []
            case "GET", path if path == f"/guilds/{world.guild.id}/channels":
                return [channel for channel in self._dispatch(call) if world.may_view(bot, channel["id"])]
            case "GET", path if _MESSAGES.fullmatch(path):
                return self._history(call)
            case "POST", path if found := _MESSAGES.fullmatch(path):
                return self._post(bot, call, int(found[1]))
        return self._dispatch(call)

    def _check(self, bot: Bot, call: Call) -> None:
        _, kind, *rest = call.path.split("/")
        if kind in ("channels", "guilds") and not (rest and rest[0].isdigit()):
            raise invalid_form_body("not a snowflake")
        if kind == "guilds" and not self._world.has_joined(bot):
            raise missing_access()
        if kind == "channels":
            channel = self._world.backend.get_channel(int(rest[0]))
            if channel.guild_id is None and self._world.dm_bot(channel.id) is not bot:
                raise missing_access()
        body = call.body if isinstance(call.body, dict) else {}
        message = body.get("data") or body
        if units(message.get("content") or "") > MESSAGE_UNITS or len(str(body.get("nonce", ""))) > 25:
            raise invalid_form_body("content or nonce is too long")
        if len(call.files) > UPLOAD_FILES or any(len(data) > UPLOAD_BYTES for _, data in call.files):
            raise BackendError(413, 40005, "Request entity too large")

    def _application(self, bot: Bot) -> Json:
        found = self._dispatch(Call(bot.name, "GET", "/oauth2/applications/@me"))
        flags = _MESSAGE_CONTENT_FLAG * bot.message_content_intent | _MEMBERS_FLAG * bot.members_intent
        return {
            **found,
            "flags": flags,
            "owner": self._dispatch(Call(bot.name, "GET", f"/users/{bot.owner_id}")),
        }

    def _set_intents(self, bot: Bot, flags: int) -> Json:
        """The flags replace the earlier ones, so an intent that is left out is turned off."""
        if not bot.may_set_intents:
            raise invalid_form_body("this application must apply for privileged intents")
        bot.message_content_intent = bool(flags & _MESSAGE_CONTENT_FLAG)
        bot.members_intent = bool(flags & _MEMBERS_FLAG)
        return self._application(bot)

    def _search_members(self, bot: Bot, query: Json) -> list[Json]:
        guild, start = self._world.guild, str(query["query"]).casefold()
        paths = (f"/guilds/{guild.id}/members/{id_}" for id_ in guild.members)
        members = (self._dispatch(Call(bot.name, "GET", path)) for path in paths)
        found = [
            member
            for member in members
            for names in [(member["user"]["username"], member.get("nick") or "")]
            if any(name.casefold().startswith(start) for name in names)
        ]
        return found[: int(query.get("limit", 1))]

    def _history(self, call: Call) -> list[Json]:
        """With `after`, Discord gives the oldest that follow it, newest first. History has no server id."""
        limit, query = int(call.query.get("limit", 50)), dict(call.query)
        if not 1 <= limit <= 100:
            raise invalid_form_body("limit must be between 1 and 100")
        if "after" in query:
            stored = self._world.backend.messages[int(call.path.split("/")[2])].values()
            later = sorted(m.id for m in stored if m.id > int(query["after"]) and not m.is_ephemeral)
            if len(later) > limit:
                query["before"] = later[limit]
        page = self._dispatch(Call(call.bot, "GET", call.path, query=query))
        return [{key: value for key, value in message.items() if key != "guild_id"} for message in page]

    def _post(self, bot: Bot, call: Call, channel_id: int) -> Json:
        backend, body, now = self._world.backend, call.body or {}, self._world.clock.elapsed
        key = bot.id, str(body.get("nonce"))
        if body.get("enforce_nonce") and key in self._nonces and now - self._nonces[key][0] < NONCE_LIFETIME:
            return self._nonces[key][1]
        channel = backend.get_channel(channel_id)
        if channel.type == _FORUM:
            raise BackendError(400, 50008, "Cannot send messages in a non-text channel")
        if channel.is_thread and channel.thread_metadata.locked:
            raise BackendError(403, 160005, "Thread is locked")
        can_quote = channel_accessible(backend, channel_id, int(bot.id), history=True)
        if body.get("message_reference") and self._world.may_view(bot, str(channel_id)) and not can_quote:
            raise BackendError(403, 160002, "Cannot reply without permission to read message history")
        if call.files:
            backend.require_permissions(channel.guild_id, int(bot.id), channel_id, "attach_files")
        if channel.is_thread and channel.thread_metadata.archived:
            backend.edit_channel(channel_id, {}, thread_metadata={"archived": False})
        message: Json = self._dispatch(call)
        if "nonce" in body:
            self._nonces[key] = now, (message := {**message, "nonce": body["nonce"]})
        return message

    def _dispatch(self, call: Call) -> Any:
        files = [SimpleNamespace(filename=n, fp=BytesIO(data), description=None) for n, data in call.files]
        return router.dispatch(
            self._world.backend,
            call.method,
            call.path,
            json=call.body,
            params=call.query,
            files=files,
            reason=call.reason,
        )
