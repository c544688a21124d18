"""Keys for how agents work with each other."""

from functools import lru_cache
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from counsel.config.values import AnyCase, Id, Many, Section, parse_id


class RemoteTeammate(Section):
    bot_id: Id
    """The id of its Discord bot."""
    role: str = ""
    """One line on what it is for, which the agent is told."""


@lru_cache(128)
def _compiled(pattern: str) -> Any:
    """RE2 takes a time that is linear in the text, whatever a bot posts."""
    import re2

    options = re2.Options()
    options.log_errors, options.max_mem = False, 1 << 20
    try:
        return re2.compile(pattern, options)
    except re2.error:
        raise ValueError(
            r"not a regular expression. Put a backslash before any of ( ) [ * + ? that stands for itself"
        ) from None


def _pattern(text: str) -> str:
    _compiled(text)
    return text


class Watch(Section):
    channel: Id
    """The channel, with its threads."""
    senders: Many[Id] = Field(min_length=1)
    """The ids of the webhooks or bots. A webhook's id is the number in its URL."""
    match: Annotated[str, Field(max_length=1000), AfterValidator(_pattern)] | None = None
    """Only a message that holds this regular expression wakes the agent. `(?i)` in front ignores case."""
    prompt: str = Field("", max_length=8000)
    """What the agent is to do about each such message."""

    def matches(self, text: str) -> bool:
        return not self.match or bool(_compiled(self.match).search(text.encode(errors="replace").decode()))


def _id_alone(value: Any) -> Any:
    return value if isinstance(value, dict) else {"bot_id": parse_id(value)}


def _one_or_more(value: Any) -> Any:
    return [value] if isinstance(value, dict) else value


class TeamworkKeys(Section):
    teammates: dict[AnyCase[str], Annotated[RemoteTeammate, BeforeValidator(_id_alone)]] = {}  # noqa: RUF012
    """Agents on other hosts, as `name: BOT_ID` or `name: {bot_id: BOT_ID, role: TEXT}`."""
    watch: Annotated[tuple[Watch, ...], BeforeValidator(_one_or_more)] = ()
    """Webhooks and bots, such as CI or alerts, whose posts in a channel wake the agent, marked untrusted."""
    max_bot_turns: int = Field(12, ge=1)
    """How many turns bots may cause before they are held for a person's Continue."""
    threads: AnyCase[Literal["shared", "separate"]] = "separate"
    """With `shared`, a public thread uses its channel's session in place of one of its own."""
    max_awake_threads: int = Field(5, ge=1)
    """How many conversations have a Claude process at once, beside the home channel's. Others wait."""

    @property
    def remote_bot_ids(self) -> frozenset[str]:
        return frozenset(mate.bot_id for mate in self.teammates.values())
