"""Each try at a compaction pays for the whole context, so after failures the tries wait, and people hear."""

import logging

from counsel.claude.stream import Other
from counsel.core import clock, markup
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.core.sources import Source
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep
from counsel.runtime.turn import CallSite

_KEY = "failed_compactions:"
_FAILURES_BORNE = 1
_FIRST_WAIT, _LONGEST_WAIT = 600, 6 * 3600
_NO_REQUEST_WAS_MADE = "too_few_groups"


def must_wait(runtime: Runtime, site: CallSite) -> bool:
    """A person's own `compact` is always tried."""
    is_asked_for = site.turn is not None and site.turn.source is Source.COMPACT
    return not is_asked_for and _is_waiting(runtime.db.get(_KEY + site.conversation, {}))


def follow(runtime: Runtime, step: TurnStep) -> None:
    event, turn, key = step.event, step.turn, _KEY + step.turn.conversation
    if not isinstance(event, Other):
        return
    if event.subtype == "compact_boundary":
        runtime.db.put(key, None)
    if event.data.get("compact_result") != "failed" or turn.source is Source.COMPACT:
        return
    error, record = str(event.data.get("compact_error")), runtime.db.get(key, {})
    if error == _NO_REQUEST_WAS_MADE or _is_waiting(record):
        return
    count = record.get("count", 0) + 1
    wait = (
        min(_LONGEST_WAIT, _FIRST_WAIT * 2 ** (count - _FAILURES_BORNE - 1)) if count > _FAILURES_BORNE else 0
    )
    runtime.db.put(key, {"count": count, "until": clock.now() + wait})
    log("compact", f"A compaction failed, {count} in a row", logging.WARNING, chat_id=turn.chat_id)
    if wait:
        _tell(runtime, step, shorten(error, 200), wait)


def _is_waiting(record: Json) -> bool:
    return bool(0 < record.get("until", 0) - clock.now() <= _LONGEST_WAIT)


def _tell(runtime: Runtime, step: TurnStep, error: str, wait: float) -> None:
    turn, config = step.turn, runtime.config
    key = f"compaction-fails:{turn.conversation}:{clock.now() // DAY:.0f}"
    text = (
        f"Condensing my context keeps failing ({error}), so each answer here costs more. I try again in "
        f"{format_duration(wait)}. `/{config.name} compact` tries now; `/{config.name} new` starts afresh."
    )
    if turn.chat_id == config.agent.home_channel:
        runtime.delivery.tell_owners(text, key=key)
        return
    runtime.delivery.notice(turn.chat_id, text, key=key)
    place = "a private chat" if turn.audience.is_private else markup.chat(turn.chat_id)
    runtime.delivery.tell_owners(
        f"Compaction keeps failing in {place}, which has been told.", key=f"{key}:owners"
    )
