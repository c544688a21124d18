"""What `doctor --live` tries on Slack."""

import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from typing import Any

from counsel.chat.slack import ids
from counsel.chat.slack.api import SlackRefused
from counsel.chat.slack.files import Files
from counsel.config.credentials import SLACK_BOT_TOKEN
from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.types import NOTICE_MARK, Json
from counsel.ctl.agents import status_of
from counsel.ctl.doctor import slack
from counsel.ctl.doctor.trial import FILE, Trial, tried
from counsel.ctl.findings import Finding, all_or_ok
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.slack.bot import SlackBot

_EMOJI, _EMOJI_NAME = "👀", "eyes"
_EVENT_SECONDS = 10


def examine(config: Config, asker: Asker) -> Iterator[Finding]:
    with closing(SlackBot(config.team.slack.api_url)) as bot:
        bot.log_in(config.secrets[SLACK_BOT_TOKEN])
        bot.app_id = ""  # the report must hold no id, so its advice links to the list of apps
        yield from slack.scopes(bot)
        yield from _SlackTrial(config, bot, asker).run()


class _Unkept(dict[str, Any]):
    """A notebook for one upload, which is never sent again."""

    def put(self, key: str, value: Any) -> None:
        self[key] = value

    def transaction(self) -> AbstractContextManager[None]:
        return nullcontext()

    async def synced(self) -> None:
        pass


class _SlackTrial(Trial):
    def __init__(self, config: Config, bot: SlackBot, asker: Asker) -> None:
        super().__init__(config, asker)
        self._bot, self._owner = bot, config.team.owners[0]
        self._posts: list[tuple[str, str]] = []  # each channel and `ts`, to delete afterwards
        self._file_ids: list[str] = []

    def post(self) -> str:
        self._reply(self._home)
        self._posts.append((self._home, self._find("conversations.history")["ts"]))
        return "posted in the home channel, and read back"

    def react(self) -> str:
        self._call("react", chat_id=self._home, message_id=ids.join(*self._posts[0]), emoji=_EMOJI)
        if not any(
            r["name"] == _EMOJI_NAME for r in self._find("conversations.history").get("reactions", ())
        ):
            raise CounselError("the reaction is not on the post")
        return "added, and read back"

    def open_thread(self) -> str:
        self._reply(ids.join(*self._posts[0]))
        self._posts.append((self._home, self._find("conversations.replies", ts=self._posts[0][1])["ts"]))
        return "opened, and posted in"

    def upload(self) -> str:
        bot, files = self._bot, Files(self._bot.api, _Unkept())
        self._file_ids = bot.run(files.share(ids.join(*self._posts[0]), [FILE], self._code))
        file = bot.call("files.info", file=self._file_ids[0])["file"]
        sides = file.get("shares", {}).values()
        self._posts += [(self._home, share["ts"]) for side in sides for share in side.get(self._home, ())]
        if bot.run(files.download(file["url_private"], len(FILE.data))) != FILE.data:
            raise CounselError("the file came back changed")
        return "sent, and downloaded again"

    def more_checks(self) -> Iterator[Finding]:
        """An app is sent its own messages too, so these posts show two of its subscriptions."""
        yield (written := tried("dm", self._write_to_owner))
        is_private = (self._bot.channel(self._home) or {}).get("is_private")
        due = {"message.groups" if is_private else "message.channels"}
        due |= {"message.im"} if written.status == "ok" else set()
        deadline = time.monotonic() + _EVENT_SECONDS
        while (
            missing := due - {*status_of(self._name)["discord"]["events"]}
        ) and time.monotonic() < deadline:
            time.sleep(0.2)
        found = [slack.missing_event(self._bot, event) for event in sorted(missing)]
        yield from all_or_ok(found, "events", f"Slack sends {' and '.join(sorted(due))}")

    def slash_command(self) -> str:
        """Only a person can run one, and Slack does not list an app's commands."""
        if not self._asker.is_interactive:
            return f"nobody was there to run /{self._name}"
        if not self._asker.confirm(f"Run /{self._name} status in Slack now. Did it answer?"):
            raise CounselError(f"/{self._name} gave no answer; look for it on the app's page Slash Commands")
        return f"/{self._name} status answered"

    def tidy(self) -> str:
        for file_id in self._file_ids:
            self._bot.call("files.delete", file=file_id)
        for channel, ts in reversed(self._posts):
            try:
                self._bot.call("chat.delete", channel=channel, ts=ts)
            except SlackRefused as refusal:
                if refusal.error != "message_not_found":  # a file's message may go with it
                    raise
        return "deleted all that it made"

    def _write_to_owner(self) -> str:
        channel = self._bot.call("conversations.open", users=self._owner)["channel"]["id"]
        text = f"{NOTICE_MARK}A test by `counselctl doctor --live`, which deletes it again."
        self._posts.append((channel, self._bot.call("chat.postMessage", channel=channel, text=text)["ts"]))
        return "wrote to the owner"

    def _find(self, method: str, **arguments: str) -> Json:
        for message in self._bot.call(method, channel=self._home, limit=50, **arguments)["messages"]:
            is_other = message["ts"] != arguments.get("ts")  # a thread's messages begin with its first
            if is_other and message.get("user") == self._bot.id and self._code in message.get("text", ""):
                return dict(message)
        raise CounselError("the post is not in the channel's history")
