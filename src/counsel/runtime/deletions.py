"""Takes a message that was deleted out of the inbox, and out of a session that has not finished with it."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.chat.chats import Chats
from counsel.core import clock
from counsel.core.errors import Refused
from counsel.core.limits import DAY
from counsel.core.sessions import Session
from counsel.core.types import Json, Wake
from counsel.runtime.conversation import Conversation
from counsel.runtime.delivery import Delivery
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.sessions import Sessions
from counsel.runtime.signals import MessageDeleted, Signals
from counsel.runtime.timers import Timers
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox, State
from counsel.store.turns import TurnLog

TIMER = "erase-log"
_ERASE_AFTER = 60.0  # so that many deletions share the work
_STOPPED = "The message that I was working on was deleted, so I have stopped."


@dataclass(kw_only=True)
class Deletions:
    db: Database
    inbox: Inbox
    turn_log: TurnLog
    sessions: Sessions
    conversation: Callable[[Session], Conversation]
    delivery: Delivery
    notes: ModelNotes
    chat: Chats
    timers: Timers
    signals: Signals

    def take(self, message_id: str, sent_at: float = 0.0) -> None:
        with self.db.transaction():
            changes, entry = self.db.connection.total_changes, self.inbox.get(message_id)
            if entry:
                self._withdraw(entry)
            # Only a later wake can quote it. The margin is for a host whose clock is behind the platform's.
            for other in self.inbox.that_mention(message_id, sent_at - DAY):
                self.inbox.reassign(_without(other, message_id))
            self.signals.emit(MessageDeleted(message_id, entry))
            if self.db.connection.total_changes != changes:
                self.erase_soon(TIMER)

    async def is_deleted(self, chat_id: str, message_id: str) -> bool:
        """Ask the platform whether the message was deleted, as it may have been while the agent was down.

        If so, remove it here too.
        """
        try:
            await self.chat.message(chat_id, message_id)
        except Refused as refusal:
            if not refusal.is_gone:
                raise
            self.take(message_id)
            return True
        return False

    def erase_soon(self, timer: str) -> None:
        """Set a timer for the slow step that erases deleted text from a database's file."""
        if self.timers.due_at(timer, "") is None:
            self.timers.set(timer, "", clock.now() + _ERASE_AFTER)

    async def erase_log(self, _key: str, _data: Json) -> None:
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _withdraw(self, entry: Entry) -> None:
        self.inbox.reassign(_blank(entry.wake))
        if entry.state is State.DONE:
            return
        if entry.state is not State.CLAIMED:
            reason = "deleted before it was answered" if entry.deliveries else "deleted before its turn"
            self.inbox.settle([entry], State.DROPPED, reason)
            self.inbox.drop([entry], reason)  # one that was set aside
        if entry.deliveries and (session := self.sessions.get(entry.wake.conversation)):
            self._leave_session(entry, self.conversation(session))

    def _leave_session(self, entry: Entry, conversation: Conversation) -> None:
        """Go back to the last turn that finished, unless later answers or running work would go too."""
        tries = [turn["id"] for turn in self.turn_log.that_handled([entry.id])]
        calls = len(self.turn_log.steps(tries))
        told = f"The message {entry.wake.key} was deleted. Do not act on it, and do not repeat it."
        self.notes.add(told + f" You had made {calls} tool calls for it." * bool(calls), conversation.key)
        has_moved_on = self.turn_log.has_finished_since(conversation.key, min(tries, default=0))
        if has_moved_on or conversation.background.running:
            return
        if entry.state is State.CLAIMED:
            self.inbox.settle([entry], State.DROPPED, "deleted during its turn")
            if calls:
                self.delivery.notice(entry.wake.chat_id, _STOPPED, silent=True)
        conversation.stop("a message was deleted", requeue=True)
        conversation.rewind()


def _blank(wake: Wake) -> Wake:
    meta = {key: value for key, value in wake.meta.items() if key not in ("quote", "attachments")}
    data = wake.data.copy()
    data.pop("parts", None)
    return replace(wake.unprepared(), text="", attachments=(), points_at=(), meta=meta, data=data)


def _without(entry: Entry, message_id: str) -> Wake:
    """Return the entry's wake without the text that it quoted or fetched from the deleted message."""
    wake = entry.wake
    if wake.meta.get("reply_to") == message_id:
        wake = replace(wake, meta={key: value for key, value in wake.meta.items() if key != "quote"})
    is_linked = any(place.endswith(f"/{message_id}") for place in wake.points_at)
    return wake.unprepared() if is_linked else wake
