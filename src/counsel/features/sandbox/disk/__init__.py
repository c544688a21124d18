"""Keeps the shells from taking the disk space that launchers need, and reports what the agent uses."""

from counsel.features.sandbox.disk.guard import Guard
from counsel.features.sandbox.disk.meter import TIMER, Meter
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded, TurnEnded, TurnStarted


def setup(runtime: Runtime) -> None:
    meter = Meter(runtime)
    guard = Guard(runtime, meter)
    runtime.plugs.services.add("disk", guard.run)
    runtime.plugs.admission.add(HoldKind.DISK, guard.hold)
    runtime.signals.on(TurnStarted, guard.on_turn)
    runtime.signals.on(TurnEnded, guard.on_turn_ended)
    runtime.signals.on(Reloaded, guard.on_reload)
    runtime.signals.on(TurnEnded, lambda event: meter.measure_later(event.turn.audience))
    runtime.timers.on(TIMER, meter.on_timer, needs_chat=False)
    runtime.plugs.status.add("disk", lambda: {"disk": meter.use()})
    runtime.plugs.control.add("disk", meter.report)
    runtime.plugs.health_checks.add("disk", meter.problem)
