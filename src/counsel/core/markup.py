"""Mentions and times in Counsel's Markdown. Each chat platform turns them into its own."""

import re
from collections.abc import Mapping
from datetime import UTC, datetime, tzinfo

PERSON = r"<@([\w-]+)>"
FROM_NOW = r"<t:([0-9]{1,11}):R>"
MENTION = re.compile(r"<@!?(?P<is_role>&?)(?P<id>[\w-]+)>")
_TIME = re.compile(r"<t:([0-9]{1,11}):[Rf]>")
# Code and links are matched first, so that a name inside them is passed over.
_CODE_OR_NAME = re.compile(
    r"```.*?(?:```|\Z)|``[^\n]+?``|`[^`\n]+`|https?://\S+"
    r"|(?<![A-Za-z0-9\\/<@.+-])@(?P<name>[\w-]+(?:\.[\w-]+)*)(?P<path>[/@][A-Za-z0-9])?",
    re.DOTALL,
)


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


def with_plain_times(text: str, zone: tzinfo = UTC) -> str:
    return _TIME.sub(lambda found: f"{datetime.fromtimestamp(int(found[1]), zone):%Y-%m-%d %H:%M %Z}", text)


def with_mentions(text: str, ids: Mapping[str, str]) -> str:
    """Turn each `@name` into a mention. `ids` has the ids by name, in lower case."""

    def mention(found: re.Match[str]) -> str:
        written = found["name"]
        if not written or found["path"]:
            return found[0]
        # Markdown's underscores, a dash, or a script without spaces can follow a name directly.
        in_ascii = re.split(r"\.?[^\x00-\x7f]", written)[0]
        for name in (written, in_ascii, in_ascii.rstrip("_-")):
            if user_id := ids.get(name.lower()):
                return f"{person(user_id)}{written[len(name) :]}"
        return found[0]

    return _CODE_OR_NAME.sub(mention, text) if ids and "@" in text else text
