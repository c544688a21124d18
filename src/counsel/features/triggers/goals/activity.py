"""What goes on for a goal: its sessions, their turns, and the answers that it waits for."""

from counsel.core import clock
from counsel.core.sessions import Session, SessionKind
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.runtime.conversation import Conversation
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn
from counsel.store.branches import Branches
from counsel.store.inbox import Entry

_BACKGROUND_PATIENCE = 600.0  # a build reports and wakes the session, but a server never does
_ONE_POLL_TAKES = 15.0


def is_goal_work(wake: Wake) -> bool:
    """A person who writes in a goal's thread is answered outside its budget, also once it has ended."""
    return wake.source is not Source.PERSON and not wake.is_command


class Activity:
    def __init__(self, runtime: Runtime, goals: Goals) -> None:
        self._runtime = runtime
        self._goals = goals
        self._branches = Branches(runtime.db)

    def session(self, goal: Goal) -> Session:
        kind, name = (SessionKind.CHAT, goal.chat_id) if goal.has_thread else (SessionKind.GOAL, goal.id)
        return self._runtime.sessions.open(kind, name, goal.chat_id)

    def goal_of(self, conversation: str) -> Goal | None:
        return self._goals.served_by(self._runtime.sessions.get(conversation))

    def paying_for(self, conversation: str, turn: Turn | None) -> Goal | None:
        """The working goal that this turn, or this conversation's background work, is a part of."""
        goal = self.goal_of(conversation) if turn is None or any(map(is_goal_work, turn.wakes)) else None
        return goal if goal and goal.state == "working" else None

    def conversations(self, goal: Goal) -> list[Conversation]:
        running = self._runtime.conversations.values()
        here = (found for found in running if found.session.chat_id == goal.chat_id)
        return [found for found in here if self._serves(goal, found.key)]

    def queued(self, goal: Goal) -> list[Entry]:
        waiting = self._runtime.inbox.waiting_in(goal.chat_id)
        return [entry for entry in waiting if self._serves(goal, entry.wake.conversation)]

    def is_busy(self, goal: Goal) -> bool:
        return any(found.turn for found in self.conversations(goal)) or bool(self.queued(goal))

    def awaited(self, goal: Goal) -> str:
        """What will wake the goal's session by itself, so that a round would be wasted. Empty if nothing."""
        # What a shared chat waited for before the goal's first round is other work.
        for plug in self._runtime.plugs.awaiting if goal.has_thread or goal.worked_at else ():
            with plug as waits:
                if waits(goal.chat_id):
                    return "a task" if plug.name == "tasks" else "an approval"
        if goal.worked_at is None:  # a pull request that is left over must not keep new work from starting
            return ""
        quiet_for = clock.now() - goal.worked_at
        branches = [
            found
            for found in self._branches.of_chat(goal.chat_id)
            if found.state == "open" and (goal.has_thread or found.changed_at >= goal.created_at)
        ]
        if any(found.pull_request for found in branches):
            return "a review"
        # A new pull request is not known until its repository has been polled.
        polls = [followed.every for followed in self._runtime.config.agent.follow.values()]
        if branches and polls and quiet_for < max(polls) + _ONE_POLL_TAKES:
            return "news of its branch"
        is_running = any(found.background.running for found in self.conversations(goal))
        return "its background work" if is_running and quiet_for < _BACKGROUND_PATIENCE else ""

    def call_off(self, goal: Goal, reason: str) -> None:
        """Stop the goal's own work. People's messages in its thread stay in the queue."""
        for conversation in self.conversations(goal):
            turn = conversation.turn
            if any(map(is_goal_work, turn.wakes)) if turn else conversation.is_busy:
                conversation.stop(reason, requeue=True)
        own = [entry for entry in self.queued(goal) if entry.wake.source is Source.GOAL]
        self._runtime.inbox.drop(own, reason)

    def _serves(self, goal: Goal, conversation: str) -> bool:
        served = self.goal_of(conversation)
        return served is not None and served.id == goal.id
