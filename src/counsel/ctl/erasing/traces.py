"""Finds what an agent's database holds of a person. It only reads, so the agent may be running."""

import json
import sqlite3
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path

# An inbox entry is theirs if they wrote it, if it does their work, or if it is of their DM.
THEIR_ENTRY = (
    "json_extract(wake, '$.user_id') = :person OR json_extract(wake, '$.asker.id') = :person"
    " OR chat_id IN (SELECT value FROM json_each(:dms))"
)
_WRITTEN_BY_THEM = "FROM inbox WHERE json_extract(wake, '$.user_id') = :person"
_DMS = (
    "SELECT id FROM chats WHERE json_extract(chat, '$.recipient_id') = :person",
    f"SELECT chat_id {_WRITTEN_BY_THEM} AND json_extract(wake, '$.meta.chat') = 'DM'",
    "SELECT chat_id FROM said WHERE is_dm AND author_id = :person",
    "SELECT chat_id FROM pairing_requests WHERE user_id = :person",
)
_MESSAGES = (
    f"SELECT key {_WRITTEN_BY_THEM} AND json_extract(wake, '$.meta') != '{{}}'",
    "SELECT message_id FROM said WHERE author_id = :person",
    # A teammate's hand-off for them passes their words on.
    "SELECT key FROM inbox"
    " WHERE json_extract(wake, '$.asker.id') = :person AND key = json_extract(wake, '$.message_id')",
)
_FILES = (
    f"SELECT json_extract(value, '$.id') FROM inbox, json_each(wake, '$.attachments') WHERE {THEIR_ENTRY}",
)


@dataclass(frozen=True)
class Traces:
    person_id: str
    dm_ids: list[str] = field(default_factory=list)
    message_ids: list[str] = field(default_factory=list)
    file_ids: list[str] = field(default_factory=list)  # of their attachments

    @property
    def parameters(self) -> dict[str, str]:
        """For `THEIR_ENTRY`."""
        return {"person": self.person_id, "dms": json.dumps(self.dm_ids)}


def find(database: Path, person_id: str) -> Traces:
    if not database.exists():
        return Traces(person_id)
    with closing(sqlite3.connect(database, timeout=30)) as db:
        known = Traces(person_id, _values(db, _DMS, Traces(person_id)))
        return Traces(person_id, known.dm_ids, _values(db, _MESSAGES, known), _values(db, _FILES, known))


def _values(db: sqlite3.Connection, queries: tuple[str, ...], known: Traces) -> list[str]:
    found: set[str] = set()
    for sql in queries:
        try:
            found.update(value for (value,) in db.execute(sql, known.parameters))
        except sqlite3.OperationalError as error:
            if not str(error).startswith("no such"):  # the agent has not run since an upgrade
                raise
    return sorted(found)
