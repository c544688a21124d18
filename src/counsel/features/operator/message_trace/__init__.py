"""Answers `counselctl why` and `counselctl queue`."""

from contextlib import suppress
from functools import partial
from typing import cast

from counsel.chat.platform import History
from counsel.control.records import NotTaken, PostRecord, QueueEntry, Story, TurnRecord
from counsel.core import clock
from counsel.core.audiences import Audience
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.routing import Action
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import Entry, State

_MOST_PLACES = 100
_LISTED = (State.CLAIMED, State.WAITING, State.FAILED)


def setup(runtime: Runtime) -> None:
    for method in (why, queue, queue_retry, queue_drop):
        runtime.plugs.control.add(method.__name__, partial(method, runtime))


async def why(runtime: Runtime, message_id: str, chat_id: str | None = None) -> Story | NotTaken | None:
    """None if the agent has no record of the message and cannot see it."""
    if entry := runtime.inbox.get(message_id):
        turns = runtime.turn_log.that_handled([entry.id])
        posts: list[PostRecord] = [
            {"chat_id": c.chat_id, "message_id": c.message_id, "state": c.state, "error": c.error}
            for c in runtime.outbox.of_turns(turn["id"] for turn in turns)
        ]
        return {**_describe(runtime, entry), "turns": cast(list[TurnRecord], turns), "posts": posts}
    if not runtime.chat.is_id(message_id):
        return None
    message = None
    for place in [chat_id] if chat_id else _places_for(runtime, message_id):
        with suppress(Refused):
            message = await runtime.intake.fetch(place, message_id)
            break
    if message is None:
        return None
    verdict = runtime.intake.judge(message)
    reason = "judged by the settings of today; such messages leave no record"
    if verdict.action is not Action.DROP:
        reason = "no record: it is from before the first start, outside `catch_up`, or older than 30 days"
    return {"key": message_id, "state": "not taken", "rule": verdict.rule, "reason": reason}


def _places_for(runtime: Runtime, message_id: str) -> list[str]:
    """A bare id does not name its chat, so several are tried."""
    platform = runtime.chat.platform
    likely = platform.likely_chats_of(message_id) if isinstance(platform, History) else []
    places = [runtime.config.agent.home_channel, *likely]
    return list(dict.fromkeys([*places, *runtime.db.get("dm_chats", [])]))[:_MOST_PLACES]


def queue(runtime: Runtime) -> list[QueueEntry]:
    return [_describe(runtime, entry) for state in _LISTED for entry in runtime.inbox.in_state(state)]


def queue_retry(runtime: Runtime, key: str) -> int:
    retried = runtime.inbox.retry(_chosen(runtime, key, State.FAILED))
    runtime.outage.try_now()
    runtime.poke()
    return len(retried)


def queue_drop(runtime: Runtime, key: str) -> int:
    entries = _chosen(runtime, key, State.WAITING, State.FAILED)
    with runtime.db.transaction():
        dropped = runtime.inbox.drop(entries, "dropped by an operator")
        for chat_id in {e.wake.chat_id for e in entries if e.wake.addressed and e.state is State.WAITING}:
            runtime.delivery.notice(chat_id, "An operator took waiting messages of this chat off my queue.")
    runtime.poke()
    return len(dropped)


def _chosen(runtime: Runtime, key: str, *states: State) -> list[Entry]:
    if key == "all":
        return [entry for state in states for entry in runtime.inbox.in_state(state)]
    entry = runtime.inbox.get(key)
    if entry is None:
        raise CounselError(
            f"No entry has the key {key}. List them with: counselctl queue {runtime.config.name}"
        )
    if entry.state not in states:
        raise CounselError(f"{key} is {entry.state}. This works on entries that are {' or '.join(states)}.")
    return [entry]


def _describe(runtime: Runtime, entry: Entry) -> QueueEntry:
    wake = entry.wake
    session = None if runtime.upgrade.is_due else runtime.sessions.get(wake.conversation)
    hold = runtime.wakes.admit(wake) if entry.state is State.WAITING else None
    return {
        "key": wake.key,
        "state": entry.state,
        "chat_id": wake.chat_id,
        "audience": (session.audience if session else Audience(wake.chat_id)).key,
        "chat": wake.meta.get("chat", wake.chat_id),
        "user": wake.meta.get("user") or wake.user_id or wake.source.cause,
        "text": shorten(runtime.redactor.mask(wake.text), 200),
        "rule": entry.rule,
        "reason": f"held: {hold.reason}" if hold else entry.reason,
        "deliveries": entry.deliveries,
        "created_at": entry.created_at,
        "age_seconds": round(max(0, clock.now() - entry.created_at), 1),
    }
