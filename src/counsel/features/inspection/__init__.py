"""Answers `counselctl why` and `counselctl queue`."""

from functools import partial

from counsel.core import clock
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.routing import Action
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import Entry, State

_LISTED = (State.CLAIMED, State.WAITING, State.FAILED)


def setup(runtime: Runtime) -> None:
    for method in (why, queue, queue_retry, queue_drop):
        runtime.control[method.__name__] = partial(method, runtime)


async def why(runtime: Runtime, message_id: str, chat_id: str | None = None) -> Json | None:
    """None if the agent has no record of the message and cannot see it."""
    if entry := runtime.inbox.get(message_id):
        turns = runtime.turns.that_handled([entry.id])
        posts = [
            {"chat_id": c.chat_id, "message_id": c.message_id, "state": c.state, "error": c.error}
            for c in runtime.outbox.of_turns(turn["id"] for turn in turns)
        ]
        return {**_describe(runtime, entry), "turns": turns, "posts": posts}
    if chat_id is None:
        return None
    try:
        message = await runtime.intake.read(await runtime.rest.on_message("GET", chat_id, message_id))
    except Refused:
        return None
    if message is None:
        return None
    verdict = runtime.intake.judge(message)
    reason = "judged by the settings of today; such messages leave no record"
    if verdict.action is not Action.DROP:
        reason = "no record: it is from before the first start, outside `catch_up`, or older than 30 days"
    return {"key": message_id, "state": "not taken", "rule": verdict.rule, "reason": reason}


def queue(runtime: Runtime) -> list[Json]:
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


def _describe(runtime: Runtime, entry: Entry) -> Json:
    wake = entry.wake
    hold = runtime.admit(wake) if entry.state is State.WAITING else None
    return {
        "key": wake.key,
        "state": entry.state,
        "chat_id": wake.chat_id,
        "chat": wake.meta.get("chat", wake.chat_id),
        "user": wake.meta.get("user") or wake.user_id or wake.cause,
        "text": shorten(runtime.redactor.mask(wake.text), 200),
        "rule": entry.rule,
        "reason": f"held: {hold.reason}" if hold else entry.reason,
        "deliveries": entry.deliveries,
        "created_at": entry.created_at,
        "age_seconds": round(max(0, clock.now() - entry.created_at), 1),
    }
