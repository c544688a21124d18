"""Gets each message of the outbox to Discord exactly once."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass

from counsel.chat.discord import ids
from counsel.chat.discord.directory import Directory
from counsel.chat.discord.rest import Rest
from counsel.chat.platform import Notebook, Part, Redirected
from counsel.config.load import Config
from counsel.core.errors import Refused
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.splitting import fit
from counsel.core.types import NOTICE_MARK, Json, Upload

_NONCE_HOLDS = 60.0  # Discord promises only "a few minutes"
_FORBIDDEN, _TOO_LARGE = 403, 413
_NOT_A_TEXT_CHANNEL = 50008
_MAY_NOT_QUOTE = 160002  # a reply needs Read Message History
_NO_FILES = "\n-# (Discord did not take the attached files.)"


@dataclass(kw_only=True)
class Sender:
    config: Callable[[], Config]
    notebook: Notebook
    rest: Rest
    directory: Directory

    async def send(self, part: Part) -> str:
        """Return the message's id."""
        if not ids.is_snowflake(part.chat_id):
            raise Refused(404, 0, "Unknown Channel")
        if (chat := self.directory.known(part.chat_id)) and chat.is_forum:
            raise Redirected(await self._standing_post(chat.id))
        if found := await self._find_earlier_try(part):
            return found
        part.record_try(await self.rest.time())
        try:
            return await self._post(part.chat_id, part.body, part.files)
        except Refused as error:
            if (
                error.code == _NOT_A_TEXT_CHANNEL
                and not chat
                and (await self.directory.chat(part.chat_id)).is_forum
            ):
                raise Redirected(await self._standing_post(part.chat_id)) from None
            if not part.files or error.is_automod or error.status not in (_TOO_LARGE, _FORBIDDEN):
                raise
        return await self._post(part.chat_id, {**part.body, "content": _without_files(part)}, ())

    async def _post(self, chat_id: str, body: Json, files: Sequence[Upload]) -> str:
        path, body = "/channels/{channel_id}/messages", {**body, "enforce_nonce": True}
        try:
            sent = await self.rest.request("POST", path, channel_id=chat_id, json=body, files=files)
        except Refused as error:
            if error.code != _MAY_NOT_QUOTE and "message_reference" not in str(error):
                raise
            body.pop("message_reference", None)
            sent = await self.rest.request("POST", path, channel_id=chat_id, json=body, files=files)
        return str(sent["id"])

    async def _find_earlier_try(self, part: Part) -> str | None:
        """An earlier try may have arrived, and Discord may have forgotten its nonce by now."""
        if part.first_tried_at is None or await self.rest.time() - part.first_tried_at < _NONCE_HOLDS:
            return None
        texts = {part.body["content"].strip(), _without_files(part).strip()}
        async for message in self.rest.history(part.chat_id, ids.snowflake_at(part.first_tried_at - 2)):
            is_mine = message["author"]["id"] == self.config().agent.bot_id
            if is_mine and message["content"].strip() in texts and not part.is_of_another_part(message["id"]):
                return str(message["id"])
        return None

    async def _standing_post(self, forum_id: str) -> str:
        """A forum takes only posts, so the agent keeps one there. A deleted or locked one is replaced."""
        key = f"forum_post:{forum_id}"
        if known := self.notebook.get(key):
            with suppress(Refused):
                thread = await self.rest.request("GET", "/channels/{channel_id}", channel_id=known)
                if not thread["thread_metadata"].get("locked"):
                    return self.directory.remember(thread).id
        opening = f"{NOTICE_MARK}What I have to say in this forum goes here."
        thread_id = await self.directory.open_thread(forum_id, f"From {self.config().name}", opening)
        self.notebook.put(key, thread_id)
        return thread_id


def _without_files(part: Part) -> str:
    return fit(part.body["content"], MESSAGE_UNITS - len(_NO_FILES)) + _NO_FILES
