"""What a person in the chat would know: how a thread began, and the talk before the message."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial

from counsel.core.envelope import describe, shorten, tag
from counsel.core.errors import CounselError, Refused
from counsel.core.routing import Sender
from counsel.core.types import Json, Wake, is_snowflake
from counsel.runtime.events import TurnEnded
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn

_LONGEST_OVERHEARD = 2000
_THREADS_REMEMBERED = 200


def setup(runtime: Runtime) -> None:
    introduced: dict[tuple[str, str], None] = {}

    async def starter(turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        place = turn.conversation, turn.chat_id
        if not is_snowflake(turn.chat_id) or (place in introduced and not turn.is_fresh_session):
            return []
        with suppress(CounselError):
            found = await _starter(runtime, turn.chat_id, wakes)
            if len(introduced) > _THREADS_REMEMBERED:
                introduced.clear()
            introduced[place] = None
            return found
        return []

    def settle(event: TurnEnded) -> None:
        """Talk that rode along with a failed turn rides again."""
        if event.outcome == "done":
            entries = event.turn.data.get("overheard", {}).values()
            runtime.inbox.settle(entries, reason=f"went along as context with turn {event.turn.id}")

    runtime.context += [starter, partial(_overheard, runtime)]
    runtime.events.on(TurnEnded, settle)


async def _overheard(runtime: Runtime, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
    shown = turn.data.setdefault("overheard", {})
    entries = [entry for entry in runtime.inbox.overheard(turn.chat_id) if entry.id not in shown]
    shown |= {entry.id: entry for entry in entries}
    lines = (tag("overheard", shorten(e.wake.text, _LONGEST_OVERHEARD), _brief(e.wake.meta)) for e in entries)
    return ["\n".join(lines)]


async def _starter(runtime: Runtime, chat_id: str, wakes: Sequence[Wake]) -> list[str]:
    """It has the thread's id, and lies in the parent channel, or in a forum post itself."""
    thread = await runtime.directory.chat(chat_id)
    if thread.parent_id is None or any(wake.message_id == chat_id for wake in wakes):
        return []
    for place in (thread.parent_id, chat_id):
        with suppress(Refused):
            payload: Json = await runtime.rest.on_message("GET", place, chat_id)
            if message := await runtime.intake.read(payload):
                facts = {"starts_thread": thread.name, **_brief(describe(message, mentions_me=False))}
                policy = runtime.config.policy
                if message.author_id != policy.bot_id and policy.sender(message) is Sender.STRANGER:
                    facts["untrusted"] = "true"
                return [tag("overheard", message.text, facts)]
    return []


def _brief(meta: dict[str, str]) -> dict[str, str]:
    return {key: value for key, value in meta.items() if value and key not in ("mentions_me", "chat")}
