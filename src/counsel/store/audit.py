"""The record of who asked for, approved, stopped or changed what. Each row also goes to the journal."""

import logging
from pathlib import Path

from counsel.core import clock
from counsel.core.envelope import shorten
from counsel.core.log import log
from counsel.core.types import Json
from counsel.store.database import Database

_LONGEST_DETAIL = 500
_NO_END = 1 << 62


class AuditLog:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.migrate("audit", Path(__file__).with_name("audit_migrations"))

    def add(
        self,
        by_id: str,
        by_name: str,
        action: str,
        detail: str = "",
        *,
        chat_id: str = "",
        turn: int | None = None,
        message_id: str = "",
        tool: str = "",
    ) -> int:
        """Return the row's id."""
        by_name, detail = _one_line(by_name), _one_line(detail)
        row_id: int = self._db.value(
            "INSERT INTO audit VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, '') RETURNING id",
            *(clock.now(), by_id, by_name, action, detail, chat_id, turn, message_id, tool),
        )
        logged = "" if chat_id else detail  # a chat's may quote people, and no journal can be erased
        fields = {"by": by_id, "by_name": by_name, "action": action, "detail": logged, "tool": tool}
        fields |= {"chat_id": chat_id, "message_id": message_id}
        text = " ".join(filter(None, [f"{by_name or by_id}:", action, tool, logged]))
        given = {name: value for name, value in fields.items() if value}
        log("audit", text, logging.INFO, trace=False, turn=turn, **given)
        return row_id

    def set_outcome(self, row_id: int, outcome: str) -> None:
        self._db.execute("UPDATE audit SET outcome = ? WHERE id = ?", outcome, row_id)

    def latest(self, person: str | None, since: float, before: int | None, limit: int) -> list[Json]:
        """Newest first. A person's rows are what they did, and the changes that name them."""
        rows = self._db.all(
            "SELECT * FROM audit WHERE id < ?1 AND at >= ?2"
            " AND (?3 IS NULL OR by_id = ?3 OR (tool = '' AND instr(detail, ?3))) ORDER BY id DESC LIMIT ?4",
            *(before or _NO_END, since, person, max(0, min(limit, _NO_END))),
        )
        return [dict(row) for row in rows]

    def erase(self, person_id: str, chat_ids: list[str]) -> None:
        """Keep that something was done, under the person's id, but neither their name nor any text."""
        self._db.execute(  # such as an approval, which quotes the call that was made for them
            "UPDATE audit SET detail = '' WHERE chat_id != '' AND tool = '' AND EXISTS (SELECT 1 FROM"
            " (SELECT DISTINCT by_name AS name FROM audit WHERE by_id = ? AND by_name != '')"
            " WHERE instr(detail, name))",
            person_id,
        )
        self._db.execute("UPDATE audit SET by_name = '', detail = '' WHERE by_id = ?", person_id)
        for chat_id in chat_ids:
            self._db.execute("UPDATE audit SET detail = '' WHERE chat_id = ?", chat_id)

    def prune(self, before: float) -> None:
        self._db.execute("DELETE FROM audit WHERE at < ?", before)


def _one_line(text: str) -> str:
    return shorten(" ".join(text.encode(errors="replace").decode().split()), _LONGEST_DETAIL)
