"""`threads: separate`: each thread is a conversation of its own, and only a few are awake at once."""

from dataclasses import replace

from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.types import Hold, Json, Message, Wake
from counsel.runtime.conversation import Conversation
from counsel.runtime.events import EntryChanged, Slept, TurnEnded
from counsel.runtime.history import History
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import State

_PREFIX = "thread:"
_EXPIRY = "thread-expiry"
_FORGET_AFTER = 90 * DAY


class Threads:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def assign(self, message: Message, wake: Wake) -> Wake:
        # A wake that was sent on to another chat has its conversation already.
        is_in_thread = message.chat.parent_id is not None and wake.chat_id == message.chat.id
        if is_in_thread and self._runtime.config.agent.threads == "separate":
            return replace(wake, conversation=_PREFIX + wake.chat_id)
        return wake

    def admit(self, wake: Wake) -> Hold | None:
        if not wake.conversation.startswith(_PREFIX):
            return None
        awake, most = self._awake(), self._runtime.config.agent.max_awake_threads
        if wake.conversation in awake or len(awake) < most:
            return None
        reason = f"{len(awake)} other thread(s) are awake (`max_awake_threads`)"
        if any(map(_is_idle, awake.values())) or not wake.addressed:
            return Hold(reason)
        notice = "I am busy in other threads, and will answer here when one of them is done."
        return Hold(reason, notice, key=f"threads:{int(clock.now() // 3600)}")

    def entry_changed(self, event: EntryChanged) -> None:
        if event.entry.state is State.WAITING and event.entry.wake.conversation.startswith(_PREFIX):
            self.make_room()

    def turn_ended(self, event: TurnEnded) -> None:
        if event.turn.conversation.startswith(_PREFIX):
            self._runtime.timers.set(_EXPIRY, event.turn.conversation, clock.now() + _FORGET_AFTER)
            self.make_room()

    def slept(self, event: Slept) -> None:
        if event.conversation.startswith(_PREFIX):
            self._runtime.poke()

    def make_room(self) -> None:
        """For each thread that waits, the one that has been idle longest goes to sleep."""
        awake = self._awake()
        waiting = {key for key in self._runtime.inbox.conversations_waiting() if key.startswith(_PREFIX)}
        excess = len(waiting | awake.keys()) - self._runtime.config.agent.max_awake_threads
        idle = sorted(filter(_is_idle, awake.values()), key=lambda thread: thread.turns.idle_since)
        for thread in idle[: max(0, excess)]:
            thread.sleep_when_idle()

    async def expire(self, key: str, _data: Json) -> None:
        if key not in self._runtime.conversations:
            History(self._runtime.db, key).forget()

    def _awake(self) -> dict[str, Conversation]:
        everything = self._runtime.conversations.items()
        return {key: c for key, c in everything if key.startswith(_PREFIX) and (c.is_awake or c.turn)}


def _is_idle(thread: Conversation) -> bool:
    return not (thread.turn or thread.turns.background)


def setup(runtime: Runtime) -> None:
    threads = Threads(runtime)
    runtime.intake.wake_filters.append(threads.assign)
    runtime.admission.append(threads.admit)
    runtime.events.on(EntryChanged, threads.entry_changed)
    runtime.events.on(TurnEnded, threads.turn_ended)
    runtime.events.on(Slept, threads.slept)
    runtime.timers.on(_EXPIRY, threads.expire)
