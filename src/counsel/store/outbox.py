"""Everything that the agent has to say. A post is stored whole, as chunks, before any is sent.

A chunk's nonce is made once and stored with it, and an attempt is recorded before it is made.
"""

import json
import secrets
import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from counsel.core import clock
from counsel.core.types import Json, Upload
from counsel.store.database import Database


@dataclass(frozen=True)
class Chunk:
    id: int
    post_id: int
    chat_id: str
    body: Json  # as its chat's platform has rendered it, with the text under `content`
    state: Literal["waiting", "sent", "refused"]
    first_tried_at: float | None
    message_id: str | None
    error: str

    @property
    def text(self) -> str:
        return str(self.body.get("content") or "")


class Outbox:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(
        self,
        chat_id: str,
        bodies: Sequence[Json],
        files: Sequence[Upload] = (),
        *,
        key: str | None = None,
        turn_id: int | None = None,
        digest: str = "",
    ) -> int:
        """Returns the post's id. The files go with the last chunk."""
        with self._db.transaction():
            post_id: int = self._db.value(
                "INSERT INTO posts (key, chat_id, turn_id, digest, created_at)"
                " VALUES (?, ?, ?, ?, ?) RETURNING id",
                *(key, chat_id, turn_id, digest, clock.now()),
            )
            for body in bodies:
                stored = json.dumps({**body, "nonce": secrets.token_hex(12)})
                sql = "INSERT INTO outbox (post_id, chat_id, body) VALUES (?, ?, ?) RETURNING id"
                chunk_id = self._db.value(sql, post_id, chat_id, stored)
            for file in files:
                self._db.execute("INSERT INTO uploads VALUES (?, ?, ?)", chunk_id, file.name, file.data)
        return post_id

    def with_key(self, key: str) -> int | None:
        post_id: int | None = self._db.value("SELECT id FROM posts WHERE key = ?", key)
        return post_id

    def key_of(self, chunk: Chunk) -> str | None:
        key: str | None = self._db.value("SELECT key FROM posts WHERE id = ?", chunk.post_id)
        return key

    def turn_of(self, chunk: Chunk) -> int | None:
        turn_id: int | None = self._db.value("SELECT turn_id FROM posts WHERE id = ?", chunk.post_id)
        return turn_id

    def conversation_of(self, chunk: Chunk) -> str | None:
        """That of the turn which posted it."""
        sql = "SELECT conversation FROM posts JOIN turns ON turns.id = turn_id WHERE posts.id = ?"
        key: str | None = self._db.value(sql, chunk.post_id)
        return key

    def with_digest(self, digest: str, turn_ids: Iterable[int], but: Iterable[int] = ()) -> int | None:
        """The same post from one of these turns, unless the platform refused it."""
        post_id: int | None = self._db.value(
            "SELECT id FROM posts WHERE digest = ? AND turn_id IN (SELECT value FROM json_each(?))"
            " AND id NOT IN (SELECT value FROM json_each(?))"
            " AND NOT EXISTS (SELECT 1 FROM outbox WHERE post_id = posts.id AND +state = 'refused')",
            *(digest, json.dumps(list(turn_ids)), json.dumps(list(but))),
        )
        return post_id

    def has_posted(self, chat_id: str, turn_ids: Iterable[int], since: float) -> bool:
        sql = "SELECT 1 FROM posts WHERE turn_id IN (SELECT value FROM json_each(?))"
        sql += " AND chat_id = ? AND created_at >= ?"
        return bool(self._db.value(sql, json.dumps(list(turn_ids)), chat_id, since))

    def forget_key(self, key: str) -> None:
        """So that a post with this key can be made again."""
        self._db.execute("UPDATE posts SET key = NULL WHERE key = ?", key)

    def redirect(self, chat_id: str, to: str) -> None:
        """What waits for one chat goes to another."""
        self._db.execute("UPDATE outbox SET chat_id = ? WHERE state = 'waiting' AND chat_id = ?", to, chat_id)

    def of_post(self, post_id: int) -> list[Chunk]:
        return self._select("post_id = ? ORDER BY id", post_id)

    def of_turns(self, turn_ids: Iterable[int]) -> list[Chunk]:
        return self._select(
            "post_id IN (SELECT id FROM posts WHERE turn_id IN (SELECT value FROM json_each(?))) ORDER BY id",
            json.dumps(list(turn_ids)),
        )

    def sent_as(self, message_id: str) -> Chunk | None:
        return next(iter(self._select("message_id = ?", message_id)), None)

    def next_for(self, chat_id: str) -> Chunk | None:
        return next(
            iter(self._select("state = 'waiting' AND chat_id = ? ORDER BY id LIMIT 1", chat_id)), None
        )

    def chats_waiting(self) -> list[str]:
        return [row[0] for row in self._db.all("SELECT DISTINCT chat_id FROM outbox WHERE state = 'waiting'")]

    def count_waiting(self) -> int:
        return int(self._db.value("SELECT count(*) FROM outbox WHERE state = 'waiting'"))

    def oldest_waiting(self) -> float | None:
        since: float | None = self._db.value(
            "SELECT min(created_at) FROM outbox JOIN posts ON posts.id = post_id WHERE state = 'waiting'"
        )
        return since

    def files(self, chunk: Chunk) -> list[Upload]:
        rows = self._db.all("SELECT name, data FROM uploads WHERE outbox_id = ? ORDER BY rowid", chunk.id)
        return [Upload(*row) for row in rows]

    def trying(self, chunk: Chunk, now: float) -> None:
        sql = "UPDATE outbox SET first_tried_at = coalesce(first_tried_at, ?) WHERE id = ?"
        self._db.execute(sql, now, chunk.id)

    def sent(self, chunk: Chunk, message_id: str) -> None:
        with self._db.transaction():
            sql = "UPDATE outbox SET state = 'sent', message_id = ? WHERE id = ?"
            self._db.execute(sql, message_id, chunk.id)
            self._db.execute("DELETE FROM uploads WHERE outbox_id = ?", chunk.id)

    def refused(self, chunk: Chunk, error: str) -> None:
        """The rest of the post would be refused too."""
        with self._db.transaction():
            sql = "UPDATE outbox SET state = 'refused', error = ? WHERE post_id = ? AND +state = 'waiting'"
            self._db.execute(sql, error, chunk.post_id)
            sql = "DELETE FROM uploads WHERE outbox_id IN (SELECT id FROM outbox WHERE post_id = ?)"
            self._db.execute(sql, chunk.post_id)

    def prune(self, before: float) -> None:
        self._db.execute(
            "DELETE FROM posts WHERE created_at < ?"
            " AND id NOT IN (SELECT post_id FROM outbox WHERE state = 'waiting')",
            before,
        )

    def _select(self, condition: str, *parameters: object) -> list[Chunk]:
        return [_chunk(row) for row in self._db.all(f"SELECT * FROM outbox WHERE {condition}", *parameters)]


def _chunk(row: sqlite3.Row) -> Chunk:
    return Chunk(**{**dict(row), "body": json.loads(row["body"])})
