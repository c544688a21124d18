"""Slack's steps of `add-agent` and `set-token`."""

from collections.abc import Iterator
from contextlib import contextmanager

from counsel.chat.slack import links
from counsel.config.load import Config
from counsel.config.values import parse_id
from counsel.core.errors import CounselError
from counsel.ctl.output import say
from counsel.ctl.setup.agent import AgentSetup, agree_to_new_bot
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.changes import Changes
from counsel.ctl.setup.drafts import Draft, as_list, ids_of_others
from counsel.ctl.setup.names import Names
from counsel.ctl.setup.options import WAIT_SECONDS, server_id
from counsel.ctl.setup.slack.bot import SlackBot, connect
from counsel.ctl.setup.slack.home_channel import Home, HomeFinder
from counsel.ctl.setup.slack.tokens import Tokens, steps


class SlackSetup(AgentSetup):
    _bot: SlackBot
    _home: Home | None = None  # None keeps the one that it has

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with connect(self._team) as self._bot:
            yield

    def _log_in(self) -> dict[str, str]:
        tokens, file = Tokens(self._bot, self._paths, self._name, self._asker), self._flags.token_file
        if file or not tokens.take_stored():
            if self._asker.is_interactive and not file:
                say(steps(self._name))
            tokens.take_new(file)
        self._note_bot(self._bot.id, self._bot.name)
        if known := self._team.get("server") or self._team_flags.server:
            _require_workspace(self._bot, server_id(known))
        tokens.require_scopes(self._flags.wait)
        return tokens.checked

    def _join(self) -> Names:
        bot, team = self._bot, self._team
        say(f"{bot.name} is in the workspace {bot.workspace_name}.")
        if not team.get("server"):
            team.set(("server",), bot.workspace)
        names = Names(bot, bot.workspace)
        if not team.get("owners"):
            team.set(("owners",), [self._choose_owner(names)])
        known = not self._flags.channel and self._agent.get("home_channel")
        if not known or (self._is_new and not (bot.channel(parse_id(known)) or {}).get("is_member")):
            self._home = self._finder.choose(self._name, self._of_teammates("home_channel"))
        return names

    def _move_in(self, changes: Changes) -> None:
        if self._home:
            home_id = self._finder.move_in(self._home, map(parse_id, as_list(self._team.get("owners"))))
            self._agent.set(("home_channel",), home_id)
            self._finder.meet_teammates(home_id, *map(self._of_teammates, ("bot_id", "home_channel")))

    def _post(self, config: Config, text: str) -> None:
        """The text has a persona's words, so only its mentions of the owners keep their meaning."""
        escaped = text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
        for owner in config.team.owners:
            escaped = escaped.replace(f"&lt;@{owner}&gt;", f"<@{owner}>")
        self._bot.call(
            "chat.postMessage", channel=config.agent.home_channel, text=escaped, unfurl_links=False
        )

    def _link(self, config: Config) -> str:
        return links.link(self._bot.workspace_url, config.agent.home_channel)

    @property
    def _finder(self) -> HomeFinder:
        return HomeFinder(self._bot, self._asker, self._flags)

    def _of_teammates(self, key: str) -> dict[str, str]:
        return ids_of_others(self._paths, self._name, key)

    def _choose_owner(self, names: Names) -> str:
        """Slack does not say who installed an app, so the proposal is the workspace's primary owner."""

        def find(answer: str) -> str:
            try:
                found = names.find(answer, "users").id
            except CounselError as error:
                raise ValueError(str(error).removesuffix(".")) from None
            if not (person := self._bot.user(found)) or person.is_bot:
                raise ValueError("that is not a person of this workspace")
            return found

        primary = self._bot.primary_owner()
        if primary and self._asker.confirm(
            f"Make {primary.names[0]} the team's owner, who commands every agent?"
        ):
            say(f"The owner is {primary.names[0]}, who owns the workspace.")
            return primary.id
        if not self._asker.is_interactive:
            raise CounselError("Slack names no owner of this workspace. Give the team's with --owner ID.")
        return self._asker.text("The owner's name or member id", find)


def new_tokens(config: Config, asker: Asker, file: str | None, new_bot: bool) -> tuple[str, dict[str, str]]:
    """Return the bot's id, and its tokens by the names of their secrets."""
    with connect(Draft.of_team(config.paths)) as bot:
        tokens = Tokens(bot, config.paths, config.name, asker)
        tokens.take_new(file)
        _require_workspace(bot, config.team.server)
        if bot.id != config.agent.bot_id:
            agree_to_new_bot(asker, bot.name, new_bot)
            tokens.require_scopes(WAIT_SECONDS)
            say(f"Write `/invite @{bot.name}` in its home channel, and in those of its teammates.")
        return bot.id, tokens.checked


def _require_workspace(bot: SlackBot, workspace: str) -> None:
    if bot.workspace != workspace:
        raise CounselError(
            f"{bot.name} is installed in {bot.workspace_name} ({bot.workspace}), and the team is in "
            f"{workspace}. Create the app in the team's workspace."
        )
