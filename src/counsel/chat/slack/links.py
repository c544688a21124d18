"""The addresses at which people open Slack's messages."""

import re

from counsel.chat.slack import ids

ANY_WORKSPACE = "https://slack.com/"  # Slack leads on to the reader's own
_MESSAGE = re.compile(
    r"https://(?:[\w-]+\.)*slack\.com/archives/([A-Z0-9]{9,21})/p([0-9]{16})"
    r"(?:\?\S*?thread_ts=([0-9]{10}\.[0-9]{6}))?"
)


def link(workspace_url: str, chat_id: str, message_id: str = "") -> str:
    """Return the address of a message, or without one that of its channel or thread."""
    (channel, thread_ts), ts = ids.split(chat_id), ids.split(message_id or chat_id)[1]
    address = f"{workspace_url.rstrip('/')}/archives/{channel}"
    if ts:
        address += f"/p{ts.replace('.', '')}"
    return f"{address}?thread_ts={thread_ts}&cid={channel}" if thread_ts else address


def messages_in(text: str) -> list[tuple[str, str]]:
    """Return the chat's id and the message's id for each link to a message."""
    return [
        (ids.join(channel, thread_ts), ids.join(channel, digits))
        for channel, digits, thread_ts in _MESSAGE.findall(text)
    ]
