"""Keeps an index in step with the table `said`. It only reads the agent's database, from a thread."""

import sqlite3
from contextlib import closing
from pathlib import Path

from counsel.features.team.memory.entries import stamp_time
from counsel.features.team.memory.index import Hit, Writer

_MARK = "revision"  # the index's row in `files` that says how far it has read


def take_in(database: Path, writer: Writer) -> None:
    """A hit's id is its message's, and its file is the id of its chat."""
    if not database.exists():
        return
    db = writer.db
    with closing(sqlite3.connect(database)) as source, db:
        if not source.execute("SELECT 1 FROM pragma_table_info('said') WHERE name = 'sent_at'").fetchone():
            return
        db.execute("BEGIN IMMEDIATE")
        writer.places(_MARK)
        [(seen,)] = db.execute(
            "SELECT CAST(coalesce(version, 0) AS INTEGER) FROM files WHERE file = ?", [_MARK]
        )
        columns = "revision, message_id, chat_id, scope, author, text, added, sent_at"
        rows = source.execute(f"SELECT {columns} FROM said WHERE revision > ?", [seen])
        for revision, message_id, chat_id, scope, author, text, added, sent_at in rows:
            place = _free_place(writer, message_id, chat_id)
            if text is not None and (whole := f"{text}\n{added}".strip()):
                hit = Hit(message_id, author, stamp_time(sent_at), chat_id, whole)
                writer.add(hit, place, is_prose=True, scope=scope)
            db.execute("UPDATE files SET version = ? WHERE file = ?", [revision, _MARK])


def _free_place(writer: Writer, message_id: str, chat_id: str) -> int:
    """The place that the message had, now emptied, or else the next one in its chat."""
    if known := writer.db.execute("SELECT row, place FROM entries WHERE id = ?", [message_id]).fetchone():
        writer.remove(known[0])
        return int(known[1])
    places = writer.places(chat_id)
    sql = "SELECT max(place) FROM entries WHERE place BETWEEN ? AND ?"
    [(last,)] = writer.db.execute(sql, [places[0], places[-1]])
    return int(last + 1 if last else places[0])
