"""All that the dashboard may change. Each action takes a form's fields, and says what it did."""

import inspect
from collections.abc import Awaitable, Callable
from datetime import UTC, datetime
from typing import cast

from counsel.chat.local import DASHBOARD
from counsel.core import clock
from counsel.core.durations import parse_duration
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import TEXT_PER_TURN
from counsel.core.log import log
from counsel.core.tasks import TaskRecord
from counsel.core.types import Json
from counsel.features.operator.dashboard.changes import Changes
from counsel.features.operator.dashboard.methods import call
from counsel.features.operator.dashboard.viewer import Viewer
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted
from counsel.store.inbox import State

_LOGGED_FIELDS = ("id", "key", "limit", "choice")  # the others hold what people wrote


class Actions:
    def __init__(self, runtime: Runtime, changes: Changes) -> None:
        self._runtime = runtime
        self._changes = changes
        actions: list[Callable[..., Awaitable[str]]] = [
            *(self.stop, self.pause, self.resume, self.halt, self.resume_team, self.try_now),
            *(self.answer, self.answer_skill, self.answer_host, self.continue_bots),
            *(self.write, self.retry, self.drop, self.raise_cap, self.undo),
            *(self.run_schedule, self.cancel_schedule, self.cancel_task, self.extend_task),
            *(self.stop_turn, self.undo_turn, self.pin, self.unpin, self.cancel_goal, self.continue_goal),
        ]
        self._actions = {action.__name__: action for action in actions}

    async def act(self, action: str, user_id: str, user_name: str, fields: dict[str, str]) -> str:
        if user_id and user_id not in self._runtime.config.team.owners:
            raise CounselError("Only an owner can do that.")
        try:
            handler = self._actions[action]
            arguments = inspect.signature(handler).bind(Viewer(self._runtime, user_id, user_name), **fields)
        except (KeyError, TypeError):
            raise CounselError("The agent does not know this action. Load the page again.") from None
        outcome = await handler(*arguments.args, **arguments.kwargs)
        what = " ".join([action, *(repr(fields[name][:100]) for name in _LOGGED_FIELDS if name in fields)])
        log("dashboard", f"{user_name} used the dashboard: {what}", user_id=user_id or None, action=action)
        self._changes.announce()
        return self._runtime.redactor.mask(outcome)

    @property
    def _name(self) -> str:
        return self._runtime.config.name

    async def stop(self, by: Viewer) -> str:
        was_running = await call(self._runtime, "stop", **by.signature)
        return f"Stopped {self._name}." if was_running else f"{self._name} was running nothing."

    async def stop_turn(self, by: Viewer, id: str) -> str:
        if not await call(self._runtime, "stop", **by.signature, turn_id=_turn_id(id)):
            raise CounselError(f"Turn {id} of {self._name} has ended already.")
        return f"Stopped turn {id} of {self._name}."

    async def undo_turn(self, by: Viewer, id: str) -> str:
        undone = await call(
            self._runtime, "turn_undo", turn_id=_turn_id(id), user_id=by.id, user_name=by.name
        )
        return f"Turn {id} of {self._name}: {undone['text']}"

    async def pause(self, by: Viewer) -> str:
        await call(self._runtime, "pause", **by.signature)
        return f"Paused {self._name}. Messages are kept, and a running turn goes on."

    async def resume(self, by: Viewer) -> str:
        was_paused = await call(self._runtime, "unpause", **by.signature)
        return f"Resumed {self._name}." if was_paused else f"{self._name} was not paused."

    async def halt(self, by: Viewer) -> str:
        await call(self._runtime, "halt", **by.signature)
        return "Halted the team. Messages are kept."

    async def resume_team(self, by: Viewer) -> str:
        was_halted = await call(self._runtime, "resume_team", **by.signature)
        return "Resumed the team." if was_halted else "The team was not halted."

    async def try_now(self, _by: Viewer) -> str:
        await call(self._runtime, "try_now")
        return f"{self._name} tries again now."

    async def continue_bots(self, _by: Viewer) -> str:
        await call(self._runtime, "bot_turns_reset")
        return f"{self._name} takes messages from bots again."

    async def answer(self, by: Viewer, id: str, part: str = "0", choice: str = "", text: str = "") -> str:
        """`text` is added to the chosen options of a question, or is the reason for a denial."""
        request = await self._listed("approvals_in_full", "id", id)
        if request is None:
            raise CounselError("That request has been answered or withdrawn already.")
        if not await by.requests([request]):
            raise CounselError("That request is of a private chat which you cannot see.")
        where = {"request_id": id, "part": int(part) if part.isdecimal() and len(part) < 4 else -1}
        who, what = {"user_id": by.id, "user_name": by.name}, request["what"]
        if request["kind"] == "question":
            what = next((q["question"] for q in request["questions"] if q["part"] == where["part"]), what)
            answer = {"answer": ", ".join(filter(None, (choice, text.strip())))}
        else:
            answer = {"answer": choice, "reason": text.strip()}
        outcome = await call(self._runtime, "approvals_answer_as", **answer, **where, **who)
        return f"{self._name}, {shorten(what, 120)}: {outcome}"

    async def answer_host(self, by: Viewer, id: str, choice: str) -> str:
        """`id` is HOST:PORT, and `choice` is once, always or deny."""
        host, _, port = id.rpartition(":")
        if not (port.isdecimal() and len(port) <= 5):
            raise CounselError("That names no host and port. Load the page again.")
        await call(self._runtime, "network_answer", host=host, port=int(port), answer=choice, **by.signature)
        return f"{'Denied' if choice == 'deny' else 'Allowed'} {id} for {self._name}."

    async def write(self, by: Viewer, text: str) -> str:
        """Each owner has a chat of their own, whose answers stand in the history of its turns."""
        if not text.strip():
            raise CounselError("The message is empty. Write something first.")
        if len(text) > TEXT_PER_TURN:
            raise CounselError(f"A message has at most {TEXT_PER_TURN:,} characters. Send less at a time.")
        chat_id = f"{DASHBOARD}:{by.id or 'operator'}"
        message = self._runtime.chat.local.write(chat_id, text.replace("\r\n", "\n"), by.name, by.id)
        if (entry := self._runtime.inbox.get(message.id)) is None or entry.state is State.DROPPED:
            raise CounselError(f"The queue of {self._name} is full. Drop some of it, and send this again.")
        return f"Sent to {self._name}."

    async def retry(self, by: Viewer, key: str) -> str:
        what = await self._queued(by, key)
        await call(self._runtime, "queue_retry", key=key)
        return f"{what} is back in the queue of {self._name}."

    async def drop(self, by: Viewer, key: str) -> str:
        what = await self._queued(by, key)
        await call(self._runtime, "queue_drop", key=key)
        self._record(by, "dropped a message", key)
        return f"Dropped {what} from the queue of {self._name}."

    async def _queued(self, by: Viewer, key: str) -> str:
        if (entry := await self._listed("queue", "key", key)) is None:
            raise CounselError(f"No entry of the queue of {self._name} has that key any more.")
        return _quoted((await by.entry(entry))["text"])

    async def raise_cap(self, by: Viewer, key: str, limit: str) -> str:
        try:
            usd = float(limit)
        except ValueError:
            raise CounselError("Give the new limit in dollars, like 12.50.") from None
        return str(await call(self._runtime, "budget_raise", key=key, limit=usd, **by.signature))

    async def undo(self, by: Viewer, id: str) -> str:
        """`id` is that of a change, or of an entry to forget."""
        return await self._change_memory(by, "undo", id)

    async def pin(self, by: Viewer, id: str = "", text: str = "") -> str:
        """Pin an entry, or a new rule."""
        return await self._change_memory(by, "pin", id or text)

    async def unpin(self, by: Viewer, id: str) -> str:
        return await self._change_memory(by, "unpin", id)

    async def _change_memory(self, by: Viewer, operation: str, what: str) -> str:
        arguments, by_id = {"person": f"dashboard:{by.name}", "what": what}, by.signature["by_id"]
        return str(await call(self._runtime, "memory", operation=operation, arguments=arguments, by_id=by_id))

    async def run_schedule(self, by: Viewer, key: str) -> str:
        name = await self._schedule(by, key)
        await call(self._runtime, "schedule_run", key=key)
        return f"Queued a run of {name}."

    async def cancel_schedule(self, by: Viewer, key: str) -> str:
        name = await self._schedule(by, key)
        await call(self._runtime, "schedule_cancel", key=key)
        self._record(by, "cancelled a schedule", key)
        return f"Cancelled {name}."

    async def _schedule(self, by: Viewer, key: str) -> str:
        if (schedule := await self._listed("schedules", "id", key)) is None:
            raise CounselError(f"{self._name} no longer has that schedule.")
        return f"the schedule {(await by.schedule(schedule))['key']} of {self._name}"

    async def cancel_task(self, by: Viewer, id: str) -> str:
        task = await self._task(by, id)
        outcome = await call(self._runtime, "task_cancel", thread_id=id, **by.signature)
        return f"{_quoted(task['task'])}: {outcome}"

    async def extend_task(self, by: Viewer, id: str, more: str) -> str:
        """`more` is added to the deadline, or to the present if the deadline has passed."""
        task = await self._task(by, id)
        try:
            due = datetime.fromtimestamp(max(task["deadline"], clock.now()) + parse_duration(more), UTC)
        except (ValueError, OverflowError):
            raise CounselError("Give the time to add, like 2h or 1d.") from None
        outcome = await call(self._runtime, "task_extend", thread_id=id, deadline=due.isoformat())
        return f"{_quoted(task['task'])}: {outcome}"

    async def _task(self, by: Viewer, thread_id: str) -> TaskRecord:
        if (task := await self._listed("tasks", "thread_id", thread_id)) is None:
            raise CounselError(f"{self._name} no longer has that task.")
        return await by.task(cast(TaskRecord, task))

    async def cancel_goal(self, by: Viewer, id: str) -> str:
        return await self._steer_goal(by, "goal_cancel", id)

    async def continue_goal(self, by: Viewer, id: str) -> str:
        return await self._steer_goal(by, "goal_continue", id)

    async def _steer_goal(self, by: Viewer, method: str, goal_id: str) -> str:
        if (goal := await self._listed("goals", "id", goal_id)) is None:
            raise CounselError(f"{self._name} no longer has that goal.")
        outcome = await call(self._runtime, method, key=goal_id, **by.signature)
        is_shown = await by.may_read(goal["chat_id"], goal["audience"])
        return str(outcome) if is_shown else f"Done, for a private chat's goal of {self._name}."

    def _record(self, by: Viewer, action: str, detail: str) -> None:
        """For an action whose control method does not know who acts."""
        self._runtime.signals.emit(Acted(by.signature["by_id"], by.name, action, detail))

    async def _listed(self, method: str, field: str, value: str) -> Json | None:
        return next((row for row in await call(self._runtime, method) if row[field] == value), None)

    async def answer_skill(self, by: Viewer, id: str, choice: str) -> str:
        pending = (await call(self._runtime, "skills"))["pending"]
        name = next((proposal["name"] for proposal in pending if proposal["id"] == id), "")
        outcome = await call(self._runtime, "skills_answer", proposal_id=id, answer=choice, **by.signature)
        return f"{self._name}, the skill {name}: {outcome}"


def _quoted(text: str) -> str:
    return f"“{shorten(' '.join(text.split()), 80)}”"


def _turn_id(text: str) -> int:
    if not (text.isascii() and text.isdecimal() and len(text) <= 15):
        raise CounselError("That names no turn. Load the page again.")
    return int(text)
