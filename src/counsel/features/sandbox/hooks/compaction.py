"""pre-compact and log-compact."""

import logging

from counsel.claude.stream import Other
from counsel.config.wording import wording
from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.log import log
from counsel.core.sources import Source
from counsel.core.types import Json
from counsel.features.sandbox.hooks import failed_compactions
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep
from counsel.runtime.turn import CallSite

COUNT = "compactions"
BEGUN_AT = "last_compaction_at"

_TOO_MANY = 3
_WITHIN = 3600


async def pre_compact(runtime: Runtime, site: CallSite, _event: Json) -> Json | None:
    config, turn = runtime.config, site.turn
    if failed_compactions.must_wait(runtime, site):
        return {"decision": "block", "reason": "The last compactions failed, so the next one waits."}
    if not config.agent.hooks.pre_compact:
        return None
    runtime.db.put(BEGUN_AT, clock.now())
    if turn and turn.source is not Source.IDLE_COMPACT and (notice := wording(config, "pre-compact-notice")):
        runtime.delivery.notice(turn.chat_id, notice, key=f"compacting:{turn.id}", silent=True)
    chat_id = site.chat_id
    return {"systemMessage": wording(config, "pre-compact", chat_id=chat_id)}


def log_compact(runtime: Runtime, step: TurnStep) -> None:
    config, db, event = runtime.config, runtime.db, step.event
    if not (
        isinstance(event, Other) and event.subtype == "compact_boundary" and config.agent.hooks.log_compact
    ):
        return
    facts, now, count = event.data.get("compact_metadata", {}), clock.now(), db.get(COUNT, 0) + 1
    trigger, tokens = facts.get("trigger"), facts.get("pre_tokens")
    db.put(COUNT, count)
    log("compact", f"Compaction {count} ({trigger}), at {tokens} tokens", trigger=trigger, tokens=tokens)
    if step.turn.source is Source.IDLE_COMPACT:  # no sign that the context is too small
        return
    recent = [at for at in db.get("recent_compactions", []) if now - at < _WITHIN] + [now]
    db.put("recent_compactions", recent[-_TOO_MANY:])
    if len(recent) >= _TOO_MANY:
        warning = wording(config, "log-compact", count=_TOO_MANY, context_limit=config.agent.context_limit)
        log("compact", warning, logging.WARNING)
        runtime.delivery.tell_owners(warning, key=f"compacts-often:{now // DAY:.0f}")
