"""Finds an agent's home channel, or plans a new one, and puts the right bots and people into it."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass

from counsel.chat.slack.api import SlackRefused
from counsel.config.values import parse_id
from counsel.core.errors import CounselError, Refused
from counsel.core.types import Json
from counsel.ctl.output import say
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.options import AgentFlags
from counsel.ctl.setup.slack.bot import SlackBot

_NAME = re.compile(r"[\w-]{1,80}")


@dataclass(frozen=True)
class Home:
    name: str
    channel: Json | None = None  # None until it is created


@dataclass(frozen=True)
class HomeFinder:
    bot: SlackBot
    asker: Asker
    flags: AgentFlags

    def choose(self, agent: str, taken: Mapping[str, str]) -> Home:
        """`taken` has the other agents, by their home channel. A workspace has too many channels to list."""
        flags = self.flags
        if flags.channel or flags.create_channel or not self.asker.is_interactive:
            home = self._match(flags.channel or agent)
            if not (home.channel or flags.create_channel or not flags.channel):
                raise CounselError(f"{self._not_found('#' + home.name)} Or add --create-channel.")
            return home

        def read(answer: str) -> Home:
            try:
                home = self._match(answer)
            except CounselError as error:
                raise ValueError(str(error).removesuffix(".")) from None
            if not home.channel and not self.asker.confirm(f"Create the public channel #{home.name}?"):
                raise ValueError(self._not_found(f"#{home.name}").removesuffix("."))
            other = home.channel and taken.get(home.channel["id"])
            if other and not self.asker.confirm(
                f"It is the home of {other}. Should both answer there?", False
            ):
                raise ValueError("name another channel")
            return home

        return self.asker.text("Home channel, where every line wakes it and is paid for", read, f"#{agent}")

    def move_in(self, home: Home, owners: Iterable[str]) -> str:
        """Return the channel's id. An app cannot delete a channel, so a new one outlasts a failed set-up."""
        if home.channel:
            if not home.channel.get("is_member"):
                self.bot.call("conversations.join", channel=home.channel["id"])
            return str(home.channel["id"])
        try:
            channel_id = str(self.bot.call("conversations.create", name=home.name)["channel"]["id"])
        except SlackRefused as refusal:
            why = "a private or archived channel has that name" if refusal.error == "name_taken" else refusal
            raise CounselError(
                f"{self.bot.name} cannot create #{home.name}: {why}. Make a channel in Slack, write "
                f"`/invite @{self.bot.name}` in it, and name it with --channel."
            ) from None
        say(f"Created #{home.name}.")
        for owner in owners:
            with suppress(Refused):
                self.bot.call("conversations.invite", channel=channel_id, users=owner)
        return channel_id

    def meet_teammates(self, home_id: str, bots: Mapping[str, str], homes: Mapping[str, str]) -> None:
        """A hand-off needs each agent in the other's home. Both maps give a teammate's name by an id."""
        members = self.bot.all("conversations.members", "members", channel=home_id)
        for bot_id, name in bots.items():
            try:
                if bot_id not in members:
                    self.bot.call("conversations.invite", channel=home_id, users=bot_id)
            except Refused:
                say(f"For hand-offs, write `/invite @{name}` in the home channel of {self.bot.name}.")
        for channel_id, name in homes.items():
            try:
                if not (self.bot.channel(channel_id) or {}).get("is_member"):
                    self.bot.call("conversations.join", channel=channel_id)
            except Refused:
                say(f"For hand-offs, write `/invite @{self.bot.name}` in the home channel of {name}.")

    def _match(self, wanted: str) -> Home:
        """By id, mention, link or name."""
        with suppress(ValueError):
            channel = self.bot.channel(id_ := parse_id(wanted))
            if not channel or channel.get("is_im") or channel.get("is_mpim") or channel.get("is_archived"):
                raise CounselError(self._not_found(f"with the id {id_}"))
            return Home(channel["name"], channel)
        name = "-".join(wanted.lower().strip().removeprefix("#").split())
        if not _NAME.fullmatch(name):
            raise CounselError("A channel's name has up to 80 letters, digits, hyphens and underscores.")
        return Home(name, next((channel for channel in self.bot.channels() if channel["name"] == name), None))

    def _not_found(self, which: str) -> str:
        return (
            f"The workspace has no open channel {which} that {self.bot.name} can see. "
            f"If it is private, first write `/invite @{self.bot.name}` in it."
        )
