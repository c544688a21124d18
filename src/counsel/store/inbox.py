"""Everything that woke the agent or was meant to.

A key is stored once, so a message that arrives twice runs once.
waiting → claimed → done | failed | dropped. A claim that is not settled goes back to waiting.
Only an operator's retry takes a settled entry back.
"""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from dataclasses import asdict, dataclass, replace
from enum import StrEnum

from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.limits import OVERHEARD_PER_CHAT
from counsel.core.sources import Source
from counsel.core.types import Attachment, Wake
from counsel.store.database import Database


class State(StrEnum):
    WAITING = "waiting"
    CLAIMED = "claimed"
    DONE = "done"
    FAILED = "failed"
    DROPPED = "dropped"
    OVERHEARD = "overheard"


@dataclass(frozen=True)
class Entry:
    id: int
    wake: Wake
    state: State
    rule: str
    reason: str
    deliveries: int
    crashes: int
    created_at: float


class Inbox:
    def __init__(self, db: Database, on_change: Callable[[Entry], None] = lambda _: None) -> None:
        self._db = db
        self._on_change = on_change

    def add(self, wake: Wake, rule: str, state: State = State.WAITING, reason: str = "") -> Entry | None:
        """None if this key is stored already."""
        row = self._db.one(
            "INSERT INTO inbox"
            " (key, conversation, chat_id, cause, priority, state, wake, rule, reason, created_at)"
            " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (key) DO NOTHING RETURNING *",
            *(wake.key, wake.conversation, wake.chat_id, wake.source.cause),
            *(wake.source.priority, state, _dump(wake), rule, reason, clock.now()),
        )
        if row is None:
            return None
        entry = _entry(row)
        self._on_change(entry)
        return entry

    def get(self, key: str) -> Entry | None:
        row = self._db.one("SELECT * FROM inbox WHERE key = ?", key)
        return _entry(row) if row else None

    def lanes(self, conversation: str) -> list[Iterator[Entry]]:
        """The waiting entries of each source in each chat, oldest first. They are read as they are needed."""
        lanes, after = [], ("", "")
        while row := self._db.one(
            "SELECT chat_id, cause FROM inbox INDEXED BY inbox_lane"
            " WHERE state = 'waiting' AND conversation = ?"
            " AND (chat_id, cause) >= (?, ? || '~') ORDER BY chat_id, cause LIMIT 1",
            conversation,
            *after,
        ):
            after = row["chat_id"], row["cause"]
            lanes.append(
                self._waiting("conversation = ? AND chat_id = ? AND cause = ?", conversation, *after)
            )
        return lanes

    def waiting_in(self, chat_id: str) -> Iterator[Entry]:
        return self._waiting("chat_id = ?", chat_id)

    def waiting_for(self, conversation: str) -> Iterator[Entry]:
        return self._waiting("conversation = ?", conversation)

    def _waiting(self, condition: str, *parameters: object) -> Iterator[Entry]:
        sql = f"SELECT * FROM inbox WHERE state = 'waiting' AND {condition} AND id > ? ORDER BY id LIMIT 1"
        after = 0
        while row := self._db.one(sql, *parameters, after):
            yield _entry(row)
            after = row["id"]

    def in_state(self, state: State) -> list[Entry]:
        return [_entry(row) for row in self._db.all("SELECT * FROM inbox WHERE state = ? ORDER BY id", state)]

    def conversations_waiting(self) -> list[str]:
        """In the order in which they should get a place: people first, and then the oldest."""
        rows = self._db.all(
            "SELECT conversation FROM inbox WHERE state = 'waiting'"
            " GROUP BY conversation ORDER BY min(priority), min(id)"
        )
        return [row[0] for row in rows]

    def that_mention(self, text: str, since: float) -> list[Entry]:
        sql = "SELECT * FROM inbox WHERE created_at >= ? AND instr(wake, ?)"
        return [_entry(row) for row in self._db.all(sql, since, text)]

    def waiting_from(self, source: Source) -> list[Entry]:
        return list(self._waiting("cause = ?", source.cause))

    def handed_to(self, turn_id: int) -> list[Entry]:
        sql = "SELECT inbox.* FROM inbox JOIN deliveries ON inbox_id = id WHERE turn_id = ? ORDER BY id"
        return [_entry(row) for row in self._db.all(sql, turn_id)]

    def count(self, state: State) -> int:
        return int(self._db.value("SELECT count(*) FROM inbox WHERE state = ?", state))

    def oldest_waiting(self) -> float | None:
        since: float | None = self._db.value("SELECT min(created_at) FROM inbox WHERE state = 'waiting'")
        return since

    def claim(self, entries: Iterable[Entry], turn_id: int) -> list[Entry]:
        with self._db.transaction():
            claimed = self._move(entries, [State.WAITING], State.CLAIMED, also="deliveries = deliveries + 1")
            for entry in claimed:
                self._db.execute("INSERT OR IGNORE INTO deliveries VALUES (?, ?)", entry.id, turn_id)
        return claimed

    def settle(self, entries: Iterable[Entry], state: State = State.DONE, reason: str = "") -> list[Entry]:
        return self._move(entries, [State.WAITING, State.CLAIMED, State.OVERHEARD], state, reason)

    def release(self, entries: Iterable[Entry], reason: str, *, crashed: bool = False) -> list[Entry]:
        also = "crashes = crashes + 1" if crashed else ""
        return self._move(entries, [State.CLAIMED], State.WAITING, reason, also)

    def drop(self, entries: Iterable[Entry], reason: str) -> list[Entry]:
        return self._move(entries, [State.WAITING, State.FAILED], State.DROPPED, reason)

    def retry(self, entries: Iterable[Entry]) -> list[Entry]:
        return self._move(entries, [State.FAILED], State.WAITING, "retried by an operator", "crashes = 0")

    def rewrite(self, wake: Wake) -> bool:
        """Replace a wake that the model has not seen yet."""
        sql = "UPDATE inbox SET wake = ? WHERE key = ? AND state IN ('waiting', 'overheard')"
        return self._db.execute(sql, _dump(wake), wake.key).rowcount > 0

    def reassign(self, wake: Wake) -> None:
        """Replace a stored wake, whatever its state. It may name another conversation."""
        sql = "UPDATE inbox SET wake = ?, conversation = ? WHERE key = ?"
        self._db.execute(sql, _dump(wake), wake.conversation, wake.key)

    def overheard(self, chat_id: str) -> list[Entry]:
        sql = "SELECT * FROM inbox WHERE state = 'overheard' AND chat_id = ? ORDER BY id"
        return [_entry(row) for row in self._db.all(sql, chat_id)]

    def overhear(self, wake: Wake, rule: str) -> None:
        """Keep the latest of a chat; forget the text of those that they push out."""
        with self._db.transaction():
            self.add(wake, rule, State.OVERHEARD)
            for old in self.overheard(wake.chat_id)[:-OVERHEARD_PER_CHAT]:
                self.rewrite(replace(old.wake, text="", meta={}, attachments=(), points_at=()))
                self.settle([old], State.DROPPED, "newer talk took its place before the agent was addressed")

    def forget_overheard(self, entry: Entry) -> None:
        """So that its key can be stored again."""
        self._db.execute("DELETE FROM inbox WHERE id = ? AND state = 'overheard'", entry.id)

    def prune(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM inbox WHERE created_at < ? AND state NOT IN ('waiting', 'claimed')", before
        )

    def _move(
        self, entries: Iterable[Entry], sources: list[State], target: State, reason: str = "", also: str = ""
    ) -> list[Entry]:
        rows = self._db.all(
            f"UPDATE inbox SET state = ?, reason = ?{also and ', ' + also}"
            " WHERE id IN (SELECT value FROM json_each(?))"
            " AND +state IN (SELECT value FROM json_each(?)) RETURNING *",
            *(target, reason, json.dumps([entry.id for entry in entries]), json.dumps(sources)),
        )
        moved = sorted(map(_entry, rows), key=lambda entry: entry.id)
        for entry in moved:
            self._on_change(entry)
        return moved


def _dump(wake: Wake) -> str:
    fields = {**vars(wake), "cause": wake.source.cause}
    del fields["source"]
    return json.dumps(fields, default=asdict)


def _entry(row: sqlite3.Row) -> Entry:
    fields = json.loads(row["wake"])
    fields["source"] = Source.named(fields.pop("cause"))
    fields["asker"] = Asker.from_json(fields.get("asker"))
    fields["points_at"] = tuple(fields.get("points_at", ()))
    for name in ("attachments", "linked_files"):
        fields[name] = tuple(Attachment(**item) for item in fields.get(name, ()))
    return Entry(
        row["id"],
        Wake(**fields),
        State(row["state"]),
        *(row[column] for column in ("rule", "reason", "deliveries", "crashes", "created_at")),
    )
