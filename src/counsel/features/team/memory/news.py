"""Tells a running session how shared memory has changed since its last turn.

News goes with a message, never in the system prompt, so the prompt cache holds. It counts as told only
when the turn succeeds.
"""

import asyncio
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from counsel.core.audiences import TEAM, may_read
from counsel.core.envelope import tag
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Wake
from counsel.features.team.memory import layout
from counsel.features.team.memory.briefing import TAG, fitting, listed
from counsel.features.team.memory.entries import Entry, one_line
from counsel.features.team.memory.service import EntryWritten
from counsel.features.team.memory.shown import Shown
from counsel.features.team.memory.store import Memory
from counsel.runtime.signals import TurnEnded
from counsel.runtime.turn import Outcome, Turn

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_ROOM = 4000
_CONVERSATIONS_REMEMBERED = 200  # one that is forgotten gets the newest facts again


@dataclass
class _Seen:
    version: str
    facts: dict[str, str]


@dataclass
class _InThisTurn:
    seen: _Seen | None = None


class News:
    def __init__(self, runtime: "Runtime", memory: Memory, shown: Shown) -> None:
        self._shown = shown
        self._db = runtime.db
        self._memory = memory

    async def provide(self, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
        if not may_read(turn.audience, TEAM):
            return []
        # A fresh session gets all of memory from the session-start hook.
        is_beginning = turn.is_fresh_session and turn.state(_InThisTurn).seen is None
        version = layout.version(self._memory.root, layout.SHARED)
        if not is_beginning and version == self._version_seen(turn):
            return []
        known = {} if is_beginning else dict(self._seen(turn).facts)
        try:
            entries, withdrawn = await asyncio.to_thread(self._look, known)
        except CounselError as error:
            log("memory", str(error), logging.WARNING)
            return []
        turn.state(_InThisTurn).seen = _Seen(version, {entry.id: entry.text for entry in entries})
        if is_beginning:
            return []
        changed = [entry for entry in entries if known.get(entry.id) != entry.text]
        self._shown.of(turn).add(entry.text for entry in fitting(changed, _ROOM))
        return [_told("withdrawn: no longer rely on these", withdrawn), _told("new or corrected", changed)]

    def on_written(self, event: EntryWritten) -> None:
        """What a session wrote itself is no news to it, but its removal would be."""
        if event.turn and event.file == layout.SHARED:
            facts = self._seen(event.turn).facts
            facts.pop(event.id, None)
            if event.text:
                facts[event.id] = event.text

    def on_turn_ended(self, event: TurnEnded) -> None:
        if event.outcome is Outcome.DONE and (seen := event.turn.state(_InThisTurn).seen):
            row = event.turn.conversation, seen.version, json.dumps(seen.facts)
            self._db.execute("REPLACE INTO memory_seen VALUES (?, ?, ?)", *row)
            self._db.execute(
                "DELETE FROM memory_seen"
                " WHERE rowid NOT IN (SELECT rowid FROM memory_seen ORDER BY rowid DESC LIMIT ?)",
                _CONVERSATIONS_REMEMBERED,
            )

    def _version_seen(self, turn: Turn) -> str | None:
        sql = "SELECT version FROM memory_seen WHERE conversation = ?"
        seen = turn.state(_InThisTurn).seen
        return seen.version if seen else self._db.value(sql, turn.conversation)

    def _seen(self, turn: Turn) -> _Seen:
        if turn.state(_InThisTurn).seen is None:
            row = self._db.one("SELECT * FROM memory_seen WHERE conversation = ?", turn.conversation)
            turn.state(_InThisTurn).seen = (
                _Seen(row["version"], json.loads(row["facts"])) if row else _Seen("", {})
            )
        seen = turn.state(_InThisTurn).seen
        assert seen
        return seen

    def _look(self, known: dict[str, str]) -> tuple[list[Entry], list[Entry]]:
        """The entries of today, and those of `known` that are gone rather than archived."""
        entries = self._memory.entries(layout.SHARED)
        gone = known.keys() - {entry.id for entry in entries}
        if gone:
            gone -= {hit.id for hit in self._memory.index.find(*gone) if layout.owner(hit.file) is None}
        lines = ((id_, one_line(text, 200)) for id_, text in known.items() if id_ in gone)
        return entries, [Entry(id_, "", "", text, f"- {text}\n") for id_, text in lines]


def _told(what: str, entries: Sequence[Entry]) -> str:
    if not entries:
        return ""
    text, missing = listed(entries, _ROOM)
    more = f"{missing} more are left out; `recall` finds what is still true.\n" if missing else ""
    return tag(TAG, f"\n{text}{more}", {"section": "shared", "news": what})
