"""The commands, monitors and subagents that a conversation's Claude runs in the background.

Claude Code would report on a task by starting a turn of its own. A hook stops that, and the report is stored
as a wake, so it is admitted like any other. It goes to the chat whose work started the task, which with
`threads: shared` can be one of the channel's threads.
"""

import re
import secrets
import time
from dataclasses import dataclass, field, replace

from counsel.core.askers import Asker
from counsel.core.envelope import shorten
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.runtime.delivery import Delivery
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.turn import Turn
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State

REPORT_HOOK = "UserPromptSubmit"
_STORED_AS = "background_chats"  # the chats that wait for a task, by conversation
_NOT_FROM_US = re.compile(r"<(?!channel|counsel|overheard)[a-z][\w-]*[ >]")
_TASK_ID = re.compile(r"<task-id>(.*?)</task-id>")
_REPORT_COMES_WITHIN = 2.0
_MOST_ORIGINS = 2000
_LONGEST_REPORT = 100_000  # characters; reports that wait are folded into one, which keeps the newest


@dataclass(frozen=True)
class Origin:
    chat_id: str
    addressed: bool
    turn_id: int
    asker: Asker

    @classmethod
    def of(cls, turn: Turn) -> "Origin":
        return cls(turn.chat_id, turn.addressed, turn.id, turn.asker)


@dataclass(frozen=True)
class WorkStopped:
    """The signal that somebody is stopping the background work of these chats on purpose."""

    chat_ids: frozenset[str]
    reason: str


def is_report(prompt: str) -> bool:
    """Return whether Claude Code wrote this prompt itself.

    Counsel's prompts begin with one of its own tags, or are a command.
    """
    return bool(_NOT_FROM_US.match(prompt))


def tell_of_lost_work(db: Database, delivery: Delivery, reason: str, conversation: str | None = None) -> None:
    """Tell each chat whose background task died with its process.

    Without a conversation, do so for all of them.
    """
    waiting: dict[str, list[str]] = db.get(_STORED_AS, {})
    with db.transaction():
        for key in [key for key in waiting if conversation in (None, key)]:
            for chat_id in waiting.pop(key):
                text = f"My background work for this chat was cut off ({reason}). Ask again if you need it."
                delivery.notice(chat_id, text)
            db.put(_STORED_AS, waiting or None)


@dataclass(kw_only=True)
class BackgroundWork:
    conversation: str
    db: Database
    inbox: Inbox
    wakes: Wakes
    delivery: Delivery
    notes: ModelNotes
    running: frozenset[str] = frozenset()
    _origins: dict[str, Origin] = field(default_factory=dict)  # by the id of a task or of a tool call
    _latest_reports: dict[str, str] = field(default_factory=dict)  # the wake's key, by task
    _waiting_chats: list[str] = field(default_factory=list)
    _changed_at: float = 0.0

    def origin(self, task_or_call: str | None) -> Origin | None:
        return self._origins.get(task_or_call or "")

    def belongs_to(self, task_or_call: str, origin: Origin | None) -> None:
        if origin:
            self._origins.pop(task_or_call, None)
            self._origins[task_or_call] = origin
        if len(self._origins) > _MOST_ORIGINS:
            for old in [key for key in self._origins if key not in self.running][: _MOST_ORIGINS // 2]:
                del self._origins[old]

    @property
    def chats(self) -> set[str]:
        """The ids of the chats for which a background task is running."""
        return {origin.chat_id for task in self.running if (origin := self.origin(task))}

    @property
    def askers(self) -> list[Asker]:
        """Of the tasks that are running."""
        return [origin.asker for task in sorted(self.running) if (origin := self.origin(task))]

    def running_for(self, chat_id: str) -> set[str]:
        return {task for task in self.running if (origin := self.origin(task)) and origin.chat_id == chat_id}

    def changed(self, running: frozenset[str], turn: Turn | None) -> None:
        for task in running - self._origins.keys():  # until it is known which call has started it
            self.belongs_to(task, Origin.of(turn) if turn else None)
        self.running, self._changed_at = running, time.monotonic()
        self.record(turn)

    def expects_report_for(self) -> float:
        """Return how many more seconds the process must stay awake for the report of a task that has just
        ended.
        """
        return self._changed_at + _REPORT_COMES_WITHIN - time.monotonic()

    def take_report(self, text: str) -> None:
        task = found[1] if (found := _TASK_ID.search(text)) else ""
        if (origin := self.origin(task)) is None:
            # No chat is known to want this report. Its task may be from an earlier process.
            self.notes.add(f"Claude Code reports: {shorten(text, 2000)}", self.conversation)
            return
        earlier = self.inbox.get(self._latest_reports.get(task, ""))
        if earlier and earlier.state is State.WAITING:
            self.inbox.rewrite(replace(earlier.wake, text=f"{earlier.wake.text}\n{text}"[-_LONGEST_REPORT:]))
            return
        key = f"background:{secrets.token_hex(8)}"
        self._latest_reports = {id_: k for id_, k in self._latest_reports.items() if id_ in self.running}
        self._latest_reports[task] = key
        wake = Wake(
            key,
            origin.chat_id,
            shorten(text, _LONGEST_REPORT),
            Source.BACKGROUND,
            addressed=origin.addressed,
            asker=origin.asker,
            conversation=self.conversation,
        )
        self.wakes.submit(wake, "background work has something to report")

    def record(self, turn: Turn | None) -> None:
        """Store which chats have background tasks.

        The running turn's tasks are left out, because its chat is told anyway if the turn is cut off.
        """
        origins = filter(None, map(self.origin, self.running))
        self._store(
            sorted({o.chat_id for o in origins if o.addressed and not (turn and turn.id == o.turn_id)})
        )

    def lose(self, reason: str | None) -> None:
        """Forget all tasks, because their process has ended.

        If a reason is given, tell the chats that wait for them.
        """
        if reason and self._waiting_chats:
            tell_of_lost_work(self.db, self.delivery, reason, self.conversation)
        self.running, self._changed_at = frozenset(), 0.0
        self._origins.clear()
        self._store([])

    def _store(self, chat_ids: list[str]) -> None:
        if chat_ids != self._waiting_chats:
            self._waiting_chats = chat_ids
            waiting = self.db.get(_STORED_AS, {}) | {self.conversation: chat_ids}
            self.db.put(_STORED_AS, {key: chats for key, chats in waiting.items() if chats} or None)
