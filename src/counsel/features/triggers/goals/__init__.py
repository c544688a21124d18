"""Goals: work that goes on in rounds until a command or a judge says that it is done."""

from pathlib import Path

from counsel.features.triggers.goals import judge
from counsel.features.triggers.goals.activity import Activity
from counsel.features.triggers.goals.lifecycle import BUTTON, PURPOSE, TIMER, Lifecycle
from counsel.features.triggers.goals.rounds import Rounds
from counsel.features.triggers.goals.setting import CHANGE_BUTTON, Setting
from counsel.features.triggers.goals.spending import Spending
from counsel.features.triggers.goals.steering import Steering
from counsel.features.triggers.goals.store import Goals
from counsel.features.triggers.goals.turns import Turns
from counsel.runtime import signals
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.interactions import Who
from counsel.runtime.order import HoldKind
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime

_PROMPT = "To keep at something until it is achieved, or to keep it so, load the `goal_set` tool."


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("goals", Path(__file__).with_name("migrations"))
    goals = Goals(runtime.db)
    activity = Activity(runtime, goals)
    lifecycle = runtime.thread_opener.purposes[PURPOSE] = Lifecycle(runtime, goals, activity)
    runtime.timers.on(TIMER, Rounds(runtime, goals, activity, lifecycle).advance)
    runtime.signals.on(signals.AccessLost, lifecycle.access_lost)
    runtime.signals.on(signals.PersonErased, lifecycle.person_erased)
    runtime.plugs.session_setup.add("goal judge", judge.narrow)
    runtime.plugs.claude_hook("PreToolUse").add("goal judge", judge.before_tool)
    _follow_turns(runtime, Turns(runtime, goals, activity, lifecycle))
    _limit_spending(runtime, Spending(runtime, goals, activity, lifecycle))
    _offer(runtime, goals, lifecycle)


def _follow_turns(runtime: Runtime, turns: Turns) -> None:
    on = runtime.signals.on
    on(signals.HandedOver, turns.handed_over)
    on(signals.TurnStep, turns.step)
    on(signals.AnswerConcluded, turns.concluded)
    on(signals.TurnEnded, turns.ended)
    on(signals.EntryChanged, turns.entry_changed)
    on(WorkStopped, turns.work_stopped)


def _limit_spending(runtime: Runtime, spending: Spending) -> None:
    runtime.plugs.session_setup.add("goal budget", spending.meter)
    runtime.plugs.admission.add(HoldKind.GOAL_BUDGET, spending.hold)
    runtime.signals.on(signals.EntryChanged, spending.skip_idle_compaction)
    runtime.signals.on(signals.Spent, spending.book)
    runtime.signals.on(signals.TurnStep, spending.after_tool)


def _offer(runtime: Runtime, goals: Goals, lifecycle: Lifecycle) -> None:
    setting = Setting(runtime, goals, lifecycle)
    steering = Steering(runtime, goals, lifecycle, setting)
    runtime.tools.add(setting.goal_set, is_repeatable=True, needs_approval=True)
    runtime.plugs.session_setup.add("goals", lambda spec, _: spec.prompt.append(_PROMPT))
    runtime.interactions.command(
        "goals", "List, set, cancel or continue goals", steering.command, who=Who.LISTED
    )
    runtime.interactions.component(BUTTON, steering.clicked, who=Who.LISTED)
    runtime.interactions.component(CHANGE_BUTTON, setting.clicked, who=Who.LISTED)
    runtime.plugs.control.add("goals", steering.records)
    runtime.plugs.control.add("goal_cancel", steering.cancel)
    runtime.plugs.control.add("goal_continue", steering.resume)
    # `erase` runs no jobs, and a stopped agent's card stays as it is.
    runtime.signals.on(signals.PersonErased, lambda _: steering.publish())
    goals.on_change = keep_fresh(runtime, "goal card", steering.publish, after=[signals.AudienceChanged])
