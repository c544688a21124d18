"""Picks the platform's side of set-up. Each is imported on demand, since its client library is large."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from counsel.config.credentials import TOKENS_BY_PLATFORM
from counsel.config.load import Config
from counsel.config.paths import Paths, check_name
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.setup import secrets
from counsel.ctl.setup.agent import AgentSetup
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.colleagues import Colleagues
from counsel.ctl.setup.drafts import Draft
from counsel.ctl.setup.names import Names
from counsel.ctl.setup.options import AgentFlags, TeamFlags

_CHOICES = {"discord": "a bot for each agent", "slack": "an app for each agent"}


def add_agent(
    paths: Paths,
    name: str,
    asker: Asker,
    team: TeamFlags,
    flags: AgentFlags,
    colleagues: Colleagues | None = None,
) -> None:
    check_name(name)
    host.require_root(paths)
    team = replace(team, platform=_choose(Draft.of_team(paths), team, asker))
    _setup_for(team.platform)(paths, name, asker, team, flags, colleagues).run()


def new_tokens(config: Config, asker: Asker, file: str | None, new_bot: bool) -> tuple[str, dict[str, str]]:
    """Take and check an agent's tokens. Return the bot's id, and the tokens by the names of their secrets."""
    if config.team.platform == "slack":
        from counsel.ctl.setup.slack.agent import new_tokens as take
    else:
        from counsel.ctl.setup.discord_agent import new_tokens as take
    return take(config, asker, file, new_bot)


@contextmanager
def names_seen_by(config: Config) -> Iterator[Names]:
    secret = TOKENS_BY_PLATFORM[config.team.platform][0]
    if not (token := secrets.stored(config.paths, config.name, secret)):
        raise CounselError(f"{config.name} has no bot token with which to look up a name. Give the id.")
    if config.team.platform == "slack":
        from counsel.ctl.setup.slack.bot import connect as connect_to_slack

        with connect_to_slack(Draft.of_team(config.paths)) as app:
            app.log_in(token)
            yield Names(app, config.team.server)
    else:
        from counsel.ctl.setup.bot import connect

        with connect(Draft.of_team(config.paths)) as bot:
            bot.log_in(token)
            yield Names(bot, config.team.server)


def _setup_for(platform: str | None) -> type[AgentSetup]:
    if platform == "slack":
        from counsel.ctl.setup.slack.agent import SlackSetup

        return SlackSetup
    from counsel.ctl.setup.discord_agent import DiscordSetup

    return DiscordSetup


def _choose(team: Draft, flags: TeamFlags, asker: Asker) -> str:
    """It is asked only for a new team, and only if no flag gives it away."""
    if team.get("platform") or team.get("server"):
        if flags.platform not in (None, team.platform):
            raise CounselError(
                f"The team is on {team.platform.capitalize()}, and all its agents share one platform. "
                "For a team on another, use another host or COUNSEL_HOME."
            )
        return team.platform
    ids = [*filter(None, [flags.server]), *flags.owners]
    if flags.platform or ids:
        return flags.platform or ("discord" if ids[0].isdecimal() else "slack")
    if flags.gateway_url or team.get("discord"):
        return "discord"
    return asker.choose("Where does the team talk?", _CHOICES, "discord")
