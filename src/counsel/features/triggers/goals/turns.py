"""Follows the turns in a goal's sessions: what they report, whether they may have written, how they end."""

from counsel.claude import stream as claude
from counsel.claude.spec import MCP_PREFIX
from counsel.core import clock
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK
from counsel.features.triggers.goals.activity import Activity, is_goal_work
from counsel.features.triggers.goals.lifecycle import Lifecycle
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AnswerConcluded, EntryChanged, HandedOver, TurnEnded, TurnStep
from counsel.runtime.turn import Outcome, Turn
from counsel.store.inbox import State

_LONGEST_REPORT = 12_000
_ONLY_READ = ("Read", "Grep", "Glob", "WebFetch", "WebSearch", "ToolSearch", f"{MCP_PREFIX}reply")


class Turns:
    def __init__(self, runtime: Runtime, goals: Goals, activity: Activity, lifecycle: Lifecycle) -> None:
        self._runtime = runtime
        self._goals = goals
        self._activity = activity
        self._lifecycle = lifecycle

    def handed_over(self, event: HandedOver) -> None:
        """A round's last text is posted, though nobody is owed an answer."""
        turn = event.turn
        if (goal := self._working_goal(turn)) and turn.session.kind is not SessionKind.JUDGE:
            turn.addressed |= any(entry.wake.source is Source.GOAL for entry in event.entries)
            self._goals.change(goal, has_news=True, revision=goal.revision + 1)

    def step(self, step: TurnStep) -> None:
        may_write = isinstance(step.event, claude.ToolUsed) and step.event.name not in _ONLY_READ
        if may_write and (goal := self._working_goal(step.turn)) and not goal.may_have_written:
            self._goals.change(goal, may_have_written=True)

    def concluded(self, event: AnswerConcluded) -> None:
        turn = event.turn
        if (goal := self._working_goal(turn)) is None or (running := self._goals.open_round(goal)) is None:
            return
        mask = self._runtime.redactor.mask
        if turn.session.kind is SessionKind.JUDGE:
            self._goals.change_round(running, verdict=mask(turn.final_text))
        elif any(map(is_goal_work, turn.wakes)):
            report = f"{running.report}\n\n{mask(self._said_in(turn))}".strip()
            self._goals.change_round(running, report=report[-_LONGEST_REPORT:], verdict=None)

    def ended(self, event: TurnEnded) -> None:
        turn = event.turn
        if (goal := self._working_goal(turn)) is None or self._runtime.is_stopping:
            return
        is_for_the_goal = any(map(is_goal_work, turn.wakes))
        if event.outcome is Outcome.STOPPED and is_for_the_goal and not self._activity.queued(goal):
            self._lifecycle.cut_off(goal, "its work was stopped")
            return
        if goal.worked_at is not None and is_for_the_goal:
            goal = self._goals.change(goal, worked_at=clock.now())
        self._lifecycle.look_at(goal)

    def entry_changed(self, event: EntryChanged) -> None:
        """Whoever stops a round does not want the next one to start by itself."""
        entry = event.entry
        if entry.wake.source is Source.GOAL and entry.state in (State.DROPPED, State.FAILED):
            goal = self._goals.get(entry.wake.key.split(":")[1])
            if goal and goal.state == "working":
                self._lifecycle.cut_off(goal, f"its round was cut off ({entry.reason})")

    def work_stopped(self, event: WorkStopped) -> None:
        for goal in self._goals.all():
            if goal.state == "working" and goal.has_thread and goal.chat_id in event.chat_ids:
                self._lifecycle.cut_off(goal, f"its work was cut off ({event.reason})")

    def _working_goal(self, turn: Turn) -> Goal | None:
        goal = self._goals.served_by(turn.session)
        return goal if goal and goal.state == "working" else None

    def _said_in(self, turn: Turn) -> str:
        chunks = self._runtime.outbox.of_turns({turn.id, *turn.earlier_tries})
        texts = (chunk.text for chunk in chunks if chunk.chat_id == turn.chat_id)
        return "\n".join(text for text in texts if not text.startswith(NOTICE_MARK)) or turn.final_text
