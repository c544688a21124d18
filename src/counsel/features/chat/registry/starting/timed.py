"""Starts actions when their schedules fall due."""

from counsel.core import clock
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import origins
from counsel.features.chat.registry.definitions.entries import Schedule
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.run import State
from counsel.features.chat.registry.running.executor import Executor
from counsel.features.chat.registry.storage.store import Stored
from counsel.features.triggers.schedules.after_restore import AfterRestore
from counsel.features.triggers.schedules.timetable import Timetable

TIMER = "registry_schedule"
_LATE_TIMER = "registry_schedule_after_restore"


class Timed:
    def __init__(self, parts: Parts, executor: Executor) -> None:
        self._parts, self._executor = parts, executor
        self._timetable = Timetable(parts.runtime, TIMER)
        self._after_restore = AfterRestore(parts.runtime)
        parts.runtime.timers.on(_LATE_TIMER, self._run_late)

    def changed(self, ref: str, old: Stored | None, new: Stored | None) -> list[str]:
        """Returns its next three times. An interval keeps its beat unless the rule itself changed."""
        before, schedule = _live(old), _live(new)
        if schedule is None:
            self._timetable.stop(ref)
        elif before is None or str(before) != str(schedule) or before.every != schedule.every:
            self._timetable.start(ref, schedule)
        return self.upcoming(new)

    def upcoming(self, entry: Stored | None) -> list[str]:
        schedule = _live(entry)
        return self._timetable.preview(entry.ref, schedule) if entry and schedule else []

    def refresh(self) -> None:
        for entry in self._parts.store.section("schedules"):
            if schedule := _live(entry):
                self._timetable.refresh(entry.ref, schedule)

    async def fall_due(self, ref: str, _data: Json) -> None:
        runtime, entry = self._parts.runtime, self._parts.store.get(ref)
        if entry is None or (schedule := _live(entry)) is None:
            return
        with runtime.db.transaction():
            if (due := self._timetable.advance(ref, schedule)) is None:
                return
            why = f"due {schedule.preview(due, runtime.config.zone)[0]}"
            if not schedule.should_run(due, clock.now()):
                self._parts.audit.add(
                    "schedule", f"run {ref} v{entry.version}", why, "skipped: the agent was down"
                )
            elif self._after_restore.may_have_run(due):
                self._after_restore.hold(_LATE_TIMER, ref, due, f"`{ref}`")
            else:
                self._launch(entry, schedule, why)

    async def _run_late(self, ref: str, _data: Json) -> None:
        runtime, entry = self._parts.runtime, self._parts.store.get(ref)
        with runtime.db.transaction():
            runtime.timers.cancel(_LATE_TIMER, ref)
            if entry and (schedule := _live(entry)):
                self._launch(entry, schedule, "an owner had it run after a restore")

    def _launch(self, entry: Stored, schedule: Schedule, why: str) -> None:
        state = State(entry.ref, origins.of_channel(self._parts.runtime, schedule.channel_id))
        self._executor.launch(entry, state, "schedule", why)


def _live(entry: Stored | None) -> Schedule | None:
    return entry.entry if entry and isinstance(entry.entry, Schedule) and entry.is_enabled else None
