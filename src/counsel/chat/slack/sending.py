"""Posts and edits messages. Slack takes no idempotency key, so a post is found again by its metadata."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from counsel.chat.platform import Part
from counsel.chat.slack import encoding, ids
from counsel.chat.slack.api import Api, SlackRefused
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.files import Files
from counsel.chat.slack.history import History, locate, thread_ts_of
from counsel.core.components import Pings
from counsel.core.errors import Refused
from counsel.core.quoting import fenced
from counsel.core.types import Json

_CLOCK_MARGIN = 5.0
_NO_FILES = "\n-# (Slack did not take the attached files.)"


@dataclass(kw_only=True)
class Sender:
    bot_id: str
    api: Api
    directory: Directory
    history: History
    files: Files

    async def send(self, part: Part) -> str:
        """Return the message's id."""
        if not ids.is_id(part.chat_id):
            raise SlackRefused("channel_not_found")
        body, chat_id = part.body, await self._place_of(part)
        if part.first_tried_at is None:
            part.record_try(await self.api.time())
        elif found := await self.find(chat_id, part.first_tried_at, nonce=body["nonce"]):
            return found[0]
        text, file_ids = body["content"], []
        if part.files:
            text = text or ", ".join(f"`{fenced(file.name)}`" for file in part.files)
            try:
                file_ids = await self.files.share(chat_id, part.files, body["nonce"])
            except Refused:
                text += _NO_FILES
        facts = {"nonce": body["nonce"], "buttons": body.get("ids"), "files": file_ids}
        return await self.post(chat_id, text, Pings(**body["pings"]), body.get("controls", ()), **facts)

    async def post(
        self, chat_id: str, text: str, pings: Pings, controls: Sequence[Json] = (), **facts: object
    ) -> str:
        channel, thread_ts = ids.split(chat_id)
        place = {"channel": channel, "thread_ts": thread_ts, "unfurl_links": False, "unfurl_media": False}
        return ids.join(channel, await self._write("chat.postMessage", place, text, pings, controls, facts))

    async def edit(
        self,
        chat_id: str,
        message_id: str,
        text: str | None,
        pings: Pings,
        controls: tuple[Sequence[Json], list[str]] | None,
    ) -> None:
        """`controls` are blocks and their buttons' ids. What is None stays as it is."""
        (channel, ts), old = locate(chat_id, message_id), await self.history.one(chat_id, message_id)
        facts = dict(encoding.facts_of(old))
        old_text, was_cut = facts.pop("markdown", ""), facts.pop("is_cut", False)
        blocks, facts["buttons"] = controls or (encoding.controls_of(old), facts.get("buttons"))
        place = {"channel": channel, "ts": ts}
        if text is not None:
            await self._write("chat.update", place, text, pings, blocks, facts)
            return
        shown = encoding.text_blocks_of(old)
        metadata = encoding.metadata(old_text, **facts, is_cut=was_cut)
        await self.api.call(
            "chat.update",
            **place,
            text=old["text"],
            blocks=[*shown, *blocks],
            metadata=metadata,
            parse="none",
        )

    async def find(self, chat_id: str, since: float, **facts: str) -> list[str]:
        """Return the ids of the bot's messages since then whose metadata has these facts, oldest first."""
        channel = ids.channel_of(chat_id)
        try:
            found = await self.history.since(chat_id, since - _CLOCK_MARGIN)
        except Refused as refusal:
            # A reply to a deleted message lands in the channel.
            return await self.find(channel, since, **facts) if refusal.is_gone and chat_id != channel else []
        return [
            ids.join(channel, payload["ts"])
            for payload in found
            if payload.get("user") == self.bot_id and facts.items() <= encoding.facts_of(payload).items()
        ]

    async def _place_of(self, part: Part) -> str:
        """In a channel, a reply to a message goes in that message's thread."""
        if (reply_to := part.body["reply_to"]) and not ids.split(part.chat_id)[1]:
            with suppress(Refused):
                if not (await self.directory.chat(part.chat_id)).is_dm:
                    quoted = await self.history.one(part.chat_id, reply_to)
                    return ids.join(part.chat_id, thread_ts_of(quoted) or quoted["ts"])
        return part.chat_id

    async def _write(
        self, method: str, place: Json, text: str, pings: Pings, controls: Sequence[Json], facts: Json
    ) -> str:
        text = self.api.redactor.mask(text)  # before escaping can change how a secret is spelled
        await self.directory.learn_names(text)
        arguments = {**place, **encoding.message(text, pings, self.directory, controls), "parse": "none"}
        try:
            answer = await self.api.call(method, **arguments, metadata=encoding.metadata(text, **facts))
        except SlackRefused as refusal:
            if refusal.error != "metadata_too_large":
                raise
            metadata = encoding.metadata(_outline(text), **facts, is_cut=True)
            answer = await self.api.call(method, **arguments, metadata=metadata)
        return str(answer["ts"])


def _outline(text: str) -> str:
    """Keep the lines that launchers read: the first, and a footnote such as the number of a part."""
    first, *others = text.split("\n")
    footnotes = [
        line for line in others[-1:] if line.startswith("-# ") and len(line) < encoding.LONGEST_KEPT_LINE
    ]
    return "\n".join([first[: encoding.LONGEST_KEPT_LINE], *footnotes])
