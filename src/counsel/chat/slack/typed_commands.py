"""Slack runs no slash command inside a thread, so a message like `@alpha /stop` is a command too."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from counsel.chat.incoming import Interacted
from counsel.chat.platform import Notebook, Receiver
from counsel.chat.slack import ids, mrkdwn
from counsel.chat.slack.api import Api
from counsel.chat.slack.interaction import Interactions
from counsel.config.load import Config
from counsel.core.types import Json

_TAKEN = "slack_commands_taken"  # the ids of the latest such messages, since each can come again
_MOST_REMEMBERED = 100
_TOO_LATE = 60.0


@dataclass(kw_only=True)
class TypedCommands:
    config: Callable[[], Config]
    notebook: Notebook
    api: Api
    interactions: Interactions

    async def take(self, channel: str, payload: Json, receiver: Receiver) -> bool:
        """Return False if the message is no command, as `@alpha /tmp is full` is not."""
        if (line := await self._line_of(payload)) is None:
            return False
        is_late = await self.api.time() - float(payload["ts"]) > _TOO_LATE

        async def run() -> None:
            if (command := await self.interactions.typed_command(channel, payload, line)) and is_late:
                await command.reply("I was away when you gave that command, and have not run it.")
            elif command:
                receiver.receive(Interacted(command))

        if (message_id := ids.join(channel, payload["ts"])) not in (taken := self.notebook.get(_TAKEN, [])):
            self.notebook.put(_TAKEN, [*taken, message_id][-_MOST_REMEMBERED:])
            receiver.run_in_background(run())
        return True

    async def _line_of(self, payload: Json) -> str | None:
        config = self.config()
        start = rf"\s*<@{config.agent.bot_id}(?:\|[^>]*)?>\s+/(?:{re.escape(config.name)}\s+)?"
        found = re.fullmatch(start + r"((\S+).*)", payload.get("text") or "", re.DOTALL)
        if found is None or payload.get("bot_id"):
            return None
        names = {"help", *(command.name for command in await self.interactions.commands())}
        return mrkdwn.to_markup(found[1]) if found[2].lower() in names else None
