"""Gives a task to a teammate, in a thread of its own."""

from contextlib import suppress

from counsel.chat import permissions
from counsel.config.problems import suggest
from counsel.config.roster import teammate_ids
from counsel.core import clock
from counsel.core.audiences import may_read
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.log import log
from counsel.core.types import NOTICE_MARK, ChatKind
from counsel.features.delegation import protocol
from counsel.features.delegation.outcomes import DEADLINE_TIMER
from counsel.features.delegation.tasks import Task, Tasks
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller
from counsel.runtime.turn import Turn

_MOST_OPEN = 50


class Asking:
    def __init__(self, runtime: Runtime, tasks: Tasks) -> None:
        self._runtime = runtime
        self._tasks = tasks

    async def delegate(self, caller: Caller, to: str, task: str, deadline: str | None = None) -> str:
        """Give a teammate a task in a new public thread. Returns at once; the outcome wakes you later.
        to: their name. task: complete, with a short first line. deadline: like 30m; default 24h."""
        runtime, turn = self._runtime, caller.turn
        name, bot_id = self._teammate(to)
        text = runtime.redactor.mask(task).encode(errors="replace").decode().strip()
        if not 0 < len(text) <= protocol.LONGEST_TEXT:
            raise CounselError(
                f"Give the task in 1 to {protocol.LONGEST_TEXT} characters. Put more in a shared file."
            )
        due = protocol.parse_deadline(deadline or protocol.DEFAULT_DEADLINE, clock.now(), runtime.config.zone)
        chat_id, given = caller.chat_id, self._tasks.open("to")
        # A turn that is run again after a crash asks again.
        for same in (*given, *self._given_by_earlier_tries(turn)):
            if (same.teammate_id, same.text, same.chat_id) == (bot_id, text, chat_id):
                return f"{name} has this task already, in <#{same.thread_id}>."
        if len(given) >= _MOST_OPEN:
            raise CounselError(f"{_MOST_OPEN} tasks are open. Wait for their outcomes.")

        channels = await self._channels_for(caller, bot_id)
        runtime.sharing.require(caller, None, f"give {name} this task, in a thread of <#{channels[0]}>", text)
        # What was agreed to names one place.
        thread_id = await self._open_thread(
            channels[:1] if caller.shared else channels, protocol.thread_name(name, text)
        )
        await runtime.audiences.learn(thread_id)
        addressed = turn.addressed if turn else True
        record = Task(thread_id, "to", name, bot_id, text, due, chat_id, caller.session.key, addressed)
        with runtime.db.transaction():
            self._tasks.add(record)
            runtime.timers.set(DEADLINE_TIMER, thread_id, due)
            post_id = runtime.delivery.post(protocol.opening(thread_id, bot_id, text, due), turn)
        if (receipt := await runtime.delivery.wait(post_id, 2)).state == "refused":
            self._tasks.set_state(record, "failed")
            runtime.timers.cancel(DEADLINE_TIMER, thread_id)
            raise CounselError(f"The task was not posted. {receipt.error}.")
        log("task", f"Gave {name} a task", chat_id=thread_id)
        return (
            f"{name} has the task, in <#{thread_id}>.{self._warning_about(name)} "
            "Do not wait or poll: its outcome will wake you."
        )

    def _given_by_earlier_tries(self, turn: Turn | None) -> list[Task]:
        """A quick teammate may have finished them since."""
        posted = self._runtime.outbox.of_turns(turn.earlier_tries if turn else ())
        tasks = filter(None, map(self._tasks.get, {chunk.chat_id for chunk in posted}))
        return [task for task in tasks if task.direction == "to" and task.state != "failed"]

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
            to.strip().lower().removeprefix("bot:").strip("<@!>"),
        )
        for name, bot_id in ids.items():
            if wanted in (name, bot_id):
                return name, bot_id
        raise CounselError(f"No teammate is called {shorten(to, 40)}. {suggest(wanted[:40], ids)}")

    async def _can_see(self, bot_id: str, channel_id: str) -> bool:
        """True where Discord does not say."""
        runtime, path = self._runtime, "/guilds/{guild_id}/members/{user_id}"
        try:
            member = await runtime.rest.request(
                "GET", path, guild_id=runtime.config.team.server, user_id=bot_id
            )
        except Refused:
            return True
        granted = permissions.of_member(runtime.gateway, member, channel_id)
        return granted is None or "view_channel" in permissions.names(granted)

    async def _channels_for(self, caller: Caller, worker_id: str) -> list[str]:
        """Where its thread can be: beside the work, and else in the home channel. The result must be able
        to come back, so a private channel serves only for its own work.
        """
        runtime, home = self._runtime, self._runtime.config.agent.home_channel
        wanted = [home]
        if not ChatKind.is_local(caller.chat_id):
            with suppress(Refused):
                if not (chat := await runtime.directory.chat(caller.chat_id)).is_dm:
                    wanted.insert(0, chat.parent_id or chat.id)
        seen = [channel for channel in dict.fromkeys(wanted) if await self._can_see(worker_id, channel)]
        if not seen:
            raise CounselError(
                f"That teammate cannot see <#{home}>, so the task would not reach them. Ask an owner to let "
                "them view it, or hand the work over with a mention in a channel that you share."
            )
        if usable := [found for found in seen if may_read(caller.audience, runtime.audiences.of(found))]:
            return usable
        caller.require_listed()
        raise CounselError(
            f"The task's thread would be in <#{seen[0]}>, which is private, so its result could not come "
            "back here. Ask where the teammate can see it, or have an owner put that channel in `team_chats`."
        )

    async def _open_thread(self, channels: list[str], name: str) -> str:
        try:
            return await self._runtime.directory.open_thread(channels[0], name, NOTICE_MARK + "A task.")
        except Refused as error:
            if channels[1:]:
                return await self._open_thread(channels[1:], name)
            raise CounselError(
                f"No thread could be opened. {error}. Ask an owner to let the bot create public threads "
                "in its home channel, or hand the work over with a mention."
            ) from None
