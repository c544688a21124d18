"""Tells the owners when a schedule fails, or its chat if that is private: once, until it has worked again."""

from counsel.core import faults
from counsel.core.audiences import may_read
from counsel.core.components import NOBODY, Pings
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, TurnEnded
from counsel.store.inbox import State

_FAILING = "failing_schedules"
_MOST_REMEMBERED = 200


def tell(runtime: Runtime, wake: Wake, why: str) -> None:
    if _id_of(wake) in (failing := runtime.db.get(_FAILING, [])):
        return
    runtime.db.put(_FAILING, [*failing, _id_of(wake)][-_MOST_REMEMBERED:])
    text = f"The schedule `{wake.meta['schedule']}` failed. {why}"
    owners = Pings(runtime.config.team.owners)  # `why` can quote a command
    home = runtime.audiences.of(runtime.config.agent.home_channel)
    if may_read(home, runtime.audiences.of(wake.chat_id)):
        runtime.delivery.tell_owners(text, pings=owners)
    else:
        runtime.delivery.notice(wake.chat_id, text, pings=NOBODY)


def _id_of(wake: Wake) -> str:
    """The registry's schedules have only their names."""
    return wake.key.split(":")[1] if wake.source is Source.SCHEDULE else wake.meta["schedule"]


def forget(runtime: Runtime, name: str) -> None:
    runtime.db.put(_FAILING, [other for other in runtime.db.get(_FAILING, []) if other != name] or None)


def watch(runtime: Runtime) -> None:
    def tell_of_turn(wake: Wake, why: str) -> None:
        if "schedule" in wake.meta:
            queue = f"counselctl queue {runtime.config.name}"
            tell(runtime, wake, f"{why} `{queue}` shows whether its run still waits or was set aside.")

    def turn_ended(event: TurnEnded) -> None:
        if event.fault:
            for wake in event.turn.wakes:
                tell_of_turn(wake, faults.notice(event.fault, runtime.config.name))

    def entry_changed(event: EntryChanged) -> None:
        entry = event.entry
        if entry.state is State.FAILED:
            tell_of_turn(entry.wake, f"{entry.reason.capitalize()}.")
        elif entry.state is State.DONE and "schedule" in entry.wake.meta:
            forget(runtime, _id_of(entry.wake))

    runtime.signals.on(TurnEnded, turn_ended)
    runtime.signals.on(EntryChanged, entry_changed)
