"""The hosts that the shell has asked for: how often, and what the owners have answered."""

import sqlite3
from typing import Literal, get_args

from counsel.control.records import HostRecord
from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.hosts import Destination
from counsel.proxy.policy import Reason
from counsel.store.database import Database

Answer = Literal["once", "always", "deny", "forget"]
ANSWERS: tuple[Answer, ...] = get_args(Answer)
ONCE_SECONDS = 15 * 60  # one piece of work, such as an install, takes many connections
_MOST_HOSTS = 1000


class Hosts:
    def __init__(self, db: Database) -> None:
        self._db = db

    def count(self, destination: Destination, reason: Reason | None) -> sqlite3.Row:
        row = self._db.one(
            "INSERT INTO network_hosts (host, port, allowed, refused, last_at, reason)"
            " VALUES (?1, ?2, ?3 IS NULL, ?3 IS NOT NULL, ?4, ?3) ON CONFLICT DO UPDATE SET"
            " allowed = allowed + excluded.allowed, refused = refused + excluded.refused,"
            " last_at = ?4, reason = coalesce(?3, reason) RETURNING *",
            *(destination.host, destination.port, reason, clock.now()),
        )
        assert row
        if row["allowed"] + row["refused"] == 1:
            self._db.execute(
                "DELETE FROM network_hosts WHERE id IN (SELECT id FROM network_hosts"
                " WHERE answer IS NULL ORDER BY last_at DESC LIMIT -1 OFFSET ?)",
                _MOST_HOSTS,
            )
        return row

    def by_id(self, row_id: object) -> sqlite3.Row | None:
        return self._db.one("SELECT * FROM network_hosts WHERE id = ?", row_id)

    def named(self, host: str, port: int | None) -> list[sqlite3.Row]:
        """With no port, each that has been refused or answered."""
        sql = "SELECT * FROM network_hosts WHERE host = ?1 AND port = coalesce(?2, port) AND reason NOT NULL"
        return self._db.all(sql, host, port)

    def records(self) -> list[HostRecord]:
        """The latest first."""
        columns = ", ".join(HostRecord.__annotations__)
        rows = self._db.all(f"SELECT {columns} FROM network_hosts ORDER BY last_at DESC")
        return [HostRecord(**row) for row in rows]  # type: ignore[typeddict-item]

    def asked(self, row_id: int, reason: Reason, chat_id: str, card: int, asker: Asker) -> None:
        self._db.execute(
            "UPDATE network_hosts SET answer = 'asked', answer_reason = ?, answer_at = ?,"
            " chat_id = ?, card = ?, asker = ? WHERE id = ?",
            *(reason, clock.now(), chat_id, card, asker.dump(), row_id),
        )

    def asked_since(self, time: float) -> int:
        sql = "SELECT count(*) FROM network_hosts WHERE answer = 'asked' AND answer_at > ?"
        return int(self._db.value(sql, time))

    def answered(self, row_id: int, answer: Answer, reason: str) -> None:
        self._db.execute(
            "UPDATE network_hosts SET answer = nullif(?, 'forget'), answer_reason = ?, answer_at = ?,"
            " asker = NULL WHERE id = ?",
            *(answer, reason, clock.now(), row_id),
        )

    def granted(self, reason: Reason) -> set[Destination]:
        """Those that an owner has allowed in spite of that."""
        rows = self._db.all(
            "SELECT host, port FROM network_hosts WHERE answer_reason = ?1"
            " AND (answer = 'always' OR answer = 'once' AND answer_at BETWEEN ?2 - ?3 AND ?2)",
            *(reason, clock.now(), ONCE_SECONDS),
        )
        return {Destination(*row) for row in rows}
