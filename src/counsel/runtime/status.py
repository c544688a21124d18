"""How the agent is doing, for `counselctl status` and systemd."""

import asyncio
import os
import time
from collections.abc import Iterator
from typing import TYPE_CHECKING

from counsel import __version__
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.types import Json
from counsel.store.inbox import State

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_DEAF_AFTER = 30.0
_STUCK_AFTER = 300.0


def status(runtime: "Runtime") -> Json:
    gateway, oldest = runtime.gateway, runtime.inbox.oldest_waiting()
    state, doing = activity(runtime)
    problems = list(_problems(runtime))
    return {
        "name": runtime.config.name,
        "version": __version__,
        "pid": os.getpid(),
        "state": state,
        "doing": doing,
        "healthy": not problems,
        "problems": problems,
        "last_error": runtime.db.get("last_error"),
        "queue": runtime.inbox.count(State.WAITING),
        "oldest_waiting_seconds": None if oldest is None else round(max(0, clock.now() - oldest), 1),
        "async_tasks": len(asyncio.all_tasks()),
        "unread": runtime.intake.unread,
        "unsent": runtime.outbox.count_waiting(),
        "discord": {
            "connected": gateway.connected.is_set(),
            "reconnects": gateway.reconnects,
            "sequence": gateway.sequence,
            "last_drop": gateway.last_drop or None,
        },
        **{name: read() for name, read in runtime.status_fields.items()},
    }


def status_without_runtime(name: str, trouble: str) -> Json:
    problems = [trouble or "starting"]
    identity = {"name": name, "version": __version__, "pid": os.getpid()}
    return {**identity, "state": "stuck" if trouble else "starting", "healthy": False, "problems": problems}


def activity(runtime: "Runtime") -> tuple[str, str]:
    """One word, and a few more."""
    conversations = runtime.conversations.values()
    if turn := next((c.turn for c in conversations if c.turn), None):
        name = turn.latest.meta.get("chat") if turn.latest else None
        return "working", f"turn {turn.id} in {name or turn.chat_id} ({turn.cause})"
    if not runtime.gateway.connected.is_set():
        return "connecting", runtime.gateway.last_drop
    if runtime.intake.is_catching_up:
        return "catching up", ""
    if hold := next((hold for c in conversations for hold in c.holds.values()), None):
        return "held", hold.reason
    if tasks := sum(len(c.turns.background) for c in conversations):
        return "idle", f"{tasks} background task(s)"
    return ("idle" if any(c.is_awake for c in conversations) else "asleep"), ""


def _problems(runtime: "Runtime") -> Iterator[str]:
    gateway, now = runtime.gateway, clock.now()
    if gateway.down_since and (down := time.monotonic() - gateway.down_since) > _DEAF_AFTER:
        yield f"deaf: not connected to Discord for {format_duration(down)} ({gateway.last_drop})"
    home = runtime.config.agent.home_channel
    if gateway.connected.is_set() and not (
        runtime.directory.channel_name(home) and runtime.directory.may(home, "view_channel")
    ):
        yield f"deaf: the bot cannot see its home channel {home}; check `home_channel` and its permissions"
    if runtime.outage.problem:
        yield runtime.outage.problem
    oldest = runtime.inbox.oldest_waiting()
    is_explained = any(c.turn or c.holds for c in runtime.conversations.values())
    if oldest and now - oldest > _STUCK_AFTER and not is_explained:
        yield f"stuck: a message has waited for {format_duration(now - oldest)}"
    if (unsent := runtime.outbox.oldest_waiting()) and now - unsent > _STUCK_AFTER:
        yield f"stuck: a post has been unsent for {format_duration(now - unsent)}"
    for check in runtime.health_checks:
        if problem := check():
            yield problem
