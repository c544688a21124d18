"""The record of turns: what each was handed, what it ran, how it ended."""

import json
from collections.abc import Iterable

from counsel.core import clock
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.store.database import Database


class TurnLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def begin(self, session: Session, chat_id: str, cause: str) -> int:
        sql = "INSERT INTO turns (conversation, audience, chat_id, cause, started_at) VALUES (?, ?, ?, ?, ?)"
        row = session.key, session.audience.key, chat_id, cause, clock.now()
        return int(self._db.value(f"{sql} RETURNING id", *row))

    def end(self, turn_id: int, outcome: str, cost_usd: float = 0) -> None:
        sql = "UPDATE turns SET ended_at = ?, outcome = ?, cost_usd = ? WHERE id = ?"
        self._db.execute(sql, clock.now(), outcome, cost_usd, turn_id)

    def end_abandoned(self) -> None:
        self._db.execute(
            "UPDATE turns SET ended_at = ?, outcome = 'cut off' WHERE outcome IS NULL", clock.now()
        )

    def add_step(self, turn_id: int, summary: str) -> None:
        self._db.execute("INSERT INTO steps VALUES (?, ?)", turn_id, summary)

    def steps(self, turn_ids: Iterable[int]) -> list[str]:
        sql = "SELECT summary FROM steps WHERE turn_id IN (SELECT value FROM json_each(?)) ORDER BY rowid"
        return [row[0] for row in self._db.all(sql, json.dumps(list(turn_ids)))]

    def that_handled(self, inbox_ids: Iterable[int]) -> list[Json]:
        rows = self._db.all(
            "SELECT * FROM turns WHERE id IN"
            " (SELECT turn_id FROM deliveries WHERE inbox_id IN (SELECT value FROM json_each(?)))"
            " ORDER BY id",
            json.dumps(list(inbox_ids)),
        )
        return [dict(row) for row in rows]

    def has_finished_since(self, conversation: str, turn_id: int) -> bool:
        sql = "SELECT 1 FROM turns WHERE id >= ? AND conversation = ? AND outcome = 'done'"
        return bool(self._db.one(sql, turn_id, conversation))

    def prune(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM turns WHERE ended_at < ? AND id NOT IN (SELECT turn_id FROM deliveries)", before
        )
