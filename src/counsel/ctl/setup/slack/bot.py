"""What set-up and `doctor` ask of Slack, as an app that need not be running."""

import asyncio
import re
from collections.abc import Coroutine, Iterator
from contextlib import closing, contextmanager, suppress
from functools import cached_property
from typing import Any, TypeVar

from counsel.chat.slack import manifest
from counsel.chat.slack.api import Api, BadToken, SlackRefused
from counsel.chat.slack.socket_mode import APPS_PAGE
from counsel.config.schema import SlackEndpoints
from counsel.core.audiences import Member
from counsel.core.errors import ConfigError, Refused
from counsel.core.redaction import Redactor
from counsel.core.types import Json
from counsel.ctl.setup.drafts import Draft

T = TypeVar("T")

WHERE_BOT_TOKEN = "Copy the Bot User OAuth Token (xoxb-) from the app's page OAuth & Permissions."
WHERE_APP_TOKEN = f"Under Basic Information, make an App-Level Token (xapp-) with {manifest.APP_TOKEN_SCOPE}."
_APP_IN_TOKEN = re.compile(r"xapp-\d+-(A[A-Z0-9]+)-")


class SlackBot:
    """Its calls block."""

    how_to_copy_id = "choose Copy member ID in the person's profile"

    def __init__(self, api_url: str) -> None:
        self._api_url = api_url
        self._runner = asyncio.Runner()
        self.api = Api(api_url, "", Redactor())
        self.id = self.name = self.app_id = self.workspace = self.workspace_name = self.workspace_url = ""

    def log_in(self, token: str) -> None:
        self.run(self._switch_to(token))
        try:
            me = self.call("auth.test")
        except (BadToken, SlackRefused):
            raise ConfigError(f"Slack refused that bot token. {WHERE_BOT_TOKEN}") from None
        self.id, self.name, self.workspace = me["user_id"], me["user"], me["team_id"]
        self.workspace_name, self.workspace_url, self.app_id = me["team"], me["url"], ""
        with suppress(Refused):  # for a missing scope, which is reported in its turn
            self.app_id = self.call("bots.info", bot=me["bot_id"])["bot"]["app_id"]

    def check_app_token(self, token: str) -> None:
        """The address that Slack gives is not opened, since that would take events from a running agent."""
        api = Api(self._api_url, token, Redactor())
        try:
            self.run(api.call("apps.connections.open"))
        except BadToken:
            raise ConfigError(f"Slack refused that app-level token. {WHERE_APP_TOKEN}") from None
        except SlackRefused as refusal:
            raise ConfigError(f"{refusal}. Check that Socket Mode is on. {WHERE_APP_TOKEN}") from None
        finally:
            self.run(api.close())
        if self.app_id and (named := _APP_IN_TOKEN.match(token)) and named[1] != self.app_id:
            raise ConfigError(f"That app-level token is of another app than {self.name}. See {self.page()}")

    def close(self) -> None:
        self.run(self._switch_to(""))
        self._runner.close()

    def run(self, work: Coroutine[Any, Any, T]) -> T:
        return self._runner.run(work)

    def call(self, method: str, **arguments: Any) -> Json:
        return self.run(self.api.call(method, **arguments))

    def all(self, method: str, key: str, **arguments: Any) -> list[Any]:
        return self.run(self.api.all(method, key, **arguments))

    def page(self, name: str = "general") -> str:
        """The address of one of the app's pages of settings."""
        return f"{APPS_PAGE}/{self.app_id}/{name}" if self.app_id else APPS_PAGE

    def missing_scopes(self) -> list[str]:
        self.call("auth.test")
        granted = self.api.granted_scopes
        return [] if granted is None else [scope for scope in manifest.SCOPES if scope not in granted]

    def channels(self) -> list[Json]:
        """All public channels, and the private ones that the bot is in."""
        kinds = "public_channel,private_channel"
        return self.all("conversations.list", "channels", types=kinds, exclude_archived=True, limit=1000)

    def channel(self, channel_id: str) -> Json | None:
        with suppress(Refused):
            return dict(self.call("conversations.info", channel=channel_id)["channel"])
        return None

    def primary_owner(self) -> Member | None:
        return next((_member(user) for user in self._users if user.get("is_primary_owner")), None)

    def roles(self, _workspace: str) -> dict[str, str]:
        """The handles of the user groups, by id. A workspace on the free plan has none."""
        with suppress(Refused):
            return {group["id"]: group["handle"] for group in self.call("usergroups.list")["usergroups"]}
        return {}

    def search_members(self, _workspace: str, start: str) -> list[Member]:
        members = (_member(user) for user in self._users if not user.get("deleted"))
        return [one for one in members if any(name.casefold().startswith(start) for name in one.names)]

    def user(self, user_id: str) -> Member | None:
        with suppress(Refused):
            return _member(self.call("users.info", user=user_id)["user"])
        return None

    @cached_property
    def _users(self) -> list[Json]:
        return self.all("users.list", "members")

    async def _switch_to(self, token: str) -> None:
        await self.api.close()
        self.api = Api(self._api_url, token, Redactor())


def _member(user: Json) -> Member:
    profile = user.get("profile") or {}
    names = tuple(filter(None, (user["name"], profile.get("display_name"), profile.get("real_name"))))
    return Member(user["id"], frozenset(), bool(user.get("is_bot")), names)


@contextmanager
def connect(team: Draft) -> Iterator[SlackBot]:
    with closing(SlackBot(str(team.get("slack", "api_url") or SlackEndpoints().api_url))) as bot:
        yield bot
