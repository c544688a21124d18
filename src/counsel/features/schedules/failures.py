"""Tells the owners when a scheduled turn fails: once, until that schedule has worked again."""

from counsel.core import faults
from counsel.core.types import Wake
from counsel.runtime.events import EntryChanged, TurnEnded
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import State

_FAILING = "failing_schedules"
_MOST_REMEMBERED = 200


def watch(runtime: Runtime) -> None:
    def tell(wake: Wake, why: str) -> None:
        failing, name = runtime.db.get(_FAILING, []), wake.meta.get("schedule")
        if name and name not in failing:
            runtime.db.put(_FAILING, [*failing, name][-_MOST_REMEMBERED:])
            runtime.delivery.tell_owners(
                f"The schedule `{name}` failed. {why} `counselctl queue {runtime.config.name}` shows "
                "whether its run still waits or was set aside."
            )

    def turn_ended(event: TurnEnded) -> None:
        if event.fault:
            for wake in event.turn.wakes:
                tell(wake, faults.notice(event.fault, runtime.config.name))

    def entry_changed(event: EntryChanged) -> None:
        entry = event.entry
        if not (name := entry.wake.meta.get("schedule")):
            return
        if entry.state is State.FAILED:
            tell(entry.wake, f"{entry.reason.capitalize()}.")
        elif entry.state is State.DONE:
            runtime.db.put(
                _FAILING, [other for other in runtime.db.get(_FAILING, []) if other != name] or None
            )

    runtime.events.on(TurnEnded, turn_ended)
    runtime.events.on(EntryChanged, entry_changed)
