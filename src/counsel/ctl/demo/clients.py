"""What differs between playing a client of Discord and one of Slack."""

import re
from dataclasses import dataclass

from counsel.chat.slack import mrkdwn
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.types import Json
from counsel.ctl.demo import slash
from counsel.testing import Agent, Answer, LocalDiscord, LocalSlack, Posted, Team, until
from counsel.testing.discord.records import components_in
from counsel.testing.slack.blocks import nodes_in
from counsel.testing.waiting import is_at_rest

_SLACK_STYLES = {"primary": 3, "danger": 4}  # as Discord numbers green and red
_CODE = re.compile(r"(```.*?```|`[^`\n]+`)", re.DOTALL)


@dataclass(frozen=True)
class DiscordClient:
    discord: LocalDiscord
    longest_message = MESSAGE_UNITS

    def name(self, id_: str) -> str:
        with self.discord.backend() as backend:
            thing = id_.isdecimal() and (backend.users.get(int(id_)) or backend.channels.get(int(id_)))
            return str(thing.name or "DM") if thing else "unknown"

    def title(self, chat_id: str) -> str:
        with self.discord.backend() as backend:
            channel = backend.channels[int(chat_id)]
        if channel.guild_id is None:
            return "DM"
        is_thread = channel.parent_id
        return f"thread “{self.name(chat_id)}”" if is_thread else f"#{self.name(chat_id)}"

    def markup(self, post: Posted) -> str:
        return post.text

    def button_styles(self, post: Posted) -> Json:
        return {
            item.get("custom_id", ""): item.get("style", 0) for item in components_in(post.raw["components"])
        }

    def subcommands(self, agent: Agent) -> list[str]:
        return [item["name"] for item in self._published(agent)]

    def command(self, chat_id: str, agent: Agent, text: str, by: str) -> Answer:
        subcommand, options = slash.parse(text, self._published(agent))
        return self.discord.command(chat_id, agent.name, subcommand, by=by, **options)

    def is_at_rest(self, status: Json) -> bool:
        return is_at_rest(status, self.discord.last_event(status["name"]))

    def _published(self, agent: Agent) -> list[Json]:
        bot = self.discord.bots[agent.name]
        return list(
            until(lambda: bot.commands.get(None, {}).get((agent.name, 1)), f"/{agent.name}")["options"]
        )


@dataclass(frozen=True)
class SlackClient:
    slack: LocalSlack
    longest_message = 4000

    def name(self, id_: str) -> str:
        with self.slack.backend() as world:
            thing = world.users.get(id_) or world.channels.get(id_)
            return thing.name if thing else "unknown"

    def title(self, chat_id: str) -> str:
        channel_id, is_thread, _ = chat_id.partition("-")
        with self.slack.backend() as world:
            place = "DM" if world.channels[channel_id].kind == "im" else f"#{self.name(channel_id)}"
        return f"a thread in {place}" if is_thread else place

    def markup(self, post: Posted) -> str:
        """Return the post's mrkdwn in Counsel's markup."""
        texts = [node["text"] for node in nodes_in(post.raw.get("blocks")) if node.get("type") == "mrkdwn"]
        pieces = _CODE.split(mrkdwn.to_markup("\n".join(texts) or post.raw["text"]).replace("\u200b", ""))
        pieces[::2] = [re.sub(r"(?<![\w*])\*([^*\n]+)\*(?![\w*])", r"**\1**", prose) for prose in pieces[::2]]
        return re.sub(r"^_(.+)_$", r"-# \1", "".join(pieces), flags=re.MULTILINE)

    def button_styles(self, post: Posted) -> Json:
        nodes = nodes_in(post.raw.get("blocks"))
        return {node.get("action_id", ""): _SLACK_STYLES.get(node.get("style", ""), 0) for node in nodes}

    def subcommands(self, agent: Agent) -> list[str]:
        """Slack knows no subcommands. The agent lists its own."""
        return ["help"]

    def command(self, chat_id: str, agent: Agent, text: str, by: str) -> Answer:
        return self.slack.command(chat_id, agent.name, text, by=by)

    def is_at_rest(self, status: Json) -> bool:
        return self.slack.has_delivered(status["name"]) and is_at_rest(status, None)


Client = DiscordClient | SlackClient


def client_of(team: Team) -> Client:
    return SlackClient(team.chat) if isinstance(team.chat, LocalSlack) else DiscordClient(team.chat)
