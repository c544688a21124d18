"""Listing, extending and cancelling tasks, for the asker and for people.

Only the asker's launcher changes a task. Any other passes the wish on, as a notice in the task's thread.
"""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.core import clock, markup
from counsel.core.askers import OPERATOR, UNKNOWN, Asker, Powers
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.components import NOBODY
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.routing import Sender
from counsel.core.splitting import split
from counsel.core.tasks import ENDED, TaskRecord, hidden, merged, thread_in
from counsel.core.types import Json, Message, Wake
from counsel.features.team.delegation import protocol
from counsel.features.team.delegation.outcomes import DEADLINE_TIMER, Outcomes
from counsel.features.team.delegation.pending import Pending
from counsel.features.team.delegation.protocol import Notice
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.features.team.delegation.working import Working
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, Acted, MessageSeen, PersonErased
from counsel.runtime.tools import Caller
from counsel.store.branches import Branches

_ENDED_LISTED = 100
_ENDED_PUBLISHED = 10  # cards are read for every turn
_OPERATOR = "an operator"
_NOT_FOR_THE_MODEL = ("direction", "ended_at", "link", "for_id")


class Steering:
    def __init__(
        self, runtime: Runtime, tasks: Tasks, outcomes: Outcomes, working: Working, pending: Pending
    ) -> None:
        self._runtime = runtime
        self._tasks = tasks
        self._outcomes = outcomes
        self._working = working
        self._pending = pending
        self._branches = Branches(runtime.db)
        self._board = Board(runtime.config.paths)

    def task_list(self, caller: Caller) -> list[Json]:
        """What you delegated to teammates or they to you: all open tasks, and the latest that ended."""
        zone = self._runtime.config.zone
        return [
            {key: value for key, value in record.items() if value and key not in _NOT_FOR_THE_MODEL}
            | {"deadline": datetime.fromtimestamp(record["deadline"], zone).isoformat(timespec="minutes")}
            for record in self._records(_ENDED_PUBLISHED)
            if self._is_open_to(caller.audience, record["thread_id"])
        ]

    def task_extend(self, caller: Caller, thread_id: str, deadline: str) -> str:
        """Give a task that you delegated a later deadline, like 2h from now. An overdue one is open again."""
        return self.extend(self._given(caller, thread_id).thread_id, deadline)

    def task_cancel(self, caller: Caller, thread_id: str, reason: str = "") -> str:
        """Call off a task that you delegated. The teammate stops working on it."""
        task = self._given(caller, thread_id)
        if reason.strip():
            self._runtime.sharing.require_to_post(caller, task.thread_id, shorten(reason, 1000))
        self._cancel_given(task, shorten(reason, 1000), by=_OPERATOR if caller.is_operator else None)
        self._record_cancellation(caller.asker.id, caller.asker.name, task.thread_id)
        return f"Cancelled the task of {task.teammate}."

    def records(self, most_ended: int = _ENDED_LISTED) -> list[TaskRecord]:
        return self._records(most_ended)

    def publish(self) -> None:
        name, records = self._runtime.config.name, self._as_shown_to(TEAM, self._records(_ENDED_PUBLISHED))
        if records or self._board.card(name).get("tasks"):
            self._board.publish(name, "tasks", records)

    def cancel(self, thread_id: str, by: str = _OPERATOR, by_id: str = OPERATOR.id) -> str:
        record = self._find(thread_id)
        self._record_cancellation(by_id, by, record["thread_id"])
        task = self._tasks.get(record["thread_id"])
        if task and task.direction == "to":
            self._cancel_given(task, "", by)
        elif record["asker"] in self._runtime.config.paths.agent_names() or task is None:
            self._notice(record["thread_id"], Notice("to be cancelled", by))
            return f"{record['asker']} has been told to cancel it."
        else:  # its asker may be of a release that would not hear the wish
            with self._runtime.db.transaction():
                self._working.end(task, "failed", f"It was cancelled by {by}.")
                self._stop_work(task)
        return f"Cancelled the task of {record['worker']}."

    def extend(self, thread_id: str, deadline: str) -> str:
        record, zone = self._find(thread_id), self._runtime.config.zone
        due = protocol.parse_deadline(deadline, clock.now(), zone)
        when, before = (
            f"{datetime.fromtimestamp(at, zone):%Y-%m-%d %H:%M %Z}" for at in (due, record["deadline"])
        )
        if due < record["deadline"]:
            raise CounselError(
                f"That would shorten the task, which is due at {before}. Give a later deadline."
            )
        if (task := self._tasks.get(record["thread_id"])) and task.direction == "to":
            self._extend_given(task, due)
            return f"The task of {task.teammate} is now due at {when}."
        self._notice(record["thread_id"], Notice("to be extended", deadline=due))
        return f"{record['asker']} has been told to move the deadline to {when}."

    async def command(
        self,
        interaction: Interaction,
        cancel: Annotated[bool, "Cancel the task"] = False,
        extend: Annotated[str, "Give the task a new deadline, like 2h"] = "",
        task: Annotated[str, "The task's thread, if it is not this one"] = "",
    ) -> None:
        if cancel and extend:
            raise CounselError("Give either cancel or extend.")
        if (cancel or extend) and not await self._may_steer(
            interaction, thread_in(task or interaction.chat_id)
        ):
            raise CounselError("That task is in a private chat which you cannot see.")
        if cancel or extend:
            record = self._find(task or interaction.chat_id)
            asker = Asker(record.get("for_id", UNKNOWN.id), record.get("for_name", UNKNOWN.name))
            await self._runtime.people.require_say_over(interaction, [asker], "change it")
        if cancel:
            thread_id = task or interaction.chat_id
            await interaction.reply(self.cancel(thread_id, interaction.user_name, interaction.user_id))
        elif extend:
            await interaction.reply(self.extend(task or interaction.chat_id, extend))
        else:
            shown = self._as_shown_to(interaction.audience, self._of_team())
            lines = [line for found in shown if found["state"] not in ENDED for line in _lines(found)]
            for text in split("\n".join(lines) or "No task is open."):
                await interaction.reply(text)

    def on_access_lost(self, event: AccessLost) -> None:
        reason = "The person whom it was for has lost access."
        for thread_id in [task.thread_id for task in self._tasks.not_ended()]:
            task = self._tasks.get(thread_id)  # ending one task also ends its parts
            if task is None or task.has_ended or task.asker.id != event.person_id:
                continue
            if task.direction == "to":
                self._cancel_given(task, reason, by=None)
            else:
                self._working.end(task, "failed", reason)
                self._stop_work(task)
            event.ended.append(f"a task {'of' if task.direction == 'to' else 'from'} {task.teammate}")

    def on_person_erased(self, event: PersonErased) -> None:
        for task in self._tasks.all():
            if task.asker.id == event.person_id:
                self._tasks.delete(task)
        self.publish()

    def take_cancellation(self, message: Message, wake: Wake) -> Wake | None:
        """It costs the worker no turn."""
        task = self._tasks.get(message.chat.id)
        is_from_asker = task and (task.direction, task.teammate_id) == ("from", message.author_id)
        if not (task and is_from_asker and protocol.state_in_call(message.markup) == "cancelled"):
            return wake
        if task.is_open:
            self._tasks.set_state(task, "cancelled")
            self._stop_work(task)
        return None

    def take_notice(self, event: MessageSeen) -> None:
        """No model can write a notice, so one by a teammate is its launcher's word."""
        message = event.message
        notice = protocol.notice_in(message.markup) if event.verdict.sender is Sender.TEAMMATE else None
        task = self._tasks.get(message.chat.id) if notice else None
        line = self._runtime.chat.position(message.id) if task else 0
        if notice is None or task is None or task.has_ended or line <= task.last_line:
            return
        self._tasks.change(task, last_line=line)
        is_from_other_side = message.author_id == task.teammate_id
        match task.direction, notice.state:
            case "to", "waiting" if is_from_other_side:
                self._tasks.set_progress(task, "waiting", notice.note)
            case "to", "resumed" if is_from_other_side:
                self._tasks.set_progress(task, "")
            case "to", "to be cancelled":
                self._cancel_given(task, "", by=notice.note or _OPERATOR)
            case "to", "to be extended" if notice.deadline:
                self._extend_given(task, notice.deadline)
            case "from", "extended" if is_from_other_side and notice.deadline:
                self._tasks.change(task, deadline=notice.deadline)

    def _record_cancellation(self, by_id: str, by: str, thread_id: str) -> None:
        self._runtime.signals.emit(Acted(by_id, by, "cancelled a task", chat_id=thread_id))

    def _cancel_given(self, task: Task, reason: str, by: str | None) -> None:
        """The model is woken only if it was not its own wish."""
        words = " ".join(filter(None, [by and f"It was cancelled by {by}.", reason]))
        line = protocol.call(task.thread_id, task.teammate_id, "cancelled", f"Stop working on it. {words}")
        with self._runtime.db.transaction():
            if by:
                self._outcomes.tell(task, "cancelled", f"{words} Do not give it out again unless asked.")
            else:
                self._outcomes.record(task, "cancelled")
            self._runtime.delivery.post(line)

    def _extend_given(self, task: Task, due: float) -> None:
        with self._runtime.db.transaction():
            self._tasks.change(task, state="open", deadline=due)
            self._runtime.timers.set(DEADLINE_TIMER, task.thread_id, due)
            self._notice(task.thread_id, Notice("extended", deadline=due))

    def _stop_work(self, task: Task) -> None:
        self._pending.call_off(task, "its task was cancelled")
        for part in self._tasks.not_ended():
            if part.direction == "to" and part.chat_id == task.thread_id:
                self._cancel_given(part, "The task that it was a part of is cancelled.", by=None)

    def _is_open_to(self, reader: Audience, thread_id: str) -> bool:
        return may_read(reader, self._runtime.audiences.of(thread_id))

    def _as_shown_to(self, reader: Audience, records: list[TaskRecord]) -> list[TaskRecord]:
        return [found if self._is_open_to(reader, found["thread_id"]) else hidden(found) for found in records]

    async def _may_steer(self, interaction: Interaction, thread_id: str) -> bool:
        runtime, user_id = self._runtime, interaction.user_id
        self._find(thread_id)
        if user_id in runtime.config.team.owners or not (await runtime.audiences.learn(thread_id)).is_private:
            return True
        return await runtime.audiences.can_see(user_id, thread_id)

    def _given(self, caller: Caller, thread: str) -> Task:
        task = self._tasks.get(thread_in(thread))
        if task is None or task.direction != "to" or not self._is_open_to(caller.audience, task.thread_id):
            raise CounselError("You have delegated no task with that thread. See task_list.")
        if task.has_ended:
            raise CounselError(f"That task is {task.state} already.")
        if task.asker.is_person and not self._has_say(caller, task.asker):
            raise CounselError(
                f"That task is for {task.asker.name}. Only they, an approver or an owner can change it."
            )
        return task

    def _has_say(self, caller: Caller, over: Asker) -> bool:
        """With `powers: report`, a call comes here only once an approver has allowed it."""
        askers = [wake.asker for wake in caller.turn.wakes] if caller.turn else [caller.asker]
        return any(
            not asker.is_person
            or asker.id == over.id
            or asker.powers is Powers.REPORT
            or self._runtime.config.is_approver(asker.id, frozenset(asker.roles))
            for asker in askers
        )

    def _find(self, thread: str) -> TaskRecord:
        record = next((found for found in self._of_team() if found["thread_id"] == thread_in(thread)), None)
        if record is None:
            name = self._runtime.config.name
            raise CounselError(f"No task has that thread. See `/{name} tasks` or `counselctl tasks`.")
        if record["state"] in ENDED:
            raise CounselError(f"That task is {record['state']} already.")
        return record

    def _of_team(self) -> list[TaskRecord]:
        config = self._runtime.config
        others = (name for name in config.paths.agent_names() if name != config.name)
        published = [record for name in others for record in self._board.card(name).get("tasks", ())]
        return merged([*self.records(), *published])

    def _records(self, most_ended: int) -> list[TaskRecord]:
        return [self._describe(task) for task in (*self._tasks.not_ended(), *self._tasks.ended(most_ended))]

    def _describe(self, task: Task) -> TaskRecord:
        config, is_given = self._runtime.config, task.direction == "to"
        branch = next(iter(self._branches.of_chat(task.thread_id)), None)
        return {
            "thread_id": task.thread_id,
            "direction": task.direction,
            "asker": config.name if is_given else task.teammate,
            "worker": task.teammate if is_given else config.name,
            "for_id": task.asker.id,
            "for_name": task.asker.name,
            "task": shorten(" ".join(task.text.split()), 200),
            "state": (task.progress or "open") if task.is_open else task.state,
            "note": task.note,
            "deadline": task.deadline,
            "ended_at": task.ended_at,
            "link": self._runtime.chat.link(task.thread_id),
            "branch": branch.name if branch else None,
            "pull_request": branch.pull_request if branch else None,
        }

    def _notice(self, thread_id: str, notice: Notice) -> None:
        self._runtime.delivery.notice(thread_id, notice.text, silent=True, pings=NOBODY)


def _lines(record: TaskRecord) -> Iterator[str]:
    """A thread's name shows only to those who may see it, so the task's own words are left out."""
    yield (
        f"{markup.chat(record['thread_id'])} · {record['asker']} → {record['worker']} · "
        f"**{record['state']}** · due {markup.from_now(record['deadline'])}"
    )
    if record["branch"]:
        yield f"-# `{record['branch']}`" + (f" <{record['pull_request']}>" if record["pull_request"] else "")
