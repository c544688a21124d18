"""The table of sessions: which Claude session serves which chat, and for which audience."""

import json
import sqlite3

from counsel.core import clock
from counsel.core.audiences import Audience
from counsel.core.sessions import Session, SessionKind
from counsel.core.types import Json
from counsel.store.database import Database


class SessionTable:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, key: str) -> Session | None:
        return next(iter(self._select("key = ?", key)), None)

    def find(self, kind: SessionKind, name: str, audience: Audience) -> Session | None:
        return next(
            iter(self._select("kind = ? AND name = ? AND audience = ?", kind, name, audience.key)), None
        )

    def named(self, kind: SessionKind, name: str) -> list[Session]:
        """One for each audience that its chat has had."""
        return self._select("kind = ? AND name = ?", kind, name)

    def of_chat(self, chat_id: str) -> list[Session]:
        return self._select("chat_id = ?", chat_id)

    def chat_ids(self) -> list[str]:
        return [chat_id for (chat_id,) in self._db.all("SELECT DISTINCT chat_id FROM sessions")]

    def of_audiences(self, *audiences: Audience) -> list[Session]:
        keys = json.dumps([audience.key for audience in audiences])
        return self._select("audience IN (SELECT value FROM json_each(?))", keys)

    def unused_since(self, moment: float) -> list[Session]:
        return self._select("used_at < ?", moment)

    def private_audiences(self) -> list[Audience]:
        found = (Audience.from_key(key) for (key,) in self._db.all("SELECT DISTINCT audience FROM sessions"))
        return [audience for audience in found if audience.is_private]

    def save(self, session: Session) -> None:
        self._db.execute(
            "INSERT INTO sessions (key, kind, name, chat_id, audience, used_at) VALUES (?, ?, ?, ?, ?, ?)"
            " ON CONFLICT (key) DO UPDATE SET chat_id = excluded.chat_id",
            *(session.key, session.kind, session.name, session.chat_id, session.audience.key, clock.now()),
        )

    def delete(self, key: str) -> None:
        """With every setting that is named `ANYTHING:KEY`, which is how features keep theirs."""
        with self._db.transaction():
            self._db.execute("DELETE FROM sessions WHERE key = ?", key)
            self._db.execute("DELETE FROM settings WHERE substr(key, instr(key, ':') + 1) = ?", key)

    def history(self, key: str) -> Json:
        found: Json = json.loads(self._db.value("SELECT history FROM sessions WHERE key = ?", key) or "{}")
        return found

    def save_history(self, key: str, history: Json) -> None:
        sql = "UPDATE sessions SET history = ?, used_at = ? WHERE key = ?"
        self._db.execute(sql, json.dumps(history), clock.now(), key)

    def _select(self, condition: str, *parameters: object) -> list[Session]:
        sql = f"SELECT key, kind, name, chat_id, audience FROM sessions WHERE {condition}"
        return list(map(_session, self._db.all(sql, *parameters)))


def _session(row: sqlite3.Row) -> Session:
    audience = Audience.from_key(row["audience"])
    return Session(row["key"], SessionKind(row["kind"]), row["name"], row["chat_id"], audience)
