"""Timers that outlive the process. One that fell due while the agent was down fires at the start."""

import asyncio
import json
import sqlite3
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field

from counsel.core import clock
from counsel.core.errors import Unavailable
from counsel.core.types import Json
from counsel.runtime.jobs import Jobs
from counsel.runtime.plugs import Plugs, TimerHandler
from counsel.runtime.signals import ClockWentBack, Signals
from counsel.store.database import Database

# Sleeping goes by the monotonic clock, so a jump of the wall clock is noticed within this time.
_LONGEST_SLEEP = 30.0
_RETRY_SECONDS = 15.0
_LONGEST_RETRY = 3600.0
_LEAST_JUMP = 60.0
_MOST_AT_ONCE = 20  # of one kind, so that handlers that hang hold up no other kind
_UNCHANGED = "kind = ? AND key = ? AND due_at = ? AND data = ?"


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    """Until the event is set or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


@dataclass(kw_only=True)
class Timers:
    db: Database
    plugs: Plugs
    signals: Signals
    jobs: Jobs
    has_connected: bool = False
    _without_chat: list[str] = field(default_factory=list)
    _firing: "set[tuple[str, str]]" = field(default_factory=set)
    _changed: asyncio.Event = field(default_factory=asyncio.Event)
    _latest_seen: float = float("inf")

    def on(self, kind: str, handler: TimerHandler, *, needs_chat: bool = True) -> None:
        """Set the handler for timers of this kind.

        After a crash or an error, `handler(key, data)` is called again, until it has returned once.
        """
        self.plugs.timers.add(kind, handler)
        if not needs_chat:
            self._without_chat.append(kind)

    def set(self, kind: str, key: str, due_at: float, data: Json | None = None) -> None:
        """Replaces the timer with this kind and key. A handler may set its own again."""
        row = kind, key, due_at, json.dumps(data or {}), clock.now()
        self.db.execute("REPLACE INTO timers (kind, key, due_at, data, set_at) VALUES (?, ?, ?, ?, ?)", *row)
        self.poke()

    def cancel(self, kind: str, key: str) -> None:
        self.db.execute("DELETE FROM timers WHERE kind = ? AND key = ?", kind, key)

    def due_at(self, kind: str, key: str) -> float | None:
        due: float | None = self.db.value("SELECT due_at FROM timers WHERE kind = ? AND key = ?", kind, key)
        return due

    def poke(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            self._follow_clock()
            sleep = _LONGEST_SLEEP
            for timer in self._earliest():
                if (left := timer["due_at"] - clock.now()) > 0:
                    sleep = min(sleep, left)
                    break
                if (identity := (timer["kind"], timer["key"])) not in self._firing:
                    self._firing.add(identity)
                    self.jobs.spawn(self._fire(timer))
                    self.poke()  # another may be due behind it
                    await asyncio.sleep(0)
                    break
            await wait_for_event(self._changed, sleep)

    def _earliest(self) -> list[sqlite3.Row]:
        """Return the earliest timers of the kinds that may fire one more, with at least one that is not
        firing yet.
        """
        kinds = [plug.name for plug in self.plugs.timers] if self.has_connected else self._without_chat
        firing = Counter(kind for kind, _ in self._firing)
        with_room = [kind for kind in kinds if firing[kind] < _MOST_AT_ONCE]
        sql = "SELECT * FROM timers WHERE +kind IN (SELECT value FROM json_each(?)) ORDER BY due_at LIMIT ?"
        return self.db.all(sql, json.dumps(with_room), len(self._firing) + 1)

    def _follow_clock(self) -> None:
        """If the clock was set back, make each timer that was set in the future wait its original delay from
        now.
        """
        now = clock.now()
        if now < self._latest_seen - _LEAST_JUMP:
            sql = "UPDATE timers SET due_at = due_at - set_at + ?1, set_at = ?1 WHERE set_at > ?1 + ?2"
            if self.db.execute(sql, now, _LEAST_JUMP).rowcount:
                self.signals.emit(ClockWentBack())
        self._latest_seen = now

    async def _fire(self, timer: sqlite3.Row) -> None:
        kind, key, due_at, data = identity = tuple(timer)[:4]
        plug, retry_in = self.plugs.timers.get(kind), None
        if plug and self.due_at(kind, key) == due_at:
            retry_in = min(_LONGEST_RETRY, _RETRY_SECONDS * 2.0 ** min(timer["failures"], 10))
            with plug as handle:
                try:
                    await handle(key, json.loads(data))
                    retry_in = None
                except Unavailable:
                    retry_in = _RETRY_SECONDS
        if retry_in is None:
            self.db.execute(f"DELETE FROM timers WHERE {_UNCHANGED}", *identity)
        else:
            sql = f"UPDATE timers SET due_at = ?, set_at = ?, failures = failures + 1 WHERE {_UNCHANGED}"
            self.db.execute(sql, clock.now() + retry_in, clock.now(), *identity)
        self._firing.discard((kind, key))
        self.poke()
