"""Finds an agent's home channel, or plans a new one."""

from contextlib import suppress
from dataclasses import dataclass

from counsel.chat.discord.links import CHAT_PERMISSIONS
from counsel.config.values import parse_id
from counsel.core.errors import CounselError, Refused
from counsel.ctl.output import say
from counsel.ctl.setup.asking import Asker, wait_for
from counsel.ctl.setup.bot import MANAGE_CHANNELS, Bot
from counsel.ctl.setup.changes import Changes
from counsel.ctl.setup.joining import invite_link
from counsel.ctl.setup.options import AgentFlags

# Discord lists only the channels that a bot may view.
_IF_PRIVATE = "If the channel is private, add the bot to it first."


@dataclass(frozen=True)
class Home:
    name: str
    id: str | None = None  # None until it is created


@dataclass(frozen=True)
class HomeFinder:
    bot: Bot
    server: str
    asker: Asker
    flags: AgentFlags

    def choose(self, agent: str, taken: dict[str, str]) -> Home:
        """`taken` has the other agents, by their home channel."""
        channels, flags = self.bot.channels(self.server), self.flags
        home = _match(flags.channel or agent, channels)
        if flags.channel or flags.create_channel or not self.asker.is_interactive:
            is_new_wanted = flags.create_channel or (not flags.channel and self._can_create())
            if not (home.id or is_new_wanted):
                raise CounselError(
                    f"The server has no text channel #{home.name}. {_IF_PRIVATE} Or add --create-channel, "
                    f"or choose with --channel: {', '.join(channels.values()) or 'there are none'}"
                )
            return self._usable(home)
        while True:
            try:
                return self._usable(self._offer(home, channels, taken))
            except _Closed as error:
                say(error)

    def create(self, home: Home, changes: Changes) -> str:
        if home.id:
            return home.id
        body, reason = {"name": home.name, "type": 0}, "The home channel of a new Counsel agent"
        made = self.bot.request(
            "POST", "/guilds/{guild_id}/channels", guild_id=self.server, json=body, reason=reason
        )
        changes.on_undo(lambda: self.bot.request("DELETE", "/channels/{channel_id}", channel_id=made["id"]))
        say(
            f"Created #{home.name}. Without `manage_server`, {self.bot.name} no longer needs Manage Channels."
        )
        return str(made["id"])

    def _offer(self, own: Home, channels: dict[str, str], taken: dict[str, str]) -> Home:
        homes = {f"#{own.name}": own}
        for id_, name in channels.items():
            if id_ != own.id:
                homes[f"#{name} ({id_})" if f"#{name}" in homes else f"#{name}"] = Home(name, id_)
        remarks = {
            label: f"the home of {taken[home.id]}" if home.id in taken else "" if home.id else "a new channel"
            for label, home in homes.items()
        }
        question = "Home channel, where every line wakes it and is paid for"
        return homes[self.asker.choose(question, remarks, f"#{own.name}")]

    def _usable(self, home: Home) -> Home:
        if not (home.id or self._can_create()):
            link = invite_link(self.bot, CHAT_PERMISSIONS | MANAGE_CHANNELS, self.server)
            say(f"\nCreate #{home.name} in Discord, or let {self.bot.name} do it by opening:\n  {link}")
            say(_IF_PRIVATE)
            home = wait_for(f"#{home.name}", lambda: self._once_possible(home.name), self.flags.wait)
        if home.id:
            try:
                self.bot.request("POST", "/channels/{channel_id}/typing", channel_id=home.id)
            except Refused:
                raise _Closed(
                    f"{self.bot.name} may not write in #{home.name}. In the channel's permissions, "
                    "give it View Channel and Send Messages, or choose another channel."
                ) from None
        return home

    def _once_possible(self, name: str) -> Home | None:
        home = _match(name, self.bot.channels(self.server))
        return home if home.id or self._can_create() else None

    def _can_create(self) -> bool:
        return self.bot.holds(self.server, MANAGE_CHANNELS)


class _Closed(CounselError):
    """The bot may not write in the channel."""


def _match(wanted: str, channels: dict[str, str]) -> Home:
    """By id, mention, link or name."""
    with suppress(ValueError):
        if (id_ := parse_id(wanted)) not in channels:
            raise CounselError(f"The server has no text channel with the id {id_}. {_IF_PRIVATE}")
        return Home(channels[id_], id_)
    name = "-".join(wanted.lower().removeprefix("#").split())
    found = [id_ for id_, known in channels.items() if known.lower() == name]
    if len(found) > 1:
        raise CounselError(f"Several channels are called #{name}. Choose with --channel: {', '.join(found)}")
    return Home(name, found[0] if found else None)
