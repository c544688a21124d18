"""diminishing-returns: speaks up after several tool failures in a row, within one turn."""

from counsel.core.envelope import note
from counsel.core.types import Json
from counsel.features.hooks.answers import added_context
from counsel.features.hooks.wording import wording
from counsel.runtime.conversation import Conversation
from counsel.runtime.runtime import Runtime

_IN_A_ROW = 3


async def on_failure(runtime: Runtime, conversation: Conversation, event: Json) -> Json | None:
    if not runtime.config.agent.hooks.diminishing_returns or event.get("is_interrupt"):
        return None
    streaks, who = _streaks(conversation), event.get("agent_id")
    streaks[who] = count = streaks.get(who, 0) + 1
    if count % _IN_A_ROW:
        return None
    return added_context(event, note(wording(runtime.config, "diminishing-returns", count=count)))


async def on_success(conversation: Conversation, event: Json) -> None:
    _streaks(conversation).pop(event.get("agent_id"), None)


def _streaks(conversation: Conversation) -> dict[str | None, int]:
    """For the agent, under None, and for each of its subagents."""
    return conversation.turn.data.setdefault("failures", {}) if conversation.turn else {}
