"""The record of turns: what each was handed, what it ran, how it ended."""

import json
from collections.abc import Iterable

from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.audiences import TEAM
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import Json
from counsel.store.database import Database


class TurnLog:
    def __init__(self, db: Database) -> None:
        self._db = db

    def begin(self, session: Session, chat_id: str, cause: str, asker: Asker) -> int:
        sql = "INSERT INTO turns (conversation, audience, chat_id, cause, asker, started_at)"
        row = session.key, session.audience.key, chat_id, cause, asker.dump(), clock.now()
        return int(self._db.value(f"{sql} VALUES (?, ?, ?, ?, ?, ?) RETURNING id", *row))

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

    def get(self, turn_id: int | None) -> Json | None:
        row = self._db.one("SELECT * FROM turns WHERE id = ?", turn_id)
        return dict(row) if row else None

    def ids_before(self, turn_id: int, most: int) -> list[int]:
        """Return the latest ids below this one, newest first."""
        sql = "SELECT id FROM turns WHERE id < ? ORDER BY id DESC LIMIT ?"
        return [id_ for (id_,) in self._db.all(sql, turn_id, most)]

    def last_outcome_in(self, chat_id: str) -> str | None:
        sql = "SELECT outcome FROM turns WHERE chat_id = ? ORDER BY id DESC LIMIT 1"
        outcome: str | None = self._db.value(sql, chat_id)
        return outcome

    def last_asker_in(self, chat_id: str) -> Asker:
        sql = "SELECT asker FROM turns WHERE chat_id = ? ORDER BY id DESC LIMIT 1"
        return Asker.parse(self._db.value(sql, chat_id))

    def causes_of_unfinished(self) -> list[str]:
        return [cause for (cause,) in self._db.all("SELECT cause FROM turns WHERE outcome IS NULL")]

    def private_chats(self) -> list[tuple[str, str]]:
        """Return the id and the audience of each private chat that has had a turn."""
        sql = "SELECT DISTINCT chat_id, audience FROM turns WHERE audience != ?"
        return [(chat_id, audience) for chat_id, audience in self._db.all(sql, TEAM.key)]

    def goes_on(self, turn_id: int) -> bool:
        """Return whether the turn is running, or will be tried again."""
        sql = (
            "SELECT 1 FROM turns WHERE id = ?1 AND outcome IS NULL UNION ALL SELECT 1 FROM deliveries"
            " JOIN inbox ON id = inbox_id WHERE turn_id = ?1 AND state IN ('waiting', 'claimed')"
        )
        return bool(self._db.one(sql, turn_id))

    def last_answers(self, most: int, ids: range, **columns: str) -> list[tuple[int, str]]:
        """Return the id and chat of the latest finished turns for people, oldest first, with these values."""
        conditions = "".join(f" AND {column} = ?" for column in columns)
        rows = self._db.all(
            "SELECT id, chat_id FROM turns WHERE id >= ? AND id < ? AND cause = ? AND outcome = 'done'"
            f"{conditions} ORDER BY id DESC LIMIT ?",
            *(ids.start, ids.stop, Source.PERSON.cause, *columns.values(), most),
        )
        return [(id_, chat_id) for id_, chat_id in reversed(rows)]

    def cost_since(self, moment: float) -> float:
        return float(self._db.value("SELECT total(cost_usd) FROM turns WHERE started_at > ?", moment))

    def cost_of_wakes(self, moment: float, source: Source, key_glob: str) -> tuple[float, int]:
        """Return the cost and the number of the turns since then that had a wake with such a key."""
        [(usd, count)] = self._db.all(
            "SELECT total(cost_usd), count(*) FROM turns WHERE started_at > ? AND cause = ? AND id IN"
            " (SELECT turn_id FROM deliveries JOIN inbox ON inbox.id = inbox_id WHERE key GLOB ?)",
            *(moment, source.cause, key_glob),
        )
        return usd, count

    def count_long_waits(self, moment: float, seconds: float) -> int:
        """Count people's messages that waited this long behind a turn of another chat in their session."""
        count: int = self._db.value(
            "SELECT count(DISTINCT inbox.id) FROM turns CROSS JOIN inbox"
            " WHERE started_at > ?1 AND ended_at - started_at > ?2"
            " AND inbox.cause = ?3 AND deliveries AND created_at BETWEEN started_at AND ended_at - ?2"
            " AND inbox.conversation = turns.conversation AND inbox.chat_id != turns.chat_id",
            *(moment, seconds, Source.PERSON.cause),
        )
        return count

    def has_finished_since(self, conversation: str, turn_id: int) -> bool:
        sql = "SELECT 1 FROM turns WHERE id >= ? AND conversation = ? AND outcome = 'done'"
        return bool(self._db.one(sql, turn_id, conversation))

    def prune(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM turns WHERE ended_at < ? AND id NOT IN (SELECT turn_id FROM deliveries)", before
        )
