"""One stretch of work for one chat."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from counsel.core import answers
from counsel.core.answers import Answer
from counsel.core.askers import UNKNOWN, Asker
from counsel.core.audiences import Audience
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.stalls import OpenTool
from counsel.core.types import ChatKind, Wake
from counsel.store.inbox import Entry

T = TypeVar("T")


class Outcome(StrEnum):
    DONE = "done"
    STOPPED = "stopped"
    FAILED = "failed"


@dataclass(eq=False)
class Turn:
    """It runs until it has an `outcome`. `answer` says whether its chat is still owed one."""

    id: int
    session: Session
    chat_id: str
    chat_kind: ChatKind
    source: Source
    by_terminal: bool = False  # an attached terminal does the work, in place of the agent's Claude
    asker: Asker = UNKNOWN  # of its first wake; others who join it have the same powers
    addressed: bool = False  # somebody waits for an answer
    is_fresh_session: bool = False  # the model has no history yet
    outcome: Outcome | None = None
    answer: Answer = field(default_factory=Answer)
    wakes: list[Wake] = field(default_factory=list)
    pending: dict[str, list[Entry]] = field(default_factory=dict)  # unsettled, by the id Claude knows
    consumed: set[str] = field(default_factory=set)  # those of the ids that the model has been given
    earlier_tries: set[int] = field(default_factory=set)  # turns that had these entries
    open_tools: dict[str, OpenTool] = field(default_factory=dict)
    open_questions: int = 0  # calls that wait for a person right now
    queued_threads: int = 0  # that will be opened once the platform is back
    cost_usd: float = 0.0
    started: float = field(default_factory=time.monotonic)
    last_heard: float = field(default_factory=time.monotonic)
    final_text: str = ""
    _states: dict[object, Any] = field(default_factory=dict)

    def state(self, kind: Callable[[], T]) -> T:
        """Return a feature's own record for this turn. The first call makes it by calling `kind`."""
        if kind not in self._states:
            self._states[kind] = kind()
        found: T = self._states[kind]
        return found

    @property
    def conversation(self) -> str:
        return self.session.key

    @property
    def audience(self) -> Audience:
        return self.session.audience

    @property
    def askers(self) -> list[str]:
        """The people whose messages it is answering."""
        people = (wake for wake in self.wakes if wake.source is Source.PERSON and wake.addressed)
        return list(dict.fromkeys(wake.user_id for wake in people if wake.user_id))

    @property
    def latest(self) -> Wake | None:
        return self.wakes[-1] if self.wakes else None

    @property
    def unsettled(self) -> list[Entry]:
        return [entry for entries in self.pending.values() for entry in entries]

    def replied(self, chat_id: str, text: str) -> None:
        """Note a reply. It counts as the turn's answer only if it is in the turn's own chat."""
        if chat_id == self.chat_id:
            self.answer = answers.replied(self.answer, text)

    def reacted(self, chat_id: str) -> None:
        if chat_id == self.chat_id:
            self.answer = answers.reacted(self.answer)


@dataclass(frozen=True)
class CallSite:
    """The work on whose behalf Claude calls a hook or asks for a permission."""

    session: Session
    chat_id: str
    turn: Turn | None = None  # None for a subagent that works on in the background
    addressed: bool = False
    ask_rules: tuple[str, ...] = ()  # those that the process was started with
    by_terminal: bool = False
    asker: Asker = UNKNOWN

    @property
    def conversation(self) -> str:
        return self.session.key
