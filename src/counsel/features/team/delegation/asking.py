"""Gives a task to a teammate, in a thread of its own."""

import secrets
from contextlib import suppress
from dataclasses import asdict, replace

from counsel.config.problems import suggest
from counsel.config.roster import teammate_ids
from counsel.core import clock, markup
from counsel.core.audiences import may_read
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused, Unavailable
from counsel.core.log import log
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Json, Wake
from counsel.features.team.delegation import protocol
from counsel.features.team.delegation.outcomes import DEADLINE_TIMER
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.thread_opener import Opening
from counsel.runtime.tools import Caller
from counsel.runtime.turn import Turn

PURPOSE = "task"
_MOST_OPEN = 50
_DO_NOT_WAIT = "Do not wait or poll: its outcome will wake you."


class Asking:
    def __init__(self, runtime: Runtime, tasks: Tasks) -> None:
        self._runtime = runtime
        self._tasks = tasks

    async def delegate(self, caller: Caller, to: str, task: str, deadline: str | None = None) -> str:
        """Give the teammate named in `to` a task, in a new public thread. This returns at once, and the
        outcome wakes you later. They see nothing of this chat, so `task` must say all that they need and
        what to send back. Its first line names the thread. `deadline` is like 30m, and 24h by default."""
        runtime, turn = self._runtime, caller.turn
        name, bot_id = self._teammate(to)
        text = runtime.redactor.mask(task).encode(errors="replace").decode().strip()
        if not 0 < len(text) <= protocol.LONGEST_TEXT:
            raise CounselError(
                f"Give the task in 1 to {protocol.LONGEST_TEXT} characters. Put more in a shared file."
            )
        due = protocol.parse_deadline(deadline or protocol.DEFAULT_DEADLINE, clock.now(), runtime.config.zone)
        chat_id, given = caller.chat_id, [*self._tasks.open("to"), *self.unopened()]
        # A turn that is run again after a crash asks again, and a quick teammate may have finished since.
        for same in (*given, *self._tasks.given_in(turn.earlier_tries if turn else set())):
            if (same.teammate_id, same.text, same.chat_id) == (
                bot_id,
                text,
                chat_id,
            ) and same.state != "failed":
                return (
                    f"{name} has this task already, in {markup.chat(same.thread_id)}."
                    if same.thread_id
                    else _queued(name, runtime.config.team.platform_name)
                )
        if len(given) >= _MOST_OPEN:
            raise CounselError(f"{_MOST_OPEN} tasks are open. Wait for their outcomes.")

        channels = await self._channels_for(caller, bot_id)
        runtime.sharing.require(
            caller, None, f"give {name} this task, in a thread of {markup.chat(channels[0])}", text
        )
        addressed, turn_id = (turn.addressed, turn.id) if turn else (True, None)
        record = Task("", "to", name, bot_id, text, due, chat_id, caller.session.key, addressed)
        opening = Opening(
            PURPOSE,
            channels[:1] if caller.shared else channels,  # what was agreed to names one place
            protocol.thread_name(name, text),
            NOTICE_MARK + "A task.",
            asdict(replace(record, given_in_turn=turn_id, stored_asker=caller.asker.dump())),
        )
        try:
            thread_id = await runtime.thread_opener.open(opening, turn)
        except Refused as error:
            raise CounselError(_no_thread(error)) from None
        if thread_id is None:
            return _queued(name, runtime.config.team.platform_name)
        chunk = runtime.outbox.next_for(thread_id)
        if chunk and (receipt := await runtime.delivery.wait(chunk.post_id, 2)).state == "refused":
            self._tasks.set_state(replace(record, thread_id=thread_id), "failed")
            runtime.timers.cancel(DEADLINE_TIMER, thread_id)
            raise CounselError(f"The task was not posted. {receipt.error}.")
        return f"{name} has the task, in {markup.chat(thread_id)}.{self._warning_about(name)} {_DO_NOT_WAIT}"

    def unopened(self) -> list[Task]:
        """Those that wait for the platform, and have no thread yet."""
        return [Task(**opening.data) for opening in self._runtime.thread_opener.waiting(PURPOSE)]

    def is_awaited_in(self, chat_id: str) -> bool:
        return any(task.chat_id == chat_id for task in (*self._tasks.open("to"), *self.unopened()))

    def opened(self, thread_id: str, data: Json, turn: Turn | None) -> None:
        runtime, task = self._runtime, Task(**{**data, "thread_id": thread_id})
        self._tasks.add(task)
        runtime.timers.set(DEADLINE_TIMER, thread_id, task.deadline)
        opening = protocol.opening(thread_id, task.teammate_id, task.text, task.deadline)
        runtime.delivery.post(replace(opening, asker=task.asker), turn)
        log("task", f"Gave {task.teammate} a task", chat_id=thread_id)

    def failed(self, error: Refused, data: Json) -> None:
        task = Task(**data)
        wake = Wake(
            f"task:unopened:{secrets.token_hex(8)}",
            task.chat_id,
            f"{task.teammate} did not get this task: {shorten(task.text, 200)}\n{_no_thread(error)}",
            Source.TASK,
            addressed=task.addressed,
            asker=task.asker,
            conversation=task.conversation,
            meta={"source": "task", "user": "counsel"},
        )
        self._runtime.submit(wake, "a task could not be given")

    def _warning_about(self, name: str) -> str:
        """Only of a teammate on this host is that known."""
        paths = self._runtime.config.paths
        board = Board(paths)
        if name not in paths.agent_names():
            return ""
        if not board.is_running(name):
            return f" But {name} is not running, and will begin only when it is started."
        health = board.card(name).get("health", {})
        if health.get("paused") or health.get("state") == "held":
            return f" But {name} is held for now: {health.get('doing') or 'it is paused'}."
        return ""

    def _teammate(self, to: str) -> tuple[str, str]:
        ids, wanted = (
            teammate_ids(self._runtime.config),
            markup.unwrapped(to).lower().removeprefix("bot:").lstrip("@"),
        )
        for name, bot_id in ids.items():
            if wanted in (name, bot_id.lower()):
                return name, bot_id
        raise CounselError(f"No teammate is called {shorten(to, 40)}. {suggest(wanted[:40], ids)}")

    async def _channels_for(self, caller: Caller, worker_id: str) -> list[str]:
        """Where its thread can be: beside the work, and else in the home channel. The result must be able
        to come back, so a private channel serves only for its own work.
        """
        runtime, home = self._runtime, self._runtime.config.agent.home_channel
        wanted = [home]
        if runtime.chat.is_on_server(caller.chat_id):
            with suppress(Refused, Unavailable):
                if not (chat := await runtime.chat.directory.chat(caller.chat_id)).is_dm:
                    wanted.insert(0, chat.parent_id or chat.id)
        can_see = runtime.chat.directory.bot_can_see
        seen = [channel for channel in dict.fromkeys(wanted) if await can_see(worker_id, channel)]
        if not seen:
            raise CounselError(
                f"That teammate cannot see {markup.chat(home)}, so the task would not reach them. Ask an "
                "owner to let them view it, or hand the work over with a mention in a channel that you share."
            )
        if usable := [found for found in seen if may_read(caller.audience, runtime.audiences.of(found))]:
            return usable
        caller.require_listed()
        raise CounselError(
            f"The task's thread would be in {markup.chat(seen[0])}, which is private, so its result could "
            "not come back here. Ask where the teammate can see it, or have an owner put that channel in "
            "`team_chats`."
        )


def _queued(name: str, platform: str) -> str:
    return (
        f"{platform} is down. The task is stored, and {name} gets it when {platform} is back. {_DO_NOT_WAIT}"
    )


def _no_thread(error: Refused) -> str:
    return (
        f"No thread could be opened. {error}. Ask an owner to let the bot create public threads "
        "in its home channel, or hand the work over with a mention."
    )
