"""Compacts a large, quiet session just before its cache lapses, when reading it is still cheap."""

import hashlib

from counsel.claude.spec import SessionSpec
from counsel.core import caching, clock
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import Json, Wake
from counsel.runtime import cache_records
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, TurnEnded, TurnStarted
from counsel.runtime.turn import Outcome
from counsel.store.inbox import State

TIMER = "idle-compaction"
_AHEAD = {caching.SHORT: 45, caching.LONG: 180}  # seconds before the lapse
_TIME_TO_START = 10


class IdleCompaction:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._submitted: dict[str, str] = {}  # the key of each conversation's wake, until a turn starts

    def on_turn_ended(self, event: TurnEnded) -> None:
        runtime, turn = self._runtime, event.turn
        if turn.by_terminal:
            return
        conversation = runtime.conversation(turn.session)
        if turn.source is Source.IDLE_COMPACT and turn.wakes[0].data.get("was_asleep"):
            conversation.sleep_when_idle()
        record, spec = cache_records.load(runtime, turn.conversation), conversation.spec
        has_worked = event.outcome is Outcome.DONE and not any(wake.is_command for wake in turn.wakes)
        if spec and has_worked and self._pays(turn.session, record):
            data = {"prefix": _prefix_of(spec), "session": conversation.claude_session_id}
            runtime.timers.set(TIMER, turn.conversation, record.lapses_at - _AHEAD[record.lifetime], data)
        else:
            runtime.timers.cancel(TIMER, turn.conversation)

    async def fall_due(self, key: str, data: Json) -> None:
        runtime = self._runtime
        if (session := runtime.sessions.get(key)) is None or runtime.sessions.is_outdated(session):
            return
        conversation, record = runtime.conversation(session), cache_records.load(runtime, key)
        wake = Wake(
            key=f"{TIMER}:{key}:{record.asked_at:.3f}",
            chat_id=session.chat_id,
            text="/compact",
            source=Source.IDLE_COMPACT,
            asker=runtime.turn_log.last_asker_in(session.chat_id),
            conversation=key,
            is_command=True,
            is_quiet=True,
            data={"was_asleep": not conversation.is_awake},
        )
        is_quiet = not (conversation.is_busy or runtime.inbox.lanes(key))
        is_still_cheap = (
            record.is_warm(clock.now() + _TIME_TO_START)
            and conversation.claude_session_id == data["session"]
            and _prefix_of(runtime.prompts.spec(session)) == data["prefix"]
        )
        # It must not wait behind a hold: by then it would pay for the whole history.
        if is_quiet and is_still_cheap and self._pays(session, record) and runtime.wakes.admit(wake) is None:
            self._submitted[key] = wake.key
            runtime.submit(wake, "the session is quiet, and its cache is about to lapse")

    def on_turn_started(self, event: TurnStarted) -> None:
        key = self._submitted.pop(event.turn.conversation, None)
        if key and (entry := self._runtime.inbox.get(key)) and entry.state is State.WAITING:
            self._runtime.inbox.drop([entry], "the session is no longer quiet")

    def on_entry_changed(self, event: EntryChanged) -> None:
        entry = event.entry
        if entry.wake.source is Source.IDLE_COMPACT and entry.state is State.WAITING and entry.deliveries:
            self._runtime.inbox.drop([entry], "an idle compaction is tried only once")

    def drop_waiting(self, _event: object) -> None:
        """After a start, which may have come long after the cache lapsed."""
        inbox = self._runtime.inbox
        inbox.drop(inbox.waiting_from(Source.IDLE_COMPACT), "the agent was restarted")

    def _pays(self, session: Session, record: caching.Record) -> bool:
        runtime = self._runtime
        least = runtime.config.agent.idle_compact
        if least is None or record.context < least or not session.is_chat:
            return False
        chat = runtime.audiences.chat(session.chat_id)
        if not caching.is_likely_to_go_on(record, is_thread=bool(chat and chat.parent_id)):
            return False
        spared = caching.written(record.context - record.compacted_size, record.lifetime)
        cost = cache_records.price(runtime, record.model, caching.compaction_usage(record))
        return cache_records.price(runtime, record.model, spared) > cost


def _prefix_of(spec: SessionSpec) -> str:
    """A digest of what a cached request begins with."""
    parts = spec.prompt, spec.model, spec.effort, spec.tools, spec.disabled_tools
    return hashlib.sha256(repr(parts).encode()).hexdigest()
