"""Mentions and times in Counsel's Markdown. Each chat platform turns them into its own."""

import re
from datetime import UTC, datetime

PERSON = r"<@([\w-]+)>"
FROM_NOW = r"<t:([0-9]{1,11}):R>"
MENTION = re.compile(r"<@!?(?P<is_role>&?)(?P<id>[\w-]+)>")
_TIME = re.compile(r"<t:([0-9]{1,11}):[Rf]>")


def person(user_id: str) -> str:
    return f"<@{user_id}>"


def role(role_id: str) -> str:
    return f"<@&{role_id}>"


def chat(chat_id: str) -> str:
    return f"<#{chat_id}>"


def from_now(moment: float) -> str:
    """A time that reads like "in 2 hours"."""
    return f"<t:{int(moment)}:R>"


def date(moment: float) -> str:
    """A date and time in the reader's own time zone."""
    return f"<t:{int(moment)}:f>"


def unwrapped(text: str) -> str:
    """Return the id in a mention of a person or a chat. Any other text is only stripped."""
    found = re.fullmatch(r"<(?:@!?|#)(.+?)>?", text.strip())
    return found[1] if found else text.strip()


def with_plain_times(text: str) -> str:
    return _TIME.sub(lambda found: f"{datetime.fromtimestamp(int(found[1]), UTC):%Y-%m-%d %H:%M} UTC", text)
