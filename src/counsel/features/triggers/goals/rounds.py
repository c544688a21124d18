"""Takes a goal from one round to the next. Each goal has one durable timer, which calls `advance`."""

from contextlib import suppress

from counsel.core import clock
from counsel.core.audiences import may_read
from counsel.core.durations import format_duration
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.triggers.goals import checking, judge, wakes
from counsel.features.triggers.goals.activity import Activity
from counsel.features.triggers.goals.checking import Result
from counsel.features.triggers.goals.lifecycle import TIMER, Lifecycle
from counsel.features.triggers.goals.setting import CHECK
from counsel.features.triggers.goals.spending import OUT_OF_BUDGET, why_spent
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.features.triggers.schedules import conditions
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime

MOST_IDLE_ROUNDS = 3
_LOOK_AGAIN = 10.0  # no signal tells of every end of a wait, and a look costs a few queries
_CHECK_WHILE_WAITING = 300.0  # somebody else may meet the goal meanwhile
_TRIES_TO_START = 3
_BUSY_ELSEWHERE = (HoldKind.NO_PLACE, HoldKind.TAKEOVER)  # holds that need not keep a command from running


class Rounds:
    def __init__(self, runtime: Runtime, goals: Goals, activity: Activity, lifecycle: Lifecycle) -> None:
        self._runtime = runtime
        self._goals = goals
        self._activity = activity
        self._lifecycle = lifecycle

    async def advance(self, goal_id: str, data: Json) -> None:
        await self._refresh_asker(goal_id)
        goal = self._goals.get(goal_id)
        if goal is None or not (goal.is_live and goal.chat_id) or (goal := self._with_its_chat(goal)) is None:
            return
        probe = wakes.probe(goal, self._activity.session(goal))
        if goal.cut_off == OUT_OF_BUDGET:
            await self._check_a_last_time(goal)
        elif goal.cut_off:
            self._lifecycle.end(goal, "stuck", goal.cut_off)
        elif hold := self._runtime.wakes.admit(probe, but=_BUSY_ELSEWHERE):
            self._wait(goal, f"it is held: {hold.reason}")
        elif goal.state == "working" and self._activity.is_busy(goal):
            self._wait(goal, "")
        elif goal.terms.check is None:
            await self._advance_by_judge(goal)
        elif self._is_check_due(goal):
            await self._advance_by_check(goal, goal.terms.check, data.get("failed_starts", 0))
        else:
            self._go_on(goal)

    async def _refresh_asker(self, goal_id: str) -> None:
        """Their roles may have changed since they set the goal."""
        if (goal := self._goals.get(goal_id)) and goal.is_live:
            asker = await self._runtime.people.refreshed(goal.asker)
            if asker != goal.asker and self._goals.get(goal_id):
                self._goals.change(goal, asker=asker)

    def _with_its_chat(self, goal: Goal) -> Goal | None:
        """Follow a change of who can see the goal's chat. None if that has ended the goal."""
        audience = self._runtime.audiences.known(goal.chat_id) or goal.audience
        if may_read(audience, goal.audience):
            return goal if audience == goal.audience else self._goals.change(goal, audience=audience)
        with self._runtime.db.transaction():
            self._lifecycle.withdraw(goal, "because who can see its chat has changed")
        return None

    def _is_check_due(self, goal: Goal) -> bool:
        if goal.state == "met" or goal.has_news or goal.checked_at is None:
            return True
        if self._activity.awaited(goal):
            return clock.now() >= goal.checked_at + (goal.terms.every or _CHECK_WHILE_WAITING)
        return self._goals.open_round(goal) is not None or clock.now() >= _next_round_at(goal)

    async def _advance_by_check(self, goal: Goal, command: str, failed_starts: int) -> None:
        runtime, session = self._runtime, self._activity.session(goal)
        if why := conditions.obstacle(runtime, command, goal.asker, CHECK, is_approved=goal.is_approved):
            if current := self._unchanged(goal):
                self._lifecycle.end(current, "stuck", f"its check {why}")
            return
        has_new_files = await self._has_new_files(goal)  # before the check, which may write files too
        try:
            result = await checking.run_check(runtime, session, command)
        except CounselError as error:
            if failed_starts + 1 < _TRIES_TO_START:
                runtime.timers.set(TIMER, goal.id, clock.now() + 60, {"failed_starts": failed_starts + 1})
            elif current := self._unchanged(goal):
                self._lifecycle.end(current, "stuck", f"its check cannot start: {str(error).rstrip('.')}")
            return
        files = "" if result.is_met else await checking.fingerprint(runtime, session)
        if current := self._unchanged(goal):
            has_new_output = not checking.is_same_output(result.output, goal.output)
            self._take(current, result, files, is_progress=has_new_files or has_new_output)

    async def _check_a_last_time(self, goal: Goal) -> None:
        """The step that used the budget up may have met the goal."""
        runtime, command, result = self._runtime, goal.terms.check, None
        asker = goal.asker
        if command and not conditions.obstacle(runtime, command, asker, CHECK, is_approved=goal.is_approved):
            with suppress(CounselError):
                result = await checking.run_check(runtime, self._activity.session(goal), command)
        if (current := self._goals.get(goal.id)) and current.cut_off == OUT_OF_BUDGET:
            if result and result.is_met:
                self._take(current, result, "", is_progress=True)
            else:
                self._lifecycle.end(current, "spent", why_spent(current))

    async def _advance_by_judge(self, goal: Goal) -> None:
        runtime, running = self._runtime, self._goals.open_round(goal)
        if self._activity.awaited(goal) or (running is None and clock.now() < _next_round_at(goal)):
            self._go_on(goal)
        elif running and running.verdict is None:
            if not goal.can_afford():
                self._lifecycle.end(goal, "spent", why_spent(goal))
                return
            with runtime.db.transaction():
                goal = self._goals.change(goal, revision=goal.revision + 1)
                self._wait(goal, "")
                wake = wakes.for_judge(goal, self._goals.rounds(goal), judge.fresh_session(runtime, goal))
                runtime.submit(wake, "a round of a goal is to be judged")
        else:
            files = await checking.fingerprint(runtime, self._activity.session(goal))
            result = judge.result_of(running.verdict or "") if running else Result(False, goal.output)
            if current := self._unchanged(goal):
                # A judge words the same verdict differently each time, so only files show progress.
                self._take(current, result, files, is_progress=_differ(goal, files))

    async def _has_new_files(self, goal: Goal) -> bool:
        if not goal.may_have_written:
            return False
        return _differ(goal, await checking.fingerprint(self._runtime, self._activity.session(goal)))

    def _unchanged(self, goal: Goal) -> Goal | None:
        """The goal as it is now, unless it was changed or worked on while a command ran."""
        current = self._goals.get(goal.id)
        if current is None or not current.is_live:
            return None
        is_busy = current.state == "working" and self._activity.is_busy(current)
        if current.revision != goal.revision or is_busy:
            self._lifecycle.look_at(current)
            return None
        return current

    def _take(self, goal: Goal, result: Result, files: str, *, is_progress: bool) -> None:
        goals, running = self._goals, self._goals.open_round(goal)
        with self._runtime.db.transaction():
            seen = {"output": result.output, "files": files, "checked_at": clock.now()}
            goal = goals.change(goal, has_news=False, may_have_written=False, **seen)
            if running:
                is_progress = is_progress or bool(running.made_progress)
                goals.change_round(running, output=result.output, made_progress=is_progress)
            if result.is_met:
                if goal.worked_at is not None:  # a check can lag behind the round that has met it, as CI does
                    goals.change_round(goals.rounds(goal)[-1], outcome="met", output=result.output)
                self._meet(goal)
                return
            if goal.state == "met":
                goal = self._lifecycle.relapse(goal)
            if running and not self._activity.awaited(goal):
                goals.change_round(running, outcome="progress" if is_progress else "no change")
                goal = goals.change(goal, idle_rounds=0 if is_progress else goal.idle_rounds + 1)
            self._go_on(goal, is_checked=True)

    def _meet(self, goal: Goal) -> None:
        if goal.state == "met":
            self._lifecycle.look_at(self._noted(goal, _why_met(goal)), clock.now() + (goal.terms.every or 0))
        else:
            self._lifecycle.end(goal, "met", _why_met(goal))

    def _go_on(self, goal: Goal, *, is_checked: bool = False) -> None:
        """The goal is not met: wait, give up, or begin a round."""
        if awaited := self._activity.awaited(goal):
            self._wait(goal, f"it waits for {awaited}")
        elif goal.idle_rounds >= MOST_IDLE_ROUNDS:
            what = "neither a file nor the check's output" if goal.terms.check else "no file"
            self._lifecycle.end(goal, "stuck", f"{MOST_IDLE_ROUNDS} rounds have changed {what}")
        elif not goal.can_afford():
            self._lifecycle.end(goal, "spent", why_spent(goal))
        elif is_checked and clock.now() >= _next_round_at(goal):
            self._begin_round(goal)
        else:
            paced = f"its rounds are {format_duration(goal.terms.every or 0)} apart"
            self._lifecycle.look_at(self._noted(goal, paced), _next_round_at(goal))

    def _begin_round(self, goal: Goal) -> None:
        earlier, number = self._goals.rounds(goal), self._goals.begin_round(goal)
        self._wait(self._goals.change(goal, worked_at=clock.now(), has_news=True), "")
        wake = wakes.for_round(goal, number, earlier, self._activity.session(goal))
        self._runtime.submit(wake, "a goal is not met")

    def _wait(self, goal: Goal, note: str) -> None:
        self._lifecycle.look_at(self._noted(goal, note), clock.now() + _LOOK_AGAIN)

    def _noted(self, goal: Goal, note: str) -> Goal:
        return goal if goal.note == note else self._goals.change(goal, note=note)


def _next_round_at(goal: Goal) -> float:
    """The pace counts from the last turn, so that a merge has that long to show in the check."""
    if goal.worked_at is None or goal.worked_at > clock.now():  # the clock may have been set back
        return 0.0
    return goal.worked_at + (goal.terms.every or 0)


def _differ(goal: Goal, files: str) -> bool:
    """Other sessions write in the workspace too, so a round that only read has changed no file."""
    return bool(goal.may_have_written) and (not files or files != goal.files)


def _why_met(goal: Goal) -> str:
    return "its check passes" if goal.terms.check else "the judge says so"
