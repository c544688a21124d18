"""Entries, what uses what, and every version. An entry's `ref` is SECTION/KEY, such as actions/greet."""

import json
import sqlite3
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property

from counsel.config.problems import suggest
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import entries
from counsel.features.chat.registry.definitions.fields import Mode, parse
from counsel.store.database import Database

_IN_SECTION = "ref > ?1 || '/' AND ref < ?1 || '0'"  # '0' follows '/', so the key's index serves


@dataclass(frozen=True)
class Stored:
    ref: str
    body: Json
    version: int = 0
    confirmed: dict[str, str] = field(default_factory=dict)  # destructive steps, by their place in the body
    saved_at: float = 0

    @property
    def section(self) -> str:
        return self.ref.partition("/")[0]

    @cached_property
    def entry(self) -> entries.Entry:
        model = entries.model_for(self.section, self.body)
        assert model
        return parse(model, self.body, Mode.SAVING)

    @property
    def is_enabled(self) -> bool:
        return getattr(self.entry, "enabled", True)


class Store:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, ref: str) -> Stored | None:
        row = self._db.one("SELECT * FROM registry_entries WHERE ref = ?", ref)
        return _stored(row) if row else None

    def section(self, name: str) -> list[Stored]:
        rows = self._db.all(f"SELECT * FROM registry_entries WHERE {_IN_SECTION} ORDER BY ref", name)
        return [_stored(row) for row in rows]

    def count(self, section: str | None = None) -> int:
        if section:
            return int(self._db.value(f"SELECT count(*) FROM registry_entries WHERE {_IN_SECTION}", section))
        return int(self._db.value("SELECT count(*) FROM registry_entries"))

    def users_of(self, ref: str) -> list[str]:
        return [row[0] for row in self._db.all("SELECT user FROM registry_uses WHERE used = ?", ref)]

    def used_by(self, ref: str) -> list[str]:
        return [row[0] for row in self._db.all("SELECT used FROM registry_uses WHERE user = ?", ref)]

    def find(self, key: str, *, deleted_too: bool = False) -> str:
        """The ref for a KEY or a SECTION/KEY."""
        table = "registry_history" if deleted_too else "registry_entries"
        refs = [key] if "/" in key else [f"{section}/{key}" for section in entries.SECTIONS]
        found = [ref for ref in refs if self._db.one(f"SELECT 1 FROM {table} WHERE ref = ? LIMIT 1", ref)]
        if len(found) > 1:
            raise CounselError(f"Several entries have that key. Name one: {', '.join(found)}.")
        if not found:
            known = [row[0].partition("/")[2] for row in self._db.all(f"SELECT DISTINCT ref FROM {table}")]
            raise CounselError(f"No entry has the key {key[:80]}. {hint(key.rpartition('/')[2], known)}")
        return found[0]

    def put(self, new: Stored, uses: Iterable[str], who: str, why: str) -> int:
        body = json.dumps(new.body)
        version = self._record(new.ref, body, who, why)
        self._db.execute(
            "REPLACE INTO registry_entries VALUES (?, ?, ?, ?, ?)",
            *(new.ref, body, version, json.dumps(new.confirmed), clock.now()),
        )
        for used in set(uses):
            self._db.execute("INSERT INTO registry_uses VALUES (?, ?)", new.ref, used)
        return version

    def delete(self, ref: str, who: str, why: str) -> int:
        self._db.execute("DELETE FROM registry_entries WHERE ref = ?", ref)
        return self._record(ref, None, who, why)

    def history(self, ref: str) -> list[Json]:
        """Newest first. A deletion is a version with no entry."""
        rows = self._db.all("SELECT * FROM registry_history WHERE ref = ? ORDER BY version DESC", ref)
        kept = ("version", "at", "who", "why")
        return [
            {**{key: row[key] for key in kept}, "entry": json.loads(row["body"] or "null")} for row in rows
        ]

    def _record(self, ref: str, body: str | None, who: str, why: str) -> int:
        db = self._db
        version = 1 + int(db.value("SELECT max(version) FROM registry_history WHERE ref = ?", ref) or 0)
        db.execute(
            "INSERT INTO registry_history VALUES (?, ?, ?, ?, ?, ?)",
            ref,
            version,
            body,
            clock.now(),
            who,
            why,
        )
        db.execute(
            "DELETE FROM registry_history WHERE ref = ? AND version <= ?", ref, version - limits.VERSIONS
        )
        db.execute("DELETE FROM registry_uses WHERE user = ?", ref)
        return version


def hint(word: str, known: Iterable[str]) -> str:
    """Like `suggest`, for lists that may be empty or long."""
    advice = suggest(word[:80], known)
    return advice if advice != "Remove it." and len(advice) < 800 else ""


def _stored(row: sqlite3.Row) -> Stored:
    body, confirmed = json.loads(row["body"]), json.loads(row["confirmed"])
    return Stored(row["ref"], body, row["version"], confirmed, row["saved_at"])
