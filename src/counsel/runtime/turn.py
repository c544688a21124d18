"""One stretch of work for one chat."""

import time
from dataclasses import dataclass, field

from counsel.core.types import Json, Wake
from counsel.store.inbox import Entry


@dataclass(eq=False)
class Turn:
    id: int
    conversation: str
    chat_id: str
    cause: str
    addressed: bool = False  # somebody waits for an answer
    is_fresh_session: bool = False  # the model has no history yet
    wakes: list[Wake] = field(default_factory=list)
    pending: dict[str, list[Entry]] = field(default_factory=dict)  # unsettled, by the id Claude knows
    earlier_tries: set[int] = field(default_factory=set)  # turns that had these entries and died
    open_tools: set[str] = field(default_factory=set)
    cost_usd: float = 0.0
    started: float = field(default_factory=time.monotonic)
    last_heard: float = field(default_factory=time.monotonic)
    final_text: str = ""
    data: Json = field(default_factory=dict)  # for features, each under its own name

    has_answered: bool = False  # it sent something here since the last message
    chunks_before_asked: int = 0  # those that it posted before the last message, which they do not answer
    has_worked_since: bool = False
    is_concluded: bool = False  # what it says from here on is not an answer
    last_reply: str = ""

    @property
    def latest(self) -> Wake | None:
        return self.wakes[-1] if self.wakes else None

    @property
    def unsettled(self) -> list[Entry]:
        return [entry for entries in self.pending.values() for entry in entries]

    @property
    def should_look_busy(self) -> bool:
        """False once people have their answer."""
        return not self.is_concluded and (not self.has_answered or self.has_worked_since)

    def answered(self, chat_id: str, text: str = "") -> None:
        """The agent replied or reacted. Only its own chat counts."""
        if chat_id == self.chat_id:
            self.has_answered, self.has_worked_since, self.last_reply = True, False, text.strip()

    def asked_again(self) -> None:
        self.has_answered = self.has_worked_since = self.is_concluded = False
        self.last_reply = ""

    def should_post(self, final_text: str) -> bool:
        """Whether the text that the model ends with is an answer that nobody has seen."""
        return self.addressed and self.should_look_busy and final_text.strip() not in ("", self.last_reply)
