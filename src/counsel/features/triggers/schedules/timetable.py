"""Keeps one durable timer for each schedule. Runs that were missed fall together into one."""

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.features.triggers.schedules.timing import Timing
from counsel.runtime.runtime import Runtime


class Timetable:
    def __init__(self, runtime: Runtime, timer: str) -> None:
        self._runtime = runtime
        self._timer = timer

    def start(self, key: str, timing: Timing) -> None:
        self._set(key, timing.next_after(clock.now(), self._runtime.config.zone))

    def stop(self, key: str) -> None:
        self._runtime.timers.cancel(self._timer, key)

    def refresh(self, key: str, timing: Timing) -> None:
        """After a start or a reload, since the team's time zone may have changed."""
        due = self._runtime.timers.due_at(self._timer, key)
        now = clock.now()
        # An interval is never further off than its length, unless the clock has gone back.
        if due is None or due > now + (timing.every or 0):
            self.start(key, timing)

    def advance(self, key: str, timing: Timing) -> float | None:
        """Set the next time, and return the one that fell due."""
        due = self._runtime.timers.due_at(self._timer, key)
        if due is not None:
            self._set(key, timing.next_after(max(due, clock.now()), self._runtime.config.zone, due))
        return due

    def preview(self, key: str, timing: Timing) -> list[str]:
        return timing.preview(self._runtime.timers.due_at(self._timer, key), self._runtime.config.zone)

    def require_future(self, timing: Timing) -> None:
        zone, now = self._runtime.config.zone, clock.now()
        if timing.next_after(now, zone) is None:
            raise CounselError(f"{timing} is not in the future. It is now {timing.preview(now, zone)[0]}.")

    def _set(self, key: str, due: float | None) -> None:
        if due is None:
            self.stop(key)
        else:
            self._runtime.timers.set(self._timer, key, due)
