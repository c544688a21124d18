"""What follows when a worker stops without saying how its task stands. The asker always hears of an end."""

import secrets
from dataclasses import dataclass
from enum import Enum, auto

from counsel.core import clock
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Json, Wake
from counsel.core.wake_data import WakeData
from counsel.features.team.delegation.pending import Pending
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.features.team.delegation.working import Working
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, TurnEnded, TurnStarted
from counsel.runtime.turn import Outcome, Turn
from counsel.store.inbox import State

CHECK_TIMER = "task-check"
_BACKGROUND_PATIENCE = 600.0
_ASK = (
    "You have stopped, but your task is still open. If it is done, call `finish_task` with the result. If "
    "not, go on, or call `task_update`. If you call neither, what you have said here becomes the result."
)
_LOST = (
    "Your background work for this task was cut off by a restart, and will not report. Check how far it got, "
    "and run it again, or end the task with `finish_task`."
)


class Next(Enum):
    STAY_OPEN = auto()
    ASK_NOW = auto()
    ASK_LATER = auto()
    FINISH = auto()


def after_turn(*, is_pending: bool, has_background_work: bool, was_asked: bool, by_terminal: bool) -> Next:
    """Background work may be a build, which will report, or a server, which never will."""
    if is_pending:
        return Next.STAY_OPEN
    if by_terminal:  # a person's answer is meant as it stands
        return Next.FINISH
    if has_background_work:
        return Next.ASK_LATER
    return Next.FINISH if was_asked else Next.ASK_NOW


@dataclass
class _Before:
    background: frozenset[str] = frozenset()  # what ran for the task when the turn began


class Endings:
    def __init__(self, runtime: Runtime, tasks: Tasks, working: Working, pending: Pending) -> None:
        self._runtime = runtime
        self._tasks = tasks
        self._working = working
        self._pending = pending

    def turn_started(self, event: TurnStarted) -> None:
        if task := self._tasks.worked_on_by(event.turn):
            event.turn.state(_Before).background = self._pending.background_work(task)
            self._runtime.timers.cancel(CHECK_TIMER, task.thread_id)

    def turn_ended(self, event: TurnEnded) -> None:
        turn, task = event.turn, self._tasks.worked_on_by(event.turn)
        if task is None or event.outcome is not Outcome.DONE:
            return
        background = self._pending.background_work(task)
        worker = task.conversation if turn.session.only_reports else turn.conversation
        self._tasks.change(task, has_background_work=bool(background), conversation=worker)
        question = turn.latest.data.get("asks_about_task") if turn.latest else None
        if question:
            background -= turn.state(_Before).background
        has_spoken = self._has_spoken(turn) or bool(question and question["has_spoken"])
        match after_turn(
            is_pending=bool(task.progress) or self._pending.will_wake(task),
            has_background_work=bool(background),
            was_asked=bool(question),
            by_terminal=turn.by_terminal,
        ):
            case Next.ASK_NOW:
                self._wake(task.thread_id, _ASK, {"asks_about_task": {"has_spoken": has_spoken}})
            case Next.ASK_LATER:
                due = clock.now() + _BACKGROUND_PATIENCE
                self._runtime.timers.set(CHECK_TIMER, task.thread_id, due, {"has_spoken": has_spoken})
            case Next.FINISH:
                self._working.end(task, "done", "" if has_spoken else "My last turn ended without a word.")

    async def ask_late(self, thread_id: str, data: Json) -> None:
        task = self._tasks.taken_in(thread_id)
        if task and not (task.progress or self._pending.will_wake(task)):
            self._wake(thread_id, _ASK, {"asks_about_task": {"has_spoken": data["has_spoken"]}})

    def resume_lost_work(self, _event: object) -> None:
        """When a process dies with background work, or after a complete answer, nothing wakes the worker."""
        runtime = self._runtime
        for task in () if runtime.is_stopping else self._tasks.open("from"):
            if task.has_background_work and not self._pending.background_work(task):
                with runtime.db.transaction():
                    self._tasks.change(task, has_background_work=False)
                    if not self._pending.has_turn_coming(task):
                        self._wake(task.thread_id, _LOST, {})
            elif self._is_forgotten(task):
                self._wake(task.thread_id, _ASK, {"asks_about_task": {"has_spoken": True}})

    def _is_forgotten(self, task: Task) -> bool:
        was_cut_off = self._runtime.turn_log.last_outcome_in(task.thread_id) not in (None, Outcome.DONE)
        return was_cut_off and not (task.progress or self._pending.will_wake(task))

    def work_stopped(self, event: WorkStopped) -> None:
        for task in filter(None, map(self._tasks.taken_in, event.chat_ids)):
            self._working.end(task, "failed", f"The work was cut off: {event.reason}.")

    def entry_changed(self, event: EntryChanged) -> None:
        entry, wake = event.entry, event.entry.wake
        is_lost = entry.state in (State.FAILED, State.DROPPED)
        is_work = entry.deliveries or wake.data.get("opens_task") or wake.source is Source.TASK
        task = self._tasks.taken_in(wake.chat_id) if is_lost and is_work else None
        session = self._runtime.sessions.get(wake.conversation) if task and not wake.is_command else None
        if task and session and not (session.only_reports or task.outranks(wake.asker)):
            self._working.end(task, "failed", f"The work was cut off: {entry.reason}.")

    def _wake(self, thread_id: str, text: str, data: WakeData) -> None:
        if task := self._tasks.taken_in(thread_id):
            wake = Wake(
                f"task:{thread_id}:{secrets.token_hex(4)}",
                thread_id,
                text,
                Source.TASK,
                asker=task.asker,
                conversation=task.conversation,
                meta={"source": "task", "user": "counsel"},
                data=data,
            )
            self._runtime.submit(wake, "a task is still open")

    def _has_spoken(self, turn: Turn) -> bool:
        return any(
            chunk.chat_id == turn.chat_id and not chunk.text.startswith(NOTICE_MARK)
            for chunk in self._runtime.outbox.of_turns({turn.id, *turn.earlier_tries})
        )
