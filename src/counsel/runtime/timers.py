"""Timers that outlive the process. One that fell due while the agent was down fires at the start."""

import asyncio
import json
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from typing import Any

from counsel.core import clock
from counsel.core.errors import Unavailable
from counsel.core.log import log
from counsel.core.types import Json
from counsel.store.database import Database

# Sleeping goes by the monotonic clock, so a jump of the wall clock is noticed within this time.
_LONGEST_SLEEP = 30.0
_RETRY_SECONDS = 15.0
_MOST_AT_ONCE = 20

Handler = Callable[[str, Json], Awaitable[None]]


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    """Until the event is set or the time is up."""
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()


class Timers:
    def __init__(self, db: Database, spawn: Callable[[Coroutine[Any, Any, None]], object]) -> None:
        self._db = db
        self._spawn = spawn
        self._handlers: dict[str, Handler] = {}
        self._firing: set[tuple[str, str]] = set()
        self._changed = asyncio.Event()

    def on(self, kind: str, handler: Handler) -> None:
        """`handler(key, data)` runs at least once: again after a crash, or if it raises Unavailable."""
        self._handlers[kind] = handler

    def set(self, kind: str, key: str, due_at: float, data: Json | None = None) -> None:
        """Replaces the timer with this kind and key. A handler may set its own again."""
        self._db.execute("REPLACE INTO timers VALUES (?, ?, ?, ?)", kind, key, due_at, json.dumps(data or {}))
        self.poke()

    def cancel(self, kind: str, key: str) -> None:
        self._db.execute("DELETE FROM timers WHERE kind = ? AND key = ?", kind, key)

    def due_at(self, kind: str, key: str) -> float | None:
        due: float | None = self._db.value("SELECT due_at FROM timers WHERE kind = ? AND key = ?", kind, key)
        return due

    def poke(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            self._changed.clear()
            sleep = _LONGEST_SLEEP
            for timer in self._db.all("SELECT * FROM timers ORDER BY due_at LIMIT ?", _MOST_AT_ONCE):
                if (left := timer["due_at"] - clock.now()) > 0:
                    sleep = min(sleep, left)
                    break
                if (identity := (timer["kind"], timer["key"])) not in self._firing:
                    self._firing.add(identity)
                    self._spawn(self._fire(timer))
            await wait_for_event(self._changed, sleep)

    async def _fire(self, timer: sqlite3.Row) -> None:
        kind, key, due_at, data = timer
        unchanged = "kind = ? AND key = ? AND due_at = ? AND data = ?"
        try:
            if self.due_at(kind, key) == due_at:
                await self._handlers[kind](key, json.loads(data))
        except Unavailable:
            self._db.execute(
                f"UPDATE timers SET due_at = ? WHERE {unchanged}", clock.now() + _RETRY_SECONDS, *timer
            )
        except sqlite3.OperationalError:
            raise
        except Exception:
            log("bug", f"The timer {kind} failed", logging.ERROR, trace=True)
        self._db.execute(f"DELETE FROM timers WHERE {unchanged}", *timer)
        self._firing.discard((kind, key))
        self.poke()
