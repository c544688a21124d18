"""Keys for how agents work with each other."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from counsel.config.values import AnyCase, Id, Section, parse_id


class RemoteTeammate(Section):
    bot_id: Id
    """The id of its Discord bot."""
    role: str = ""
    """One line on what it is for, which the agent is told."""


def _id_alone(value: Any) -> Any:
    return value if isinstance(value, dict) else {"bot_id": parse_id(value)}


class TeamworkKeys(Section):
    teammates: dict[AnyCase[str], Annotated[RemoteTeammate, BeforeValidator(_id_alone)]] = {}  # noqa: RUF012
    """Agents on other hosts, as `name: BOT_ID` or `name: {bot_id: BOT_ID, role: TEXT}`."""
    max_bot_turns: int = Field(12, ge=1)
    """How many turns bots may cause for one piece of work before they are held for a person's Continue."""
    threads: AnyCase[Literal["shared", "separate"]] = "separate"
    """With `shared`, a public thread uses its channel's session in place of one of its own."""
    max_awake_threads: int = Field(5, ge=1)
    """How many conversations have a Claude process at once, beside the home channel's. Others wait."""

    @property
    def remote_bot_ids(self) -> frozenset[str]:
        return frozenset(mate.bot_id for mate in self.teammates.values())
