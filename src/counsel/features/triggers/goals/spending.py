"""Books a goal's requests to it, and refuses the request that would take it past its budget."""

import asyncio
from collections import Counter
from dataclasses import dataclass

from counsel.claude import stream as claude
from counsel.claude.spec import SessionSpec
from counsel.core.costs import dollars
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.spend import Charge, Demand, Meter, RequestRefused
from counsel.core.types import Hold, Json, Wake
from counsel.features.triggers.goals.activity import Activity, is_goal_work
from counsel.features.triggers.goals.lifecycle import Lifecycle
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, Spent, TurnStep
from counsel.runtime.timers import wait_for_event
from counsel.store.inbox import State

OUT_OF_BUDGET = "its budget is spent"
_LOOK_AGAIN_SECONDS = 1.0


def why_spent(goal: Goal) -> str:
    return f"more work would not fit its budget of {dollars(goal.limit_usd)}"


class Spending:
    def __init__(self, runtime: Runtime, goals: Goals, activity: Activity, lifecycle: Lifecycle) -> None:
        self._runtime = runtime
        self._goals = goals
        self._activity = activity
        self._lifecycle = lifecycle
        self._in_flight: Counter[str] = Counter()  # requests, by goal
        self._one_ended = asyncio.Event()

    def meter(self, spec: SessionSpec, session: Session) -> None:
        if spec.meter and self._goals.served_by(session):
            spec.meter = _GoalMeter(self, spec.meter, session.key)

    def book(self, event: Spent) -> None:
        if goal := self._activity.paying_for(event.conversation, event.turn):
            self._goals.book(goal, event.usd)

    def after_tool(self, step: TurnStep) -> None:
        """Requests to a cloud provider can bypass the proxy, so the budget is also checked between steps."""
        turn, event = step.turn, step.event
        if isinstance(event, claude.ToolFinished) and turn.open_tools.keys() <= {event.id}:
            goal = self._activity.paying_for(turn.conversation, turn)
            if goal and not goal.can_afford():
                self._stop(goal)

    def hold(self, wake: Wake) -> Hold | None:
        """Otherwise a task's result, a review or a schedule would carry the work on past the budget."""
        goal = self._activity.goal_of(wake.conversation) if is_goal_work(wake) else None
        if goal and goal.cut_off:
            return Hold("its goal is being ended")
        if goal is None or goal.state != "spent":
            return None
        notice = "More has come for this goal. It waits until the goal is continued or cancelled."
        return Hold("its goal has spent its budget", notice, key=f"goal:{goal.id}:{goal.revision}")

    def skip_idle_compaction(self, event: EntryChanged) -> None:
        """It would be paid for outside the budget, and while the goal has nothing to do."""
        entry, wake = event.entry, event.entry.wake
        is_due = wake.source is Source.IDLE_COMPACT and entry.state is State.WAITING
        if is_due and self._activity.goal_of(wake.conversation):
            self._runtime.inbox.drop([entry], "its session is a goal's")

    async def admit(self, inner: Meter, conversation: str, demand: Demand) -> Charge:
        """Requests run side by side only while the budget has room for all of them."""
        while (goal := self._payer(conversation)) and not self._has_room(goal):
            if not self._in_flight[goal.id]:
                self._stop(goal)
                raise RequestRefused("Counsel refused this request, because its goal has spent its budget.")
            self._one_ended.clear()
            await wait_for_event(self._one_ended, _LOOK_AGAIN_SECONDS)
        if goal is None:
            return await inner.admit(demand)
        self._in_flight[goal.id] += 1
        try:
            return _GoalCharge(self, await inner.admit(demand), goal.id)
        except BaseException:
            self.close(goal.id, 0.0)
            raise

    def spent_by(self, goal_id: str) -> float:
        goal = self._goals.get(goal_id)
        return goal.spent_usd if goal else 0.0

    def close(self, goal_id: str, usd: float) -> None:
        self._in_flight -= Counter([goal_id])
        self._one_ended.set()
        if (goal := self._goals.get(goal_id)) and usd > goal.dearest_usd:
            self._goals.change(goal, dearest_usd=usd)

    def _stop(self, goal: Goal) -> None:
        with self._runtime.db.transaction():
            self._lifecycle.cut_off(goal, OUT_OF_BUDGET)
            self._activity.call_off(goal, "its goal has spent its budget")

    def _has_room(self, goal: Goal) -> bool:
        return goal.can_afford(self._in_flight[goal.id] + 1)

    def _payer(self, key: str) -> Goal | None:
        conversation = self._runtime.conversations.get(key)
        is_awake = conversation is not None and conversation.is_awake
        return self._activity.paying_for(key, conversation.turn) if conversation and is_awake else None


@dataclass(frozen=True)
class _GoalMeter:
    spending: Spending
    inner: Meter
    conversation: str

    async def admit(self, demand: Demand) -> Charge:
        return await self.spending.admit(self.inner, self.conversation, demand)


@dataclass
class _GoalCharge:
    spending: Spending
    inner: Charge
    goal_id: str
    usd: float = 0.0

    def book(self, model: str, usage: Json) -> None:
        before = self.spending.spent_by(self.goal_id)
        self.inner.book(model, usage)  # which signals `Spent`
        self.usd += self.spending.spent_by(self.goal_id) - before

    def close(self) -> None:
        self.inner.close()
        self.spending.close(self.goal_id, self.usd)
