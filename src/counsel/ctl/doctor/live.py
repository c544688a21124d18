"""What `doctor --live` tries on Discord."""

from collections.abc import Iterator
from contextlib import closing

from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.core.errors import CounselError, Refused
from counsel.core.types import NOTICE_MARK, Json
from counsel.ctl.doctor.trial import FILE, Trial
from counsel.ctl.findings import Finding
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.bot import Bot

_MESSAGES = "/channels/{channel_id}/messages"
_EMOJI = "🩺"


def examine(config: Config, asker: Asker) -> Iterator[Finding]:
    with closing(Bot(config.team.discord.api_url)) as bot:
        bot.log_in(config.secrets[DISCORD_TOKEN])
        yield from _DiscordTrial(config, bot, asker).run()


class _DiscordTrial(Trial):
    def __init__(self, config: Config, bot: Bot, asker: Asker) -> None:
        super().__init__(config, asker)
        self._bot = bot
        self._posts: list[Json] = []  # to delete afterwards
        self._thread = ""

    def post(self) -> str:
        self._reply(self._home)
        self._posts.append(self._find(self._home))
        return "posted in the home channel, and read back"

    def react(self) -> str:
        self._call("react", chat_id=self._home, message_id=self._posts[0]["id"], emoji=_EMOJI)
        if not any(one["emoji"]["name"] == _EMOJI for one in self._find(self._home).get("reactions", ())):
            raise CounselError("the reaction is not on the post")
        return "added, and read back"

    def upload(self) -> str:
        body = {"content": f"{NOTICE_MARK}A test of uploads."}
        post = self._bot.request("POST", _MESSAGES, channel_id=self._home, json=body, files=[FILE])
        self._posts.append(post)
        if self._bot.download(post["attachments"][0]["url"], len(FILE.data)) != FILE.data:
            raise CounselError("the file came back changed")
        return "sent, and downloaded again"

    def open_thread(self) -> str:
        where = {"channel_id": self._home, "message_id": self._posts[0]["id"]}
        body = {"name": "Counsel check", "auto_archive_duration": 60}
        thread = self._bot.request("POST", _MESSAGES + "/{message_id}/threads", json=body, **where)
        self._thread = thread["id"]
        self._reply(self._thread)
        self._posts.append(self._find(self._thread))
        return "opened, and posted in"

    def slash_command(self) -> str:
        """Only a person can run one."""
        path, name = "/applications/{application_id}/commands", self._name
        listed = self._bot.request("GET", path, application_id=self._bot.application_id)
        if not any(command["name"] == name for command in listed):
            raise CounselError(f"Discord does not list /{name}")
        if not self._asker.is_interactive:
            return f"Discord lists /{name}; nobody was there to run it"
        if not self._asker.confirm(f"Run /{name} status in Discord now. Did it answer?"):
            raise CounselError(f"Discord lists /{name}, but it gave no answer")
        return f"/{name} status answered"

    def tidy(self) -> str:
        for post in reversed(self._posts):
            where = {"channel_id": post["channel_id"], "message_id": post["id"]}
            self._bot.request("DELETE", _MESSAGES + "/{message_id}", **where)
        try:
            if self._thread:
                self._bot.request("DELETE", "/channels/{channel_id}", channel_id=self._thread)
        except Refused:
            return "deleted its posts; without Manage Threads, its thread stays, and is archived in an hour"
        return "deleted all that it made"

    def _find(self, chat_id: str) -> Json:
        for message in self._bot.request("GET", _MESSAGES, channel_id=chat_id, query={"limit": 50}):
            if message["author"]["id"] == self._bot.id and self._code in message["content"]:
                return dict(message)
        raise CounselError("the post is not in the chat's history; the bot may lack Read Message History")
