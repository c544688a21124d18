"""The side that is given a task: what it says of the task, and what it hears from the asker."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal

from counsel.config.roster import teammate_ids
from counsel.core import envelope, markup
from counsel.core.audiences import may_read
from counsel.core.components import NOBODY
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.routing import Action, Sender, Verdict
from counsel.core.tasks import thread_in
from counsel.core.types import Message, Post, Wake
from counsel.features.team.delegation import protocol
from counsel.features.team.delegation.tasks import Task, Tasks
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ChunkSettled, HandedOver
from counsel.runtime.tools import Caller
from counsel.runtime.turn import Turn

_HOW = (
    "This thread is a task from {asker}: {summary}\nEnd it with `finish_task(result)`, which wakes them. To "
    "stop before it is done, use `task_update`: waiting, blocked or asking. `decline_task` turns it down. "
    "For changes to a repository, get your own checkout with `worktree`."
)


class Working:
    def __init__(self, runtime: Runtime, tasks: Tasks) -> None:
        self._runtime = runtime
        self._tasks = tasks

    def finish_task(
        self, caller: Caller, result: str, failed: bool = False, chat_id: str | None = None
    ) -> str:
        """End the task that a teammate gave you. `result` is all that they get, so make it complete. Set
        `failed` if you could not do it. `chat_id` is the task's thread, and this chat by default."""
        return self._end_by_tool(caller, chat_id, "failed" if failed else "done", result)

    def decline_task(self, caller: Caller, reason: str) -> str:
        """Turn down the task that a teammate gave you in this thread, and tell them why."""
        return self._end_by_tool(caller, None, "declined", reason)

    def task_update(
        self,
        caller: Caller,
        state: Literal["waiting", "blocked", "asking"],
        note: str,
        chat_id: str | None = None,
    ) -> str:
        """Keep the task that a teammate gave you open after this turn. waiting: for something that will wake
        you, such as a schedule or a review. blocked or asking: they are woken with your note, and their
        answer wakes you. chat_id: the task's thread; default this chat."""
        task, text = self._task_of(caller, chat_id), self._checked(note)
        if state != "waiting" and not text:
            raise CounselError(f"Say in `note` what you need from {task.teammate}.")
        self._runtime.sharing.require_to_post(caller, task.thread_id, text)
        with self._runtime.db.transaction():
            self._tasks.set_progress(task, state, text)
            if state == "waiting":
                self._notice(task, protocol.Notice(state, text))
            else:
                self._call(task, state, text, caller.turn)
        if caller.turn:
            caller.turn.replied(task.thread_id, text)
        if state == "waiting":
            return "It stays open. End your turn; if nothing else will wake you here, make a schedule first."
        return f"{task.teammate} has been told, and their answer will wake you. End your turn."

    def end(self, task: Task, state: str, text: str, turn: Turn | None = None) -> None:
        with self._runtime.db.transaction():
            self._tasks.set_state(task, state)
            self._call(task, state, text, turn)
        log("task", f"The task from {task.teammate} is {state}", chat_id=task.thread_id)

    def accept(self, message: Message, wake: Wake) -> Wake:
        config, chat = self._runtime.config, message.chat
        if chat.parent_id is None or config.policy.sender(message) is not Sender.TEAMMATE:
            return wake
        due = protocol.deadline_in_opening(message.markup, config.agent.bot_id)
        if due is None or self._tasks.get(chat.id):
            return wake
        names = {bot_id: name for name, bot_id in teammate_ids(config).items()}
        asker, text = names.get(message.author_id, message.author_name), message.text.partition("\n")[2]
        self._tasks.add(Task(chat.id, "from", asker, message.author_id, text, due, chat.id))
        return replace(wake, addressed=True, data={**wake.data, "opens_task": True})

    def route(self, message: Message, verdict: Verdict) -> Verdict:
        """An answer that forgets the mention must not leave the worker waiting."""
        task = self._tasks.taken_in(message.chat.id) if verdict.action is Action.OVERHEAR else None
        if task and task.needs_an_answer and message.author_id == task.teammate_id:
            return replace(verdict, action=Action.WAKE, rule="answers a question about a task", to_me=True)
        return verdict

    async def explain(self, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
        task = self._tasks.taken_in(turn.chat_id)
        if task is None or turn.session.only_reports or task.outranks(turn.asker):
            return []
        return [envelope.note(_HOW.format(asker=task.teammate, summary=envelope.shorten(task.text, 200)))]

    def mark_mention(self, post: Post) -> Post:
        """The asker would take a plain mention for the result. A question also counts as `task_update`."""
        if (given := self._tasks.get(post.chat_id)) and given.direction == "to":
            return replace(post, may_wake=True)  # see `route`
        task = None if post.pings else self._tasks.taken_in(post.chat_id)
        if task is None or (mention := markup.person(task.teammate_id)) not in post.text:
            return post
        text = _without_mention(task, post.text.removeprefix(mention).lstrip(" ,:"))
        state = "asking" if protocol.is_question(text) else "open"
        if state == "asking":
            self._tasks.set_progress(task, state, self._cleaned(text))
        return replace(post, text=f"{protocol.heading(task.teammate_id, state)}\n{text}")

    def handed_over(self, event: HandedOver) -> None:
        task = self._tasks.worked_on_by(event.turn)
        if task is None or event.turn.session.only_reports or task.outranks(event.turn.asker):
            return
        if opening := next((e.wake for e in event.entries if e.wake.data.get("opens_task")), None):
            self._tasks.change(task, stored_asker=opening.asker.dump())
        event.turn.addressed = True  # whatever woke it, its final text belongs to the result
        new = [entry.wake for entry in event.entries if entry.deliveries == 1]
        is_answered = task.needs_an_answer and any(wake.is_message for wake in new)
        if is_answered or task.progress == "held":
            self._tasks.set_progress(task, "")
            self._notice(task, protocol.Notice("resumed"))
        elif new and task.progress == "waiting":
            self._tasks.set_progress(task, "")

    def report_hold(self, event: ChunkSettled) -> None:
        """The notice of a hold is for people. This tells the asker too."""
        is_of_a_hold = event.key and event.key.startswith("hold:")
        task = self._tasks.taken_in(event.chunk.chat_id) if is_of_a_hold else None
        if task is None or task.progress == "held":
            return
        for entry in self._runtime.inbox.waiting_in(task.thread_id):
            # Waiting for a turn behind other threads is ordinary.
            if (hold := self._runtime.wakes.admit(entry.wake, but=[HoldKind.NO_PLACE])) and hold.notice:
                self._tasks.set_progress(task, "held", hold.reason)
                self._notice(task, protocol.Notice("held", hold.reason))
                return

    def _end_by_tool(self, caller: Caller, chat_id: str | None, state: str, text: str) -> str:
        task, text = self._task_of(caller, chat_id), self._checked(text)
        self._runtime.sharing.require_to_post(caller, task.thread_id, text)
        self.end(task, state, text, caller.turn)
        if caller.turn:
            caller.turn.replied(task.thread_id, text)
        return f"{task.teammate} has been told."

    def _task_of(self, caller: Caller, chat_id: str | None) -> Task:
        thread_id = thread_in(chat_id) if chat_id else caller.chat_id
        if thread_id != caller.chat_id and not may_read(
            caller.audience, self._runtime.audiences.of(thread_id)
        ):
            thread_id = ""
        if task := self._tasks.taken_in(thread_id):
            if task.outranks(caller.asker):
                raise CounselError(
                    f"That task is for {task.asker.name}, and {caller.asker.name} has `powers: report`. "
                    "Answer them, and leave the task as it is."
                )
            return task
        if (ended := self._tasks.get(thread_id)) and ended.direction == "from":
            raise CounselError(f"That task is {ended.state} already. To say more, mention {ended.teammate}.")
        threads = (task.thread_id for task in self._tasks.open("from"))
        others = ", ".join(
            id_ for id_ in threads if may_read(caller.audience, self._runtime.audiences.of(id_))
        )
        advice = f" Yours are in the chats {others}." if others else ""
        raise CounselError(f"No task that you were given is open in this chat.{advice}")

    def _checked(self, text: str) -> str:
        if len(text) > protocol.LONGEST_TEXT:
            raise CounselError(f"Use at most {protocol.LONGEST_TEXT} characters. Post the rest as a file.")
        return self._cleaned(text)

    def _cleaned(self, text: str) -> str:
        return self._runtime.redactor.mask(text).encode(errors="replace").decode().strip()

    def _call(self, task: Task, state: str, text: str, turn: Turn | None) -> None:
        line = protocol.call(task.thread_id, task.teammate_id, state, _without_mention(task, text))
        self._runtime.delivery.post(line, turn, is_new=True)

    def _notice(self, task: Task, notice: protocol.Notice) -> None:
        self._runtime.delivery.notice(task.thread_id, notice.text, silent=True, pings=NOBODY)


def _without_mention(task: Task, text: str) -> str:
    """In a later part of a long post, the asker would take one for a result of its own."""
    return text.replace(markup.person(task.teammate_id), f"@{task.teammate}")
