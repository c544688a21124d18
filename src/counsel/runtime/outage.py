"""While Claude is failing, holds the queue and tells each waiting chat once. It outlives a restart."""

import logging
from dataclasses import replace
from typing import TYPE_CHECKING

from counsel.core import clock, faults
from counsel.core.faults import Fault
from counsel.core.log import log
from counsel.core.types import Hold, Json, Wake
from counsel.store.inbox import State

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime


class Outage:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._current: Json | None = runtime.db.get("outage")

    @property
    def problem(self) -> str | None:
        return f"Claude is failing: {self._current['kind'].replace('_', ' ')}" if self._current else None

    def record(self, fault: Fault, chat_id: str | None) -> None:
        now, runtime = clock.now(), self._runtime
        earlier = self._ongoing() or {"began": now, "failures": 0}
        failures = earlier["failures"] + 1
        self._save(
            {
                "began": earlier["began"],
                "failures": failures,
                "failed_at": now,
                "kind": fault.kind,
                "until": faults.retry_at(fault, failures, now),
                "is_stated": fault.resets_at is not None,
                "notice": faults.notice(fault, runtime.config.name),
            }
        )
        runtime.report(f"Claude failed ({fault.kind}): {fault.detail}")
        if chat_id:
            runtime.tell_held(chat_id, self._hold())

    def end(self) -> None:
        if self._current:
            self._save(None)
            log("fault", "Claude works again", logging.INFO)
            self._runtime.poke()

    def try_now(self) -> None:
        """After a start or a reload, which may have mended it. A stated reset time stands."""
        if self._current and not self._current["is_stated"]:
            self._save({**self._current, "until": 0})

    def check(self, wake: Wake) -> Hold | None:
        if not self._current:
            return None
        left = self._current["until"] - clock.now()
        # A wait longer than any that is chosen here means that the clock was set back.
        is_over = left <= 0 or (left > faults.LONGEST_WAIT and not self._current["is_stated"])
        if is_over:
            return None
        return replace(self._hold(), notice="") if wake.is_quiet else self._hold()

    def _ongoing(self) -> Json | None:
        """None if all that it held has left the queue: no turn was tried since, so it may have been over."""
        inbox, outage = self._runtime.inbox, self._current
        if outage is None or (oldest := inbox.oldest_waiting()) is None:
            return outage
        oldest = min([oldest, *(entry.created_at for entry in inbox.in_state(State.CLAIMED))])
        return outage if oldest <= outage.get("failed_at", oldest) else None

    def _hold(self) -> Hold:
        assert self._current and self.problem
        key = f"outage:{self._current['began']}:{self._current['kind']}"
        return Hold(self.problem, self._current["notice"], key, self._current["until"])

    def _save(self, outage: Json | None) -> None:
        self._current = outage
        self._runtime.db.put("outage", outage)
