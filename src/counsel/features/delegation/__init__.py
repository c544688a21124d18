"""`delegate`: a task and its outcome travel through a Discord thread, so they work across hosts."""

from datetime import UTC, datetime
from pathlib import Path

from counsel.config.roster import teammate_ids
from counsel.core.envelope import shorten
from counsel.core.types import Json
from counsel.features.delegation.asking import DEADLINE_TIMER, Asking
from counsel.features.delegation.tasks import Task, Tasks
from counsel.features.delegation.working import Working
from counsel.runtime.events import EntryChanged, TurnEnded, TurnStarted
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("delegation", Path(__file__).with_name("migrations"))
    tasks = Tasks(runtime.db)
    asking, working = Asking(runtime, tasks), Working(runtime, tasks)

    runtime.tools.add(
        asking.delegate, everyday=True, is_work=False, when=lambda: bool(teammate_ids(runtime.config))
    )
    runtime.intake.routers.append(asking.route)
    runtime.intake.wake_filters += [asking.take_outcome, working.accept]
    runtime.preparers.append(asking.add_what_was_said)
    runtime.timers.on(DEADLINE_TIMER, asking.miss_deadline)
    runtime.awaiting.append(lambda chat_id: any(task.chat_id == chat_id for task in tasks.open("to")))

    runtime.tools.add(working.decline_task, is_work=False, when=lambda: bool(runtime.config.policy.teammates))
    runtime.context.append(working.explain)
    runtime.events.on(TurnStarted, working.turn_started)
    runtime.events.on(TurnEnded, working.turn_ended)
    runtime.events.on(EntryChanged, working.entry_changed)

    runtime.status_fields["tasks"] = lambda: [_describe(task) for task in tasks.open()]


def _describe(task: Task) -> Json:
    return {
        "thread_id": task.thread_id,
        "direction": task.direction,
        "teammate": task.teammate,
        "task": shorten(" ".join(task.text.split()), 200),
        "chat_id": task.chat_id,
        "deadline": datetime.fromtimestamp(task.deadline, UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
    }
