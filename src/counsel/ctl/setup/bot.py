"""What set-up asks of Discord, as a bot that is not running yet."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import reduce
from operator import or_
from typing import Any

from counsel.chat.discord.rest import BadToken, Rest
from counsel.config.schema import Endpoints
from counsel.core.audiences import Member
from counsel.core.errors import ConfigError, Refused
from counsel.core.types import Json
from counsel.ctl.setup.drafts import Draft

MANAGE_CHANNELS = 1 << 4
_ADMINISTRATOR = 1 << 3
_MESSAGE_CONTENT = 1 << 18 | 1 << 19  # as granted to verified applications, and to all others
# The intents that an application may turn on by itself: presences, members and message content.
_LIMITED_INTENTS, _LIMITED_MESSAGE_CONTENT = 1 << 13 | 1 << 15 | 1 << 19, 1 << 19
_TEXT_CHANNELS = (0, 5)


class Bot:
    """Its calls block."""

    how_to_copy_id = "turn on Developer Mode, right-click the name and choose Copy ID"

    def __init__(self, api_url: str) -> None:
        self._api_url = api_url
        self._runner = asyncio.Runner()
        self._rest: Rest | None = None
        self.token = self.id = self.name = self.application_id = ""

    def log_in(self, token: str) -> None:
        self._log_out()
        self._rest = Rest(self._api_url, token)
        try:
            self.application_id = self.application()["id"]
        except BadToken:
            raise ConfigError(
                "Discord refused that token. On the application's Bot page, choose Reset Token "
                "and copy the new one."
            ) from None
        self.token, self.id, self.name = token, self._rest.user["id"], self._rest.user["username"]

    def close(self) -> None:
        self._log_out()
        self._runner.close()

    def request(self, method: str, path: str, **options: Any) -> Any:
        assert self._rest
        return self._runner.run(self._rest.request(method, path, **options))

    def download(self, url: str, limit: int) -> bytes:
        assert self._rest
        return self._runner.run(self._rest.download(url, limit))

    def application(self) -> Json:
        return dict(self.request("GET", "/oauth2/applications/@me"))

    def can_read_messages(self) -> bool:
        return bool(self.application().get("flags", 0) & _MESSAGE_CONTENT)

    def turn_on_message_content(self) -> bool:
        """Return False if Discord refuses, as it does for a large application, which must apply for it."""
        flags = self.application().get("flags", 0) & _LIMITED_INTENTS | _LIMITED_MESSAGE_CONTENT
        with suppress(Refused):
            self.request("PATCH", "/applications/@me", json={"flags": flags})
        return self.can_read_messages()

    def owner(self) -> tuple[str, str]:
        """The id and name of the person who owns the application, or its developer team."""
        application = self.application()
        user = application["owner"]
        if team := application.get("team"):
            user = self.request("GET", "/users/{user_id}", user_id=team["owner_user_id"])
        return user["id"], user["username"]

    def servers(self) -> dict[str, str]:
        """Their names, by id."""
        return {server["id"]: server["name"] for server in self.request("GET", "/users/@me/guilds")}

    def channels(self, server: str) -> dict[str, str]:
        """The names of the text channels, by id, from the top."""
        found = self.request("GET", "/guilds/{guild_id}/channels", guild_id=server)
        ordered = sorted(found, key=lambda channel: channel.get("position", 0))
        return {channel["id"]: channel["name"] for channel in ordered if channel["type"] in _TEXT_CHANNELS}

    def roles(self, server: str) -> dict[str, str]:
        """The names of the roles that people can be given, by id."""
        roles = self.request("GET", "/guilds/{guild_id}/roles", guild_id=server)
        given = (role for role in roles if role["id"] != server and "bot_id" not in (role.get("tags") or {}))
        return {role["id"]: role["name"] for role in given}

    def search_members(self, server: str, start: str) -> list[Member]:
        """The members with a name that starts so. Unlike the list of all members, this needs no intent."""
        query = {"query": start, "limit": 1000}
        found = self.request("GET", "/guilds/{guild_id}/members/search", guild_id=server, query=query)
        return [_member(member["user"], member.get("nick")) for member in found]

    def user(self, user_id: str) -> Member | None:
        """Somebody who need not be in the server."""
        with suppress(Refused):
            return _member(self.request("GET", "/users/{user_id}", user_id=user_id))
        return None

    def holds(self, server: str, permissions: int) -> bool:
        """By its roles. A channel can override them."""
        path = "/guilds/{guild_id}/members/{user_id}"
        own = {server, *self.request("GET", path, guild_id=server, user_id=self.id)["roles"]}
        roles = self.request("GET", "/guilds/{guild_id}/roles", guild_id=server)
        held = reduce(or_, (int(role["permissions"]) for role in roles if role["id"] in own), 0)
        return bool(held & _ADMINISTRATOR) or held & permissions == permissions

    def _log_out(self) -> None:
        if self._rest:
            self._runner.run(self._rest.close())


def _member(user: Json, nickname: str | None = None) -> Member:
    names = tuple(filter(None, (user["username"], user.get("global_name"), nickname)))
    return Member(user["id"], frozenset(), bool(user.get("bot")), names)


@contextmanager
def connect(team: Draft) -> Iterator[Bot]:
    bot = Bot(str(team.get("discord", "api_url") or Endpoints().api_url))
    try:
        yield bot
    finally:
        bot.close()
