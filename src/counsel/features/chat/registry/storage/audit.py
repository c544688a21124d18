"""Every change and run: who, what, why, and how it went."""

import json
from collections.abc import Sequence

from counsel.core import clock
from counsel.core.envelope import shorten
from counsel.core.redaction import Redactor
from counsel.core.types import Json
from counsel.store.database import Database

_LONGEST_TEXT = 1000


class Audit:
    def __init__(self, db: Database, redactor: Redactor) -> None:
        self._db = db
        self._redactor = redactor

    def add(self, who: str, what: str, why: str, outcome: str) -> int:
        query = "INSERT INTO registry_audit (at, who, what, why, outcome) VALUES (?, ?, ?, ?, ?) RETURNING id"
        return int(self._db.value(query, clock.now(), *map(self.clean, (who, what, why, outcome))))

    def settle(self, record: int, outcome: str, steps: Sequence[str] = ()) -> None:
        query = "UPDATE registry_audit SET outcome = ?, steps = ? WHERE id = ?"
        self._db.execute(query, self.clean(outcome), json.dumps(list(map(self.clean, steps))), record)

    def latest(self, limit: int, about: str = "") -> list[Json]:
        """Newest first. `about` is looked for in who and what."""
        query = "SELECT * FROM registry_audit WHERE instr(who || ' ' || what, ?) ORDER BY id DESC LIMIT ?"
        return [
            {**row, "steps": json.loads(row["steps"])} for row in map(dict, self._db.all(query, about, limit))
        ]

    def clean(self, text: str) -> str:
        return shorten(self._redactor.mask(text), _LONGEST_TEXT).encode(errors="replace").decode()
