"""The `<channel>` envelope in which the model gets everything that others wrote."""

import html
import re
from collections.abc import Mapping
from datetime import UTC, datetime

from counsel.core import clock
from counsel.core.routing import Sender, Verdict
from counsel.core.types import Message, Priority, Wake

# Only tags that carry authority are escaped, so that pasted code arrives as it was written.
_TAGS = "channel|counsel|overheard|system|task-notification"
_OPENS_A_TAG = re.compile(rf"<(?=[\s/]{{0,64}}(?:{_TAGS}))", re.IGNORECASE)
_QUOTE_LENGTH = 500


def escape(text: str) -> str:
    """Make text safe to stand inside any of our tags."""
    return _OPENS_A_TAG.sub("&lt;", text)


def tag(name: str, text: str, attributes: Mapping[str, str] | None = None) -> str:
    pairs = "".join(f' {key}="{_attribute(value)}"' for key, value in (attributes or {}).items())
    return f"<{name}{pairs}>{escape(text)}</{name}>"


def note(text: str) -> str:
    """Something that Counsel itself tells the model."""
    return tag("counsel", text)


def attributes(wake: Wake, *, redelivered: bool = False) -> dict[str, str]:
    found = {"source": "discord", "chat_id": wake.chat_id, **wake.meta}
    return {**found, "redelivered": "true"} if redelivered else found


def envelope(wake: Wake, *, redelivered: bool = False) -> str:
    return tag("channel", wake.text, attributes(wake, redelivered=redelivered))


def wake_for(message: Message, verdict: Verdict) -> Wake:
    from_person = verdict.sender in (Sender.OWNER, Sender.PERSON)
    return Wake(
        key=message.id,
        chat_id=message.chat.id,
        text=message.text,
        cause="person" if from_person else "bot",
        priority=Priority.PERSON if from_person else Priority.BOT,
        addressed=from_person and verdict.to_me,
        message_id=message.id,
        user_id=message.author_id,
        meta=describe(message, mentions_me=verdict.to_me),
        attachments=message.attachments,
    )


def describe(message: Message, *, mentions_me: bool) -> dict[str, str]:
    sent = datetime.fromtimestamp(clock.time_of(message.id), UTC)
    always = {
        "message_id": message.id,
        "user": f"BOT:{message.author_name}" if message.is_bot else message.author_name,
        "user_id": message.author_id,
        "ts": sent.strftime("%Y-%m-%dT%H:%M:%SZ"),
        "mentions_me": str(mentions_me).lower(),
        "mentioned_users": ", ".join(f"{name} ({id_})" for id_, name in message.mentions.items()),
    }
    files = (f"{file.name} ({file.content_type}, {file.size} bytes)" for file in message.attachments)
    sometimes = {
        "is_bot": "true" if message.is_bot else "",
        "chat": "DM" if message.chat.is_dm else message.chat.name,
        "reply_to": message.reply_to_id or "",
        "quote": shorten(message.quote, _QUOTE_LENGTH),
        "attachments": "; ".join(files),
    }
    return always | {key: value for key, value in sometimes.items() if value}


def shorten(text: str, length: int) -> str:
    return text if len(text) <= length else text[: length - 1] + "…"


def _attribute(value: str) -> str:
    return html.escape(" ".join(value.split()), quote=False).replace('"', "&quot;")
