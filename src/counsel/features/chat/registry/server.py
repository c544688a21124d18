"""A look at the server's channels and roles. It keeps what it has fetched, so make one for each use."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

from counsel.chat.discord.adapter import Discord
from counsel.chat.discord.ids import is_snowflake
from counsel.core.errors import CounselError, Refused
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime

CHANNEL_TYPES = {"text": 0, "voice": 2, "category": 4, "announcement": 5, "stage": 13, "forum": 15}
THREAD_TYPES = (10, 11, 12)
CHANNEL = "/channels/{channel_id}"
ROLE = "/roles/{role_id}"
MEMBER = "/members/{user_id}"

_NEXT_STEPS = {  # by Discord's error code
    10003: "guild_snapshot lists the channels.",
    40067: "Give `tags`. guild_snapshot lists a forum's.",
    50013: "The bot needs the permission for this (such as Create Private Threads, or Manage Messages to "
    "delete others' messages), each one that it allows or denies, and a role above one that it changes. "
    "`counselctl doctor` prints an invite link that grants what it lacks.",
    50083: "To change an archived thread, give `archived: false` too.",
}


_gives_names = ContextVar("gives_names", default=True)


@contextmanager
def by_id_alone() -> Iterator[None]:
    """For what is compared later. Names come from the gateway, which may lag."""
    token = _gives_names.set(False)
    try:
        yield
    finally:
        _gives_names.reset(token)


class Server:
    def __init__(self, runtime: Runtime, reason: str | None = None) -> None:
        """`reason` goes in Discord's own audit log."""
        self.runtime = runtime
        self.id = runtime.config.team.server
        self._reason = reason
        self._lists: dict[str, dict[str, Json]] = {}
        self._channels: dict[str, Json] = {}

    async def request(self, method: str, path: str, json: Any = None, **parts: Any) -> Any:
        """A path is the server's own, unless it names a channel."""
        if not path.startswith(CHANNEL):
            path, parts = "/guilds/{guild_id}" + path, {"guild_id": self.id, **parts}
        reason = None if method == "GET" else self._reason
        try:
            return await Discord.of(self.runtime.chat).rest.request(
                method, path, json=json, reason=reason, **parts
            )
        except Refused as refusal:
            if refusal.code in _NEXT_STEPS:
                refusal.args = (f"{refusal}. {_NEXT_STEPS[refusal.code]}",)
            raise

    async def channels(self) -> dict[str, Json]:
        """By id, without threads."""
        return await self._list("/channels")

    async def roles(self) -> dict[str, Json]:
        return await self._list("/roles")

    async def channel(self, channel_id: str) -> Json:
        if channel_id not in self._channels:
            found = await self.request("GET", CHANNEL, channel_id=channel_id)
            if found.get("guild_id") != self.id:
                raise CounselError(f"Channel {channel_id} is not in this team's server.")
            self._channels[channel_id] = found
        return self._channels[channel_id]

    async def role(self, role_id: str) -> Json:
        if (found := (await self.roles()).get(role_id)) is None:
            raise CounselError(f"The server has no role {role_id}. guild_snapshot lists them.")
        return found

    async def member(self, user_id: str) -> Json | None:
        try:
            return dict(await self.request("GET", MEMBER, user_id=user_id))
        except Refused as refusal:
            if refusal.status != 404:
                raise
            return None

    async def target(self, parameter: str, params: Any) -> Json:
        """What a parameter such as `thread_id` names, if it is of that sort."""
        id_ = getattr(params, parameter)
        if parameter == "role_id":
            return await self.role(id_)
        if parameter == "message_id":
            await self.channel(params.channel_id)
            return dict(await Discord.of(self.runtime.chat).rest.on_message("GET", params.channel_id, id_))
        found, wanted = await self.channel(id_), parameter.removesuffix("_id")
        if wanted not in ("channel", sort_of(found)):
            raise CounselError(f"{label(found)} is not a {wanted}.")
        return found

    def name_of(self, id_: str) -> str:
        """For people, from what the gateway has said. `id_` may be a template."""
        if not is_snowflake(id_):
            return f"whichever `{id_}` names"
        if not _gives_names.get():
            return id_
        name, role = (
            Discord.of(self.runtime.chat).directory.channel_name(id_),
            Discord.of(self.runtime.chat).directory.role(id_),
        )
        return f"#{name} ({id_})" if name else f"{role[0]} ({id_})" if role else id_

    async def _list(self, path: str) -> dict[str, Json]:
        if path not in self._lists:
            self._lists[path] = {item["id"]: item for item in await self.request("GET", path)}
        return self._lists[path]


def sort_of(thing: Json) -> str:
    if "hoist" in thing:
        return "role"
    if thing["type"] in THREAD_TYPES:
        return "thread"
    return "category" if thing["type"] == CHANNEL_TYPES["category"] else "channel"


def label(thing: Json) -> str:
    sort = sort_of(thing)
    return f"{sort} {'#' * (sort == 'channel')}{thing['name']} ({thing['id']})"
