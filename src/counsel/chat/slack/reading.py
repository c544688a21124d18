"""Turns any kind of Slack message into text that keeps its meaning."""

import logging
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, replace

from counsel.chat.slack import encoding, ids, links, mrkdwn
from counsel.chat.slack.addressees import Addressees
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.files import Files
from counsel.chat.slack.history import History, thread_ts_of
from counsel.config.load import Config
from counsel.core.errors import Refused
from counsel.core.log import log
from counsel.core.types import NOTICE_MARK, Json, Message

_WRITTEN = (None, "bot_message", "file_share", "me_message", "thread_broadcast")
_MENTION = re.compile(r"<(@&?|#)([A-Z0-9]{9,21})>")


@dataclass(kw_only=True)
class Reader:
    config: Callable[[], Config]
    directory: Directory
    history: History
    files: Files
    addressees: Addressees

    async def read(self, channel: str, payload: Json) -> Message | None:
        """Return None for what Slack itself says, such as a join, and for a chat that cannot be seen."""
        if payload.get("subtype") not in _WRITTEN:
            return None
        try:
            return await self._message(channel, payload)
        except Refused:
            return None
        except (KeyError, TypeError, AttributeError, ValueError):
            log("bug", "Cannot read a message", logging.ERROR, trace=True, chat_id=channel)
            return None

    async def arrived(self, channel: str, payload: Json) -> Message | None:
        """Read a message that may wake the agent, for which it matters whom it answers."""
        if (message := await self.read(channel, payload)) is None or not message.chat.parent_id:
            return message
        self.addressees.note(message.chat.id, payload)
        if not (message.is_bot or message.mentions or message.chat.is_dm):
            with suppress(Refused):
                return replace(message, reply_to_author_id=await self.addressees.of(message.chat.id, payload))
        return message

    async def _message(self, channel: str, payload: Json) -> Message | None:
        config, directory, id_ = self.config(), self.directory, ids.join(channel, payload["ts"])
        chat = await directory.chat(ids.join(channel, thread_ts_of(payload)))
        author_id = payload.get("user") or payload["bot_id"]
        facts: Json = {}
        if author_id == config.agent.bot_id or author_id in config.policy.teammates:
            if payload.get("files") and not (payload.get("text") or payload.get("blocks")):
                return None  # the post that follows names these files as its own
            if "metadata" in payload and "event_payload" not in payload["metadata"]:
                payload = await self.history.one(channel, id_)
            if facts := encoding.facts_of(payload):
                payload = {**payload, "blocks": encoding.text_blocks_of(payload)}
        author, written = await directory.person(author_id), _written(payload)
        markup = _exact(facts, mrkdwn.to_markup(written))
        text = (
            markup if facts else "\n".join(filter(None, [markup, *map(mrkdwn.to_markup, _extras(payload))]))
        )
        await directory.learn_names(text)
        name = author.names[0] if author else (payload.get("bot_profile") or {}).get("name")
        return Message(
            id=id_,
            chat=chat,
            thread=None if chat.parent_id or chat.is_dm else directory.known(id_),
            author_id=author_id,
            author_name=name or payload.get("username") or author_id,
            text=_MENTION.sub(self._named, text),
            is_bot=bool(payload.get("bot_id") or (author and author.is_bot)),
            webhook_id=payload.get("bot_id"),
            author_roles=directory.groups_of(author_id),
            mentions={user: directory.name_of(user) or user for user in mrkdwn.people_in(written)},
            attachments=await self.files.attachments(channel, payload, facts.get("files", ())),
            sent_at=float(payload["ts"]),
            markup=markup,
            links=tuple("/".join(place) for place in links.messages_in(text)),
            is_edited="edited" in payload,
            button_ids=tuple(facts.get("buttons", ())),
            answers_a_click=bool(facts.get("answers_a_click")),
        )

    def _named(self, mention: re.Match[str]) -> str:
        sigil, id_ = mention.groups()
        if sigil == "#":
            return f"#{name} ({id_})" if (name := self.directory.channel_name(id_)) else mention[0]
        return f"@{name}" if (name := self.directory.name_of(id_)) else mention[0]


def _exact(facts: Json, shown: str) -> str:
    """Where Slack had no room for the whole Markdown, the metadata has its first line and its footnote."""
    if not facts.get("is_cut"):
        return str(facts.get("markdown", shown))
    (first, *footnotes), lines = facts["markdown"].split("\n"), shown.split("\n")
    if len(first) < encoding.LONGEST_KEPT_LINE:
        lines[0] = first
    elif first.startswith(NOTICE_MARK):
        lines[0] = NOTICE_MARK + lines[0].partition(" ")[2]
    return "\n".join([*lines[: len(lines) - len(footnotes)], *footnotes])


def _written(payload: Json) -> str:
    """Beside an app's blocks, `text` is only a summary. A person's blocks repeat their `text`."""
    blocks = payload.get("blocks") or []
    if all(block["type"] == "rich_text" for block in blocks) and payload.get("text"):
        return str(payload["text"])
    return "\n".join(filter(None, map(_text_in, blocks))) or payload.get("text") or ""


def _text_in(part: Json | list[Json] | str | None) -> str:
    """Return the mrkdwn of a block, or of anything inside one."""
    if part is None or isinstance(part, str):
        return part or ""
    if isinstance(part, list):
        return " | ".join(map(_text_in, part))
    match part.get("type"):
        case "mrkdwn":
            return str(part["text"])
        case "text" | "raw_text" | "plain_text" | "markdown":
            return mrkdwn.escape(part["text"])
        case "user":
            return f"<@{part['user_id']}>"
        case "channel":
            return f"<#{part['channel_id']}>"
        case "emoji":
            return f":{part['name']}:"
        case "link" | "button":
            return " ".join(filter(None, (_text_in(part.get("text")), part.get("url"))))
        case "rich_text_section" | "rich_text_preformatted" | "rich_text_quote":
            return "".join(map(_text_in, part["elements"]))
    inner = [part.get("text"), *part.get("fields", ()), *part.get("elements", ()), *part.get("rows", ())]
    return "\n".join(filter(None, map(_text_in, [*inner, part.get("alt_text"), part.get("image_url")])))


def _extras(payload: Json) -> Iterator[str]:
    """Yield the mrkdwn of alerts, previews, forwarded messages, pasted tables and files kept elsewhere."""
    for item in payload.get("attachments") or ():
        parts = [item.get(key) for key in ("pretext", "author_name", "title", "title_link", "text")]
        parts += [f"{field.get('title')}: {field.get('value')}" for field in item.get("fields") or ()]
        parts += [*map(_text_in, item.get("blocks") or ()), item.get("footer")]
        kind = "forwarded" if item.get("is_share") else "embed"
        yield f"[{kind}] " + ("\n".join(filter(None, parts)) or item.get("fallback", ""))
    for file in payload.get("files") or ():
        if file.get("is_external"):
            yield f"[link] {file.get('title', '')} {file.get('url_private', '')}"
