"""The work that goes on for a task between its worker's turns, and how to call it off."""

from counsel.features.team.delegation.tasks import Task
from counsel.runtime.runtime import Runtime
from counsel.store.branches import Branches


class Pending:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._branches = Branches(runtime.db)

    def will_wake(self, task: Task) -> bool:
        """Whether a message, an approval, a task of its own or a schedule will continue it."""
        for plug in self._runtime.plugs.awaiting:
            with plug as waits:
                if waits(task.thread_id):
                    return True
        return self.has_turn_coming(task) or bool(self._schedules(task))

    def has_turn_coming(self, task: Task) -> bool:
        runtime = self._runtime
        turns = (conversation.turn for conversation in runtime.conversations.values())
        is_running = any(turn and turn.chat_id == task.thread_id for turn in turns)
        return is_running or any(runtime.inbox.waiting_in(task.thread_id))

    def background_work(self, task: Task) -> frozenset[str]:
        conversations = self._runtime.conversations.values()
        return frozenset().union(*(found.background.running_for(task.thread_id) for found in conversations))

    def call_off(self, task: Task, reason: str) -> None:
        """With `threads: shared`, background work goes on if ending it would end another thread's too."""
        runtime, thread_id = self._runtime, task.thread_id
        runtime.inbox.drop(list(runtime.inbox.waiting_in(thread_id)), reason)
        for conversation in list(runtime.conversations.values()):
            turn = conversation.turn
            if turn.chat_id == thread_id if turn else conversation.background.chats == {thread_id}:
                conversation.stop(reason)
        if cancel := runtime.plugs.control.get("schedule_cancel"):
            for key in self._schedules(task):
                cancel.function(key=key)
        for branch in self._branches.of_chat(thread_id):
            self._branches.close(branch)
        told = f"The task in the chat {thread_id} is cancelled. Do not take it up again."
        runtime.notes.add(told, runtime.sessions.for_chat(thread_id).key)
        runtime.poke()

    def _schedules(self, task: Task) -> list[str]:
        """The ids of those that will run in its thread."""
        listing = self._runtime.plugs.control.get("schedules")
        schedules = listing.function() if listing else ()
        return [found["id"] for found in schedules if found["chat_id"] == task.thread_id and found["next"]]
