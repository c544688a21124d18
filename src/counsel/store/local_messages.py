"""What the agent has said in the local chats, with its files."""

import mimetypes

from counsel.core import clock
from counsel.core.types import Attachment, Upload
from counsel.store.database import Database


class LocalMessages:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, message_id: str, chat_id: str, text: str, files: list[Upload]) -> None:
        with self._db.transaction():
            sql = "INSERT OR IGNORE INTO local_messages VALUES (?, ?, ?, ?)"
            if self._db.execute(sql, message_id, chat_id, text, clock.now()).rowcount:
                for file in files:
                    self._db.execute(
                        "INSERT INTO local_files VALUES (NULL, ?, ?, ?)", message_id, file.name, file.data
                    )

    def get(self, chat_id: str, message_id: str) -> tuple[str, float] | None:
        sql = "SELECT text, sent_at FROM local_messages WHERE id = ? AND chat_id = ?"
        return (row[0], row[1]) if (row := self._db.one(sql, message_id, chat_id)) else None

    def files_of(self, message_id: str) -> tuple[Attachment, ...]:
        sql = "SELECT id, name, length(data) FROM local_files WHERE message_id = ? ORDER BY id"
        return tuple(
            Attachment(str(id_), name, size, mimetypes.guess_type(name)[0] or "application/octet-stream", "")
            for id_, name, size in self._db.all(sql, message_id)
        )

    def file(self, file_id: str) -> Upload | None:
        row = self._db.one("SELECT name, data FROM local_files WHERE id = ?", file_id)
        return Upload(*row) if row else None

    def set_text(self, message_id: str, text: str) -> None:
        self._db.execute("UPDATE local_messages SET text = ? WHERE id = ?", text, message_id)

    def delete(self, message_id: str) -> None:
        self._db.execute("DELETE FROM local_messages WHERE id = ?", message_id)

    def prune(self, before: float) -> None:
        self._db.execute("DELETE FROM local_messages WHERE sent_at < ?", before)
