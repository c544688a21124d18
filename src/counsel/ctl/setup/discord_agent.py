"""Discord's steps of `add-agent` and `set-token`."""

from collections.abc import Iterator
from contextlib import contextmanager

from counsel.chat.discord import links
from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.config.values import parse_id
from counsel.core.errors import ConfigError
from counsel.ctl.output import say
from counsel.ctl.setup import joining, secrets
from counsel.ctl.setup.agent import AgentSetup, agree_to_new_bot
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.bot import MANAGE_CHANNELS, Bot, connect
from counsel.ctl.setup.changes import Changes
from counsel.ctl.setup.drafts import Draft, ids_of_others
from counsel.ctl.setup.home_channel import Home, HomeFinder
from counsel.ctl.setup.names import Names
from counsel.ctl.setup.options import WAIT_SECONDS, server_id


class DiscordSetup(AgentSetup):
    _bot: Bot
    _finder: HomeFinder
    _home: Home | None = None  # None keeps the one that it has

    @contextmanager
    def _connected(self) -> Iterator[None]:
        with connect(self._team) as self._bot:
            yield

    def _log_in(self) -> dict[str, str]:
        bot, paths, name, file = self._bot, self._paths, self._name, self._flags.token_file
        if not file and (token := secrets.stored(paths, name, DISCORD_TOKEN)):
            try:
                joining.log_in(bot, paths, name, token)
            except ConfigError as error:
                say(f"The token that is stored for {name} does not work. {error}")
                token = None
        if file or not token:
            if self._asker.is_interactive and not file:
                say(joining.PORTAL_STEPS.format(name=name))
            secrets.take(self._asker, file, "Bot token", lambda text: joining.log_in(bot, paths, name, text))
        self._note_bot(bot.id, bot.name)
        joining.require_intent(bot, self._asker, self._flags.wait)
        return {DISCORD_TOKEN: bot.token}

    def _join(self) -> Names:
        server = self._join_server()
        self._finder = HomeFinder(self._bot, server, self._asker, self._flags)
        known = not self._flags.channel and self._agent.get("home_channel")
        if not known or (self._is_new and parse_id(known) not in self._bot.channels(server)):
            self._home = self._finder.choose(
                self._name, ids_of_others(self._paths, self._name, "home_channel")
            )
        return Names(self._bot, server)

    def _move_in(self, changes: Changes) -> None:
        if self._home:
            self._agent.set(("home_channel",), self._finder.create(self._home, changes))

    def _post(self, config: Config, text: str) -> None:
        body = {"content": text, "allowed_mentions": {"users": list(config.team.owners)}}
        self._bot.request(
            "POST", "/channels/{channel_id}/messages", channel_id=config.agent.home_channel, json=body
        )

    def _link(self, config: Config) -> str:
        return f"https://discord.com/channels/{config.team.server}/{config.agent.home_channel}"

    def _join_server(self) -> str:
        bot, team = self._bot, self._team
        pings = self._setting("pings")
        permissions = links.permissions_for(
            manages=_is_on(self._setting("manage_server")),
            pings=isinstance(pings, dict) and bool(pings.get("roles") or _is_on(pings.get("everyone"))),
        )
        permissions |= MANAGE_CHANNELS * (self._flags.create_channel and self._is_new)
        known = team.get("server") and server_id(team.get("server"))
        # The default home is a new channel, so the first link lets the bot create one.
        extra = MANAGE_CHANNELS * (not (self._flags.channel or self._agent.get("home_channel")))
        server = joining.join_server(bot, self._asker, known, permissions, self._flags.wait, for_set_up=extra)
        if not known:
            team.set(("server",), server)
        if not team.get("owners"):
            team.set(("owners",), [joining.choose_owner(bot, self._asker)])
        return server


def new_tokens(config: Config, asker: Asker, file: str | None, new_bot: bool) -> tuple[str, dict[str, str]]:
    """Return the bot's id, and its token by the name of its secret."""
    paths, name = config.paths, config.name
    with connect(Draft.of_team(paths)) as bot:
        secrets.take(asker, file, "Bot token", lambda text: joining.log_in(bot, paths, name, text))
        if bot.id != config.agent.bot_id:
            agree_to_new_bot(asker, bot.name, new_bot)
            joining.require_intent(bot, asker, WAIT_SECONDS)
            pings = bool(config.agent.pings.everyone or config.agent.pings.roles)
            needed = links.permissions_for(manages=config.agent.manage_server, pings=pings)
            joining.join_server(bot, asker, config.team.server, needed, WAIT_SECONDS)
        return bot.id, {DISCORD_TOKEN: bot.token}


def _is_on(value: object) -> bool:
    return str(value).lower() in ("true", "yes", "on")
