"""`delegate`: a task and its outcome travel through a chat's thread, so they work across hosts."""

from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from counsel.chat.incoming import CaughtUp
from counsel.config.roster import teammate_ids
from counsel.control.records import FeatureStatus, OpenTask
from counsel.core.envelope import shorten
from counsel.features.team.delegation.asking import PURPOSE, Asking
from counsel.features.team.delegation.endings import CHECK_TIMER, Endings
from counsel.features.team.delegation.outcomes import DEADLINE_TIMER, Outcomes
from counsel.features.team.delegation.pending import Pending
from counsel.features.team.delegation.steering import Steering
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.features.team.delegation.working import Working
from counsel.runtime import signals
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.interactions import Who
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("delegation", Path(__file__).with_name("migrations"))
    tasks, pending = Tasks(runtime.db), Pending(runtime)
    outcomes, working = Outcomes(runtime, tasks), Working(runtime, tasks)
    runtime.signals.on(signals.SortingRecords, partial(_sort, runtime, tasks))
    _set_up_asking(runtime, tasks, outcomes)
    _set_up_working(runtime, working, Endings(runtime, tasks, working, pending))
    _set_up_steering(runtime, tasks, Steering(runtime, tasks, outcomes, working, pending))


def _sort(runtime: Runtime, tasks: Tasks, event: signals.SortingRecords) -> None:
    for task in tasks.all():
        event.chat_ids.update((task.thread_id, task.chat_id))
        if event.are_known:
            tasks.change(task, conversation=runtime.upgrade.successor(task.conversation, task.chat_id).key)


def _set_up_asking(runtime: Runtime, tasks: Tasks, outcomes: Outcomes) -> None:
    plugs, asking = runtime.plugs, Asking(runtime, tasks)
    runtime.thread_opener.purposes[PURPOSE] = asking
    runtime.tools.add(
        asking.delegate,
        everyday=True,
        is_work=False,
        is_repeatable=True,
        when=lambda: bool(teammate_ids(runtime.config)),
    )
    plugs.routers.add("task talk", outcomes.route)
    plugs.wake_filters.add("task outcome", outcomes.take)
    plugs.presenters.add("task talk", outcomes.add_what_was_said)
    plugs.awaiting.add("tasks", asking.is_awaited_in)
    runtime.timers.on(DEADLINE_TIMER, outcomes.miss_deadline)
    runtime.signals.on(signals.HandedOver, outcomes.handed_over)
    for kind in (CaughtUp, signals.Reloaded):
        runtime.signals.on(kind, outcomes.fail_those_of_removed_workers)


def _set_up_working(runtime: Runtime, working: Working, endings: Endings) -> None:
    plugs, on = runtime.plugs, runtime.signals.on
    for tool in (working.finish_task, working.task_update, working.decline_task):
        runtime.tools.add(
            tool,
            everyday=tool == working.finish_task,
            is_work=False,
            is_repeatable=tool != working.task_update,
            when=lambda: bool(runtime.config.policy.teammates),
        )
    plugs.routers.add("task answer", working.route)
    plugs.wake_filters.add("task opening", working.accept)
    plugs.context.add("task", working.explain)
    plugs.text_filters.add("task mention", working.mark_mention)
    runtime.timers.on(CHECK_TIMER, endings.ask_late)
    on(signals.HandedOver, working.handed_over)
    on(signals.ChunkSettled, working.report_hold)
    on(signals.TurnStarted, endings.turn_started)
    on(signals.TurnEnded, endings.turn_ended)
    on(signals.EntryChanged, endings.entry_changed)
    on(WorkStopped, endings.work_stopped)
    for kind in (signals.Ready, signals.Slept):
        on(kind, endings.resume_lost_work)


def _set_up_steering(runtime: Runtime, tasks: Tasks, steering: Steering) -> None:
    plugs = runtime.plugs
    for tool in (steering.task_list, steering.task_extend, steering.task_cancel):
        runtime.tools.add(
            tool,
            is_repeatable=tool != steering.task_extend,
            when=lambda: bool(runtime.config.policy.teammates),
        )
    runtime.interactions.command(
        "tasks", "List the team's tasks, or cancel or extend one", steering.command, who=Who.LISTED
    )
    plugs.control.add("tasks", steering.records)
    plugs.control.add("task_cancel", steering.cancel)
    plugs.control.add("task_extend", steering.extend)
    plugs.wake_filters.add("task cancellation", steering.take_cancellation)
    plugs.status.add("tasks", lambda: FeatureStatus(tasks=[_describe(task) for task in tasks.open()]))
    runtime.signals.on(signals.MessageSeen, steering.take_notice)
    runtime.signals.on(signals.AccessLost, steering.on_access_lost)
    runtime.signals.on(signals.PersonErased, steering.on_person_erased)
    # A turn may have made a branch or a pull request.
    tasks.on_change = keep_fresh(runtime, "task card", steering.publish, after=[signals.TurnEnded])


def _describe(task: Task) -> OpenTask:
    return {
        "thread_id": task.thread_id,
        "direction": task.direction,
        "teammate": task.teammate,
        "task": shorten(" ".join(task.text.split()), 200),
        "chat_id": task.chat_id,
        "deadline": datetime.fromtimestamp(task.deadline, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
