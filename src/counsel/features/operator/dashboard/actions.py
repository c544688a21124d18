"""All that the dashboard may change. Each action takes a form's fields, and says what it did."""

import inspect
from collections.abc import Awaitable, Callable

from counsel.chat.local import DASHBOARD
from counsel.core.errors import CounselError
from counsel.core.limits import TEXT_PER_TURN
from counsel.core.log import log
from counsel.features.operator.dashboard.changes import Changes
from counsel.features.operator.dashboard.methods import call
from counsel.features.operator.dashboard.viewer import Viewer
from counsel.runtime.runtime import Runtime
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
        was_running = await call(self._runtime, "stop", by=by.name)
        return f"Stopped {self._name}." if was_running else "Nothing was running."

    async def pause(self, by: Viewer) -> str:
        await call(self._runtime, "pause", by=by.name)
        return f"Paused {self._name}. Messages are kept, and a running turn goes on."

    async def resume(self, _by: Viewer) -> str:
        was_paused = await call(self._runtime, "unpause")
        return f"Resumed {self._name}." if was_paused else f"{self._name} was not paused."

    async def halt(self, by: Viewer) -> str:
        await call(self._runtime, "halt", by=by.name)
        return "Halted the team. Messages are kept."

    async def resume_team(self, _by: Viewer) -> str:
        was_halted = await call(self._runtime, "resume_team")
        return "Resumed the team." if was_halted else "The team was not halted."

    async def try_now(self, _by: Viewer) -> str:
        await call(self._runtime, "try_now")
        return f"{self._name} tries again now."

    async def continue_bots(self, _by: Viewer) -> str:
        await call(self._runtime, "bot_turns_reset")
        return f"{self._name} takes messages from bots again."

    async def answer(self, by: Viewer, id: str, part: str = "0", choice: str = "", text: str = "") -> str:
        """What is typed counts before what is chosen."""
        pending = [
            found for found in (await call(self._runtime, "approvals"))["pending"] if found["id"] == id
        ]
        if pending and not await by.requests(pending):
            raise CounselError("That request is of a private chat which you cannot see.")
        where = {"request_id": id, "part": int(part) if part.isdecimal() and len(part) < 4 else -1}
        who = {"user_id": by.id, "user_name": by.name}
        return str(
            await call(self._runtime, "approvals_answer_as", answer=text.strip() or choice, **where, **who)
        )

    async def answer_host(self, by: Viewer, id: str, choice: str) -> str:
        """`id` is HOST:PORT, and `choice` is once, always or deny."""
        host, _, port = id.rpartition(":")
        if not (port.isdecimal() and len(port) <= 5):
            raise CounselError("That names no host and port. Load the page again.")
        await call(self._runtime, "network_answer", host=host, port=int(port), answer=choice, by=by.name)
        return f"{'Denied' if choice == 'deny' else 'Allowed'} {id}."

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

    async def retry(self, _by: Viewer, key: str) -> str:
        await call(self._runtime, "queue_retry", key=key)
        return "It is back in the queue."

    async def drop(self, _by: Viewer, key: str) -> str:
        await call(self._runtime, "queue_drop", key=key)
        return "Dropped it."

    async def raise_cap(self, by: Viewer, key: str, limit: str) -> str:
        try:
            usd = float(limit)
        except ValueError:
            raise CounselError("Give the new limit in dollars, like 12.50.") from None
        who = {"by_id": by.id or "operator", "by": by.name}
        return str(await call(self._runtime, "budget_raise", key=key, limit=usd, **who))

    async def undo(self, by: Viewer, id: str) -> str:
        """`id` is that of a change, or of an entry to forget."""
        arguments = {"person": f"dashboard:{by.name}", "what": id}
        return str(await call(self._runtime, "memory", operation="undo", arguments=arguments))

    async def run_schedule(self, _by: Viewer, key: str) -> str:
        await call(self._runtime, "schedule_run", key=key)
        return "Queued a run of it."

    async def cancel_schedule(self, _by: Viewer, key: str) -> str:
        await call(self._runtime, "schedule_cancel", key=key)
        return "Cancelled it."

    async def cancel_task(self, by: Viewer, id: str) -> str:
        return str(await call(self._runtime, "task_cancel", thread_id=id, by=by.name))

    async def extend_task(self, _by: Viewer, id: str, deadline: str) -> str:
        return str(await call(self._runtime, "task_extend", thread_id=id, deadline=deadline))

    async def answer_skill(self, by: Viewer, id: str, choice: str) -> str:
        return str(await call(self._runtime, "skills_answer", proposal_id=id, answer=choice, by=by.name))
