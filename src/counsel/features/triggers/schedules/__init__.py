"""Lets every agent wake itself: by cron, at an interval, or once."""

from pathlib import Path

from counsel.features.triggers.schedules import after_restore, failures, leavers
from counsel.features.triggers.schedules.fresh_sessions import FreshSessions
from counsel.features.triggers.schedules.tools import ScheduleTools
from counsel.features.triggers.schedules.wakes import CHECK_TIMER, LATE_TIMER, TIMER, Schedules
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ClockWentBack, EntryChanged, Ready, Reloaded, SortingRecords, TurnEnded

_PROMPT = "For reminders and recurring work, load the `schedule_create` tool with ToolSearch."


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("schedules", Path(__file__).with_name("migrations"))
    fresh = FreshSessions(runtime)
    schedules = Schedules(runtime, fresh)
    tools = ScheduleTools(runtime, schedules)
    runtime.tools.add(tools.schedule_create, needs_approval=True)
    runtime.tools.add(tools.schedule_list, is_repeatable=True)
    runtime.tools.add(tools.schedule_cancel)
    runtime.timers.on(TIMER, schedules.fall_due, needs_chat=False)
    runtime.timers.on(CHECK_TIMER, schedules.check, needs_chat=False)
    runtime.plugs.services.add("restored jobs", schedules.look_for_a_restore)
    runtime.timers.on(LATE_TIMER, schedules.run_late, needs_chat=False)
    runtime.timers.on(after_restore.CARD_TIMER, schedules.after_restore.ask)
    runtime.interactions.component(after_restore.BUTTON, schedules.after_restore.clicked, who=Who.OWNER)
    runtime.plugs.session_setup.add("job model", fresh.choose_model)
    runtime.signals.on(SortingRecords, schedules.sort)
    runtime.signals.on(EntryChanged, schedules.record)
    runtime.signals.on(Ready, schedules.refresh)
    runtime.signals.on(TurnEnded, schedules.record_failure)
    runtime.signals.on(ClockWentBack, schedules.refresh)
    runtime.signals.on(Reloaded, schedules.refresh)
    runtime.plugs.session_setup.add("schedules", lambda spec, _: spec.prompt.append(_PROMPT))
    runtime.plugs.control.add("schedules", schedules.listing)
    runtime.plugs.control.add("schedule_wakes", lambda: {r["id"]: r["last_wake"] for r in schedules.rows()})
    runtime.plugs.control.add("schedule_cancel", lambda key: schedules.cancel(schedules.find(key)))
    runtime.plugs.control.add("schedule_run", lambda key: schedules.run_now(schedules.find(key)))
    failures.watch(runtime)
    leavers.watch(runtime, schedules)
