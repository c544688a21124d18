"""Full-text search. The index is only a cache of the files: each agent has its own, and may lose it."""

import sqlite3
import threading
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from counsel.core.errors import CounselError
from counsel.features.memory import layout
from counsel.features.memory.entries import parse, printable, stamp_time
from counsel.features.memory.terms import query_terms, searchable

T = TypeVar("T")

_SCHEMA = """
PRAGMA synchronous = OFF;
CREATE TABLE IF NOT EXISTS files (file TEXT PRIMARY KEY, version TEXT);
CREATE TABLE IF NOT EXISTS entries (
    row INTEGER PRIMARY KEY, id TEXT, author TEXT, date TEXT, file TEXT, text TEXT
);
CREATE INDEX IF NOT EXISTS entries_by_id ON entries (id);
CREATE INDEX IF NOT EXISTS entries_by_file ON entries (file);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    text, tokenize = "porter unicode61 categories 'L* N* M*'"
);
"""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
# Ranking costs time for each match, so words that are everywhere count for little and rank few.
_COMMON = 1000
_MOST_COMMON_TERMS = 3
_MOST_RANKED = 4000


@dataclass(frozen=True)
class Hit:
    id: str
    author: str
    date: str
    file: str
    text: str


class Index:
    """Each method first takes in what has changed in the files."""

    def __init__(self, root: Path, path: Path) -> None:
        self._root = root
        self._path = path
        self._lock = threading.Lock()

    def refresh(self) -> None:
        self._use(lambda _: None)

    def search(self, query: str, limit: int) -> list[Hit]:
        """Best first: entries with all the words, and then those with some."""
        return self._use(lambda db: [_copies(db, id_)[0] for id_ in _search(db, query, limit)])

    def find(self, *ids: str) -> list[Hit]:
        """Every copy, and the fullest first: a journal has a shortened one of a note."""
        return self._use(lambda db: [hit for id_ in ids for hit in _copies(db, printable(id_))])

    def _use(self, action: Callable[[sqlite3.Connection], T], *, may_rebuild: bool = True) -> T:
        try:
            with self._lock, closing(sqlite3.connect(self._path, timeout=30, isolation_level=None)) as db:
                db.executescript(_SCHEMA)
                self._take_in_changes(db)
                return action(db)
        except sqlite3.Error as error:
            if may_rebuild and getattr(error, "sqlite_errorcode", 0) & 0xFF in _DAMAGED:
                self._path.unlink(missing_ok=True)
                return self._use(action, may_rebuild=False)
            raise CounselError(f"{self._path}: {error}. Check the disk. This file can be deleted.") from None

    def _take_in_changes(self, db: sqlite3.Connection) -> None:
        current, known = layout.versions(self._root), dict(db.execute("SELECT file, version FROM files"))
        changed = [file for file in {*current, *known} if current.get(file) != known.get(file)]
        # The archive goes first, so that after a rebuild later rows are still newer entries.
        for file in sorted(changed, key=lambda file: (not file.startswith(layout.ARCHIVE), file)):
            with db:
                db.execute("BEGIN IMMEDIATE")
                self._index(db, file)
                db.execute("DELETE FROM files WHERE file = ?", [file])
                if file in current:
                    db.execute("INSERT INTO files VALUES (?, ?)", [file, current[file]])

    def _index(self, db: sqlite3.Connection, file: str) -> None:
        try:
            entries = parse(layout.read(self._root, file))
            saved = stamp_time((self._root / file).stat().st_mtime)
        except (CounselError, OSError):
            entries, saved = [], ""
        fresh = {(entry.id, entry.author, entry.text): entry.date or saved for entry in entries}
        known = db.execute("SELECT row, id, author, text FROM entries WHERE file = ?", [file]).fetchall()
        for row, id_, author, text in known:
            if fresh.pop((id_, author, text), None) is None:
                db.execute("DELETE FROM entries WHERE row = ?", [row])
                db.execute("DELETE FROM words WHERE rowid = ?", [row])
        for (id_, author, text), date in fresh.items():
            added = db.execute(
                "INSERT INTO entries VALUES (NULL, ?, ?, ?, ?, ?)", [id_, author, date, file, text]
            )
            db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", [added.lastrowid, searchable(text)])


def _copies(db: sqlite3.Connection, id_: str) -> list[Hit]:
    sql = "SELECT id, author, date, file, text FROM entries WHERE id = ? ORDER BY length(text) DESC, file"
    return [Hit(*row) for row in db.execute(sql, [id_])]


def _search(db: sqlite3.Connection, query: str, limit: int) -> list[str]:
    literal = printable(query).strip()
    if _copies(db, literal):
        return [literal]
    if not (terms := query_terms(query)):  # only signs or emoji
        sql = "SELECT DISTINCT id FROM entries WHERE instr(text, ?) ORDER BY row DESC LIMIT ?"
        return [id_ for (id_,) in db.execute(sql, [literal, limit])]
    rare, common = _by_rarity(db, terms)
    found: dict[str, None] = {}
    for expression in dict.fromkeys([" AND ".join(rare + common), " OR ".join(rare or common)]):
        if expression and len(found) < limit:
            found |= dict.fromkeys(_ranked(db, expression, _MOST_RANKED if rare else _COMMON, 2 * limit))
    return list(found)[:limit]


def _by_rarity(db: sqlite3.Connection, terms: list[str]) -> tuple[list[str], list[str]]:
    """The terms worth searching for. Of two common ones, the rarer reaches further back for its matches."""
    sql = "SELECT count(*), min(rowid), ?1 FROM (SELECT rowid FROM words(?1) ORDER BY rowid DESC LIMIT ?2)"
    counted = (db.execute(sql, [term, _COMMON]).fetchone() for term in terms)
    known: list[tuple[int, int, str]] = sorted(item for item in counted if item[0])
    totals = accumulate(count for count, _, _ in known)
    rare = [
        t for (n, _, t), total in zip(known, totals, strict=True) if n < _COMMON and total <= _MOST_RANKED
    ]
    return rare, [term for _, _, term in known[len(rare) :][:_MOST_COMMON_TERMS]]


def _ranked(db: sqlite3.Connection, expression: str, newest: int, limit: int) -> list[str]:
    sql = """
        SELECT id FROM (
            SELECT * FROM (SELECT rowid AS row, rank AS score FROM words(?) ORDER BY rowid DESC LIMIT ?)
            ORDER BY score, row DESC LIMIT ?
        ) JOIN entries USING (row) ORDER BY score, date DESC, row DESC
    """
    return [id_ for (id_,) in db.execute(sql, [expression, newest, limit])]
