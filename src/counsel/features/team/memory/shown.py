"""Records what each session has been shown of memory, so that it is told nothing twice.

What a turn was shown counts only if that turn succeeds. A new or compacted session has seen nothing.
"""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING

from counsel.features.team.memory.service import EntryWritten
from counsel.runtime.signals import SessionDeleted, TurnEnded
from counsel.runtime.turn import Outcome, Turn

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_MOST_ENTRIES = 1000  # an entry that drops off the record may be shown again


def digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]


@dataclass
class Record:
    pins: str = ""  # the digest of the list of pinned entries
    entries: list[str] = field(default_factory=list)

    def has(self, text: str) -> bool:
        return digest(text) in self.entries

    def add(self, texts: Iterable[str]) -> None:
        self.entries = list(dict.fromkeys([*self.entries, *map(digest, texts)]))[-_MOST_ENTRIES:]


@dataclass
class _InThisTurn:
    record: Record | None = None
    stored: str | None = None  # the row from which the record was read


class Shown:
    def __init__(self, runtime: "Runtime") -> None:
        self._db = runtime.db

    def of(self, turn: Turn) -> Record:
        state = turn.state(_InThisTurn)
        if state.record is None:
            sql = "SELECT shown FROM memory_shown WHERE conversation = ?"
            state.stored = self._db.value(sql, turn.conversation)
            is_known = state.stored and not turn.is_fresh_session
            state.record = Record(**json.loads(state.stored or "")) if is_known else Record()
        return state.record

    def begin_again(self, conversation: str, turn: Turn | None) -> Record:
        """Return an empty record for a session that has just been compacted."""
        self._db.execute("DELETE FROM memory_shown WHERE conversation = ?", conversation)
        record = Record()
        if turn:
            state = turn.state(_InThisTurn)
            state.record, state.stored = record, None
        return record

    def on_written(self, event: EntryWritten) -> None:
        if event.turn and event.text:
            self.of(event.turn).add([event.text])

    def on_turn_ended(self, event: TurnEnded) -> None:
        turn, state = event.turn, event.turn.state(_InThisTurn)
        if event.outcome is not Outcome.DONE:
            if turn.is_fresh_session:  # the row describes the session before this one
                self.begin_again(turn.conversation, None)
        elif state.record and (row := json.dumps(asdict(state.record))) != state.stored:
            self._db.execute("REPLACE INTO memory_shown VALUES (?, ?)", turn.conversation, row)

    def on_session_deleted(self, event: SessionDeleted) -> None:
        self.begin_again(event.session.key, None)
