"""diminishing-returns: speaks up after several tool failures in a row, within one turn."""

from dataclasses import dataclass, field

from counsel.claude.hooks import added_context
from counsel.config.wording import wording
from counsel.core.envelope import note
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite

_IN_A_ROW = 3


@dataclass
class _Streaks:
    counts: dict[str | None, int] = field(default_factory=dict)


async def on_failure(runtime: Runtime, site: CallSite, event: Json) -> Json | None:
    if not runtime.config.agent.hooks.diminishing_returns or event.get("is_interrupt"):
        return None
    streaks, who = _streaks(site), event.get("agent_id")
    streaks[who] = count = streaks.get(who, 0) + 1
    if count % _IN_A_ROW:
        return None
    return added_context(event, note(wording(runtime.config, "diminishing-returns", count=count)))


async def on_success(site: CallSite, event: Json) -> None:
    _streaks(site).pop(event.get("agent_id"), None)


def _streaks(site: CallSite) -> dict[str | None, int]:
    """For the agent, under None, and for each of its subagents."""
    return site.turn.state(_Streaks).counts if site.turn else {}
