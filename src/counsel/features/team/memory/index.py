"""A search index. It is only a cache of its source: it may be lost at any time."""

import hashlib
import json
import os
import secrets
import sqlite3
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from counsel.core.errors import CounselError
from counsel.features.team.memory import keywords, ranking
from counsel.features.team.memory.entries import ID, one_line, printable
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.terms import LONGEST_QUERY, is_english_sentence, query_terms, searchable
from counsel.models.shared_worker import locked

T = TypeVar("T")

# A search first gives so many new entries their vectors. With more of them, it goes by words alone.
MOST_EMBEDDED_AT_ONCE = 16

_SCHEMA = """
PRAGMA synchronous = OFF;
PRAGMA secure_delete = ON;
CREATE TABLE IF NOT EXISTS files (number INTEGER PRIMARY KEY, file TEXT UNIQUE, version TEXT);
CREATE TABLE IF NOT EXISTS entries (
    row INTEGER PRIMARY KEY, place INTEGER, scope TEXT, vector INTEGER,
    id TEXT, author TEXT, date TEXT, file TEXT, headings TEXT, is_prose INTEGER, text TEXT
);
CREATE INDEX IF NOT EXISTS entries_by_id ON entries (id);
CREATE INDEX IF NOT EXISTS entries_by_place ON entries (place);
CREATE INDEX IF NOT EXISTS entries_by_vector ON entries (vector);
CREATE VIRTUAL TABLE IF NOT EXISTS words USING fts5 (
    text, tokenize = "porter unicode61 categories 'L* N* M*'"
);
CREATE TABLE IF NOT EXISTS vectors (
    number INTEGER PRIMARY KEY AUTOINCREMENT, digest BLOB UNIQUE, scope TEXT, pieces BLOB
);
CREATE TABLE IF NOT EXISTS about (model TEXT, generation TEXT);
"""
_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PLACES_IN_A_FILE = 1 << 32
_NEIGHBOUR_LENGTH = 200
_LOCK_WAIT = 30.0
_VECTORS_AT_ONCE = 4096
_MOST_WEIGHED = 50
_MOST_RERANKED = 24
_MOST_CLOSE = 8
_LEAST_CLOSENESS = 0.1  # below it, an entry seldom bears on the text


@dataclass(frozen=True)
class Hit:
    id: str
    author: str
    date: str
    file: str
    text: str
    headings: str = ""  # those above it, if a person wrote it
    # The start of its neighbours, if it is prose or talk, which do not stand alone.
    before: str = ""
    after: str = ""

    @property
    def passage(self) -> str:
        return _passage(self.headings, self.text)


class Writer:
    """What a source changes the index with. A file is any sequence of entries, such as a chat."""

    def __init__(self, db: sqlite3.Connection) -> None:
        self.db = db
        self._released: list[int] = []

    def places(self, file: str) -> range:
        self.db.execute("INSERT OR IGNORE INTO files (file) VALUES (?)", [file])
        [(number,)] = self.db.execute("SELECT number FROM files WHERE file = ?", [file])
        return range(number * _PLACES_IN_A_FILE, (number + 1) * _PLACES_IN_A_FILE - 1)

    def add(self, hit: Hit, place: int, *, is_prose: bool, scope: str = "") -> None:
        """Only a search that names its scope finds it. An entry that has moved keeps its vector."""
        passage = _passage(hit.headings, hit.text)
        added = self.db.execute(
            "INSERT INTO entries VALUES"
            " (NULL, ?, ?, (SELECT number FROM vectors WHERE digest = ?), ?, ?, ?, ?, ?, ?, ?)",
            [
                *(place, scope, _digest(scope, passage)),
                *(hit.id, hit.author, hit.date, hit.file, hit.headings, is_prose, hit.text),
            ],
        )
        self.db.execute(
            "INSERT INTO words (rowid, text) VALUES (?, ?)", [added.lastrowid, searchable(passage)]
        )

    def remove(self, row: int) -> None:
        [(vector,)] = self.db.execute("DELETE FROM entries WHERE row = ? RETURNING vector", [row])
        self.db.execute("DELETE FROM words WHERE rowid = ?", [row])
        self._released.append(vector)

    def drop_unused_vectors(self) -> None:
        sql = "DELETE FROM vectors WHERE number = ?1 AND NOT EXISTS (SELECT 1 FROM entries WHERE vector = ?1)"
        if self._released:
            with self.db:
                self.db.execute("BEGIN IMMEDIATE")
                self.db.executemany(sql, ([number] for number in self._released))


class Index:
    """Each method first takes in what has changed in the source. Every launcher uses one that is shared."""

    def __init__(self, path: Path, take_in: Callable[[Writer], None], *, is_shared: bool = False) -> None:
        self.path = path
        self.is_shared = is_shared
        self.meaning: Meaning | None = None
        self.known_backlog = 0  # when it was last counted
        self._take_in = take_in
        self._lock = threading.Lock()

    def refresh(self) -> None:
        self._use(lambda _: None)

    def erase_removed(self) -> None:
        """FTS5 keeps the words of a removed entry until its segments are merged."""
        self._use(lambda db: db.execute("INSERT INTO words (words) VALUES ('optimize')"))

    def find(self, *ids: str) -> list[Hit]:
        """Every copy, and the fullest first: a journal has a shortened one of a note."""
        return self._use(lambda db: [hit for id_ in ids for hit in _copies(db, printable(id_))])

    def neighbours(self, id_: str) -> list[str]:
        """The ids of the entries just before and after this one."""
        sql = """
            SELECT other.id FROM entries AS own
            JOIN entries AS other ON other.place IN (own.place - 1, own.place + 1) WHERE own.id = ?
        """
        return self._use(lambda db: [found for (found,) in db.execute(sql, [id_])])

    def search(
        self, query: str, limit: int, scopes: Sequence[str] = ("",), rerank_tokens: int = 0
    ) -> list[Hit]:
        """Best first. It goes by words alone if the model is missing, fails, or has to catch up.

        The reranker reads the best hits, up to `rerank_tokens`. Its time grows with that number.
        """
        query = printable(query[:LONGEST_QUERY]).strip()
        closeness = self._closeness(query, scopes)
        if closeness is None or not self.meaning or ID.fullmatch(query):
            return self._use(lambda db: _by_words(db, query, limit, scopes))
        scored = self._use(lambda db: _by_all(db, query, closeness, max(limit, _MOST_WEIGHED), scopes))
        hits = list(scored)
        if rerank_tokens and len(hits) > 1:
            passages = [hit.passage for hit in hits[:_MOST_RERANKED]]
            logits = self.meaning.rerank(query, passages, rerank_tokens)
            hits = [hits[number] for number in ranking.reranked(list(scored.values()), logits)]
        return hits[:limit]

    def close_in_words(self, text: str, wait: float = _LOCK_WAIT) -> list[Hit]:
        """Return only entries that share telling words with the text, best first. It uses no model."""
        text = printable(text[:LONGEST_QUERY])
        return self._use(lambda db: _hits(db, keywords.close_to(db, text, _MOST_CLOSE)), wait=wait)

    def close_in_meaning(self, text: str) -> list[Hit]:
        """Return only entries that mean something like the text, best first. Without a model, none."""
        closeness = self._closeness(printable(text[:LONGEST_QUERY]), ("",)) or {}
        best = sorted(closeness, key=closeness.__getitem__, reverse=True)[:_MOST_CLOSE]
        places = [place for place in best if closeness[place] >= _LEAST_CLOSENESS]
        return self._use(lambda db: _hits(db, places)) if places else []

    def backlog(self) -> int:
        """The number of entries that the model has yet to read. It is 0 while there is no model."""
        meaning = self._usable_meaning()
        self.known_backlog = self._use(lambda db: _backlog(db, meaning) if meaning else 0)
        return self.known_backlog

    def embed_some(self) -> None:
        """Give a few entries their vectors. Searches go on while the model works."""
        if meaning := self._usable_meaning():
            # Launchers take turns, so that each entry is embedded once.
            turn = locked(self.path.with_suffix(".lock")) if self.is_shared else nullcontext()
            with self._failing_clearly(), turn:
                waiting = self._use(lambda db: _without_vectors(db) if _backlog(db, meaning) else [])
                vectors = meaning.embed([passage for _, _, passage in waiting]) if waiting else []
                if meaning is self.meaning:  # a reload may have chosen another model
                    self._use(lambda db: _store(db, waiting, vectors))

    def _usable_meaning(self) -> Meaning | None:
        return self.meaning if self.meaning and self.meaning.is_available else None

    def _closeness(self, text: str, scopes: Sequence[str]) -> dict[int, float] | None:
        """By place. None if meaning cannot be used now. The index stays free while the model loads."""
        meaning = self._usable_meaning()
        if meaning is None or not query_terms(text) or (backlog := self.backlog()) > MOST_EMBEDDED_AT_ONCE:
            return None

        def by_place(db: sqlite3.Connection) -> dict[int, float]:
            if self.is_shared:
                nearest = meaning.nearest_in(self.path, query)
            else:
                sql = f"SELECT number, pieces FROM vectors WHERE {keywords.IN_SCOPE}"
                rows = db.execute(sql, [json.dumps(scopes)])
                nearest = meaning.nearest_of(iter(lambda: rows.fetchmany(_VECTORS_AT_ONCE), []), query)
            sql = "SELECT place, vector FROM entries WHERE vector IN (SELECT value FROM json_each(?))"
            return {place: nearest[vector] for place, vector in db.execute(sql, [json.dumps([*nearest])])}

        with suppress(CounselError):  # `meaning.error` keeps it for `doctor`
            if backlog:
                self.embed_some()
            query = meaning.query(text)
            return self._use(by_place, is_exclusive=False)
        return None

    def _use(
        self,
        action: Callable[[sqlite3.Connection], T],
        *,
        wait: float = _LOCK_WAIT,
        is_exclusive: bool = True,
    ) -> T:
        """An action that is not exclusive only reads, takes in nothing, and holds up no other."""

        def attempt() -> T:
            with closing(self._connect(wait)) as db:
                if is_exclusive:
                    db.executescript(_SCHEMA)
                    self._take_in(writer := Writer(db))
                    writer.drop_unused_vectors()
                return action(db)

        with self._failing_clearly(), self._alone(wait) if is_exclusive else nullcontext():
            try:
                return attempt()
            except sqlite3.Error as error:
                if getattr(error, "sqlite_errorcode", 0) & 0xFF not in _DAMAGED:
                    raise
                self.path.unlink(missing_ok=True)
                return attempt()

    def _connect(self, wait: float) -> sqlite3.Connection:
        if self.is_shared and not self.path.exists():
            # SQLite would make a file that only this launcher's user can write.
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with suppress(FileExistsError):
                os.close(os.open(self.path, os.O_CREAT | os.O_EXCL, 0o660))
        return sqlite3.connect(self.path, timeout=wait, isolation_level=None)

    @contextmanager
    def _alone(self, wait: float) -> Iterator[None]:
        if not self._lock.acquire(timeout=-1 if wait == _LOCK_WAIT else wait):
            raise CounselError("The search index is being built. Try again in a minute.")
        try:
            yield
        finally:
            self._lock.release()

    @contextmanager
    def _failing_clearly(self) -> Iterator[None]:
        try:
            yield
        except (sqlite3.Error, OSError) as error:
            raise CounselError(f"{self.path}: {error}. Check the disk. This file can be deleted.") from None


def _by_words(db: sqlite3.Connection, query: str, limit: int, scopes: Sequence[str]) -> list[Hit]:
    listed = json.dumps(scopes)
    if db.execute(f"SELECT 1 FROM entries WHERE id = ? AND {keywords.IN_SCOPE}", [query, listed]).fetchone():
        return _copies(db, query)[:1]
    return _hits(db, keywords.search(db, query, listed, 2 * limit), limit, scopes)


def _by_all(
    db: sqlite3.Connection, query: str, closeness: ranking.Scores, limit: int, scopes: Sequence[str]
) -> dict[Hit, float]:
    """Return the best hits with their scores, best first."""
    is_english = is_english_sentence(query)
    weights = ranking.ENGLISH if is_english else ranking.PLAIN
    terms = query_terms(query, only_telling=is_english) or query_terms(query)
    [(entries,)] = db.execute("SELECT count(*) FROM entries")
    scores = ranking.scores_of(
        keywords.scored_terms(db, terms, json.dumps(scopes)), closeness, entries, weights
    )
    weighed = (
        (hit, scores[place] * ranking.factor_for(hit.passage, query, weights))
        for place, hit in islice(_hits_at(db, scores, scopes), limit)
    )
    return dict(sorted(weighed, key=lambda item: -item[1]))


def _passage(headings: str, text: str) -> str:
    """What a search looks at."""
    return f"{headings}: {text}" if headings else text


def _digest(scope: str, passage: str) -> bytes:
    return hashlib.sha256(f"{scope} {passage}".encode()).digest()[:16]


def _backlog(db: sqlite3.Connection, meaning: Meaning) -> int:
    """Another model's vectors are of no use, so they are dropped first."""
    if db.execute("SELECT model FROM about").fetchone() != (meaning.model.revision,):
        with db:
            db.execute("BEGIN IMMEDIATE")
            for sql in ("DELETE FROM vectors", "UPDATE entries SET vector = NULL", "DELETE FROM about"):
                db.execute(sql)
            db.execute("INSERT INTO about VALUES (?, ?)", [meaning.model.revision, secrets.token_hex(8)])
    return int(db.execute("SELECT count(*) FROM entries WHERE vector IS NULL").fetchone()[0])


def _without_vectors(db: sqlite3.Connection) -> list[tuple[int, str, str]]:
    """The row, scope and passage of the newest few."""
    sql = "SELECT row, scope, headings, text FROM entries WHERE vector IS NULL ORDER BY row DESC LIMIT ?"
    rows = db.execute(sql, [MOST_EMBEDDED_AT_ONCE])
    return [(row, scope, _passage(headings, text)) for row, scope, headings, text in rows]


def _store(db: sqlite3.Connection, waiting: list[tuple[int, str, str]], vectors: list[bytes]) -> None:
    with db:
        db.execute("BEGIN IMMEDIATE")
        for (row, scope, passage), pieces in zip(waiting, vectors, strict=True):
            now = db.execute("SELECT scope, headings, text FROM entries WHERE row = ?", [row]).fetchone()
            if now and (now[0], _passage(*now[1:])) == (scope, passage):  # it may have gone meanwhile
                digest = _digest(scope, passage)
                db.execute("INSERT OR IGNORE INTO vectors VALUES (NULL, ?, ?, ?)", [digest, scope, pieces])
                sql = (
                    "UPDATE entries SET vector = (SELECT number FROM vectors WHERE digest = ?) WHERE row = ?"
                )
                db.execute(sql, [digest, row])


def _copies(db: sqlite3.Connection, id_: str) -> list[Hit]:
    sql = "SELECT id, author, date, file, text, headings FROM entries WHERE id = ?"
    return [Hit(*row) for row in db.execute(f"{sql} ORDER BY length(text) DESC, file", [id_])]


def _hits(
    db: sqlite3.Connection, places: Iterable[int], limit: int = _MOST_CLOSE, scopes: Sequence[str] = ("",)
) -> list[Hit]:
    return [hit for _, hit in islice(_hits_at(db, places, scopes), limit)]


def _hits_at(
    db: sqlite3.Connection, places: Iterable[int], scopes: Sequence[str]
) -> Iterator[tuple[int, Hit]]:
    """Yield those that hold an entry, each entry once. The same words under other headings are another."""
    seen = set()
    sql = "SELECT scope, is_prose, id, author, date, file, text, headings FROM entries WHERE place = ?"
    for place in places:
        for scope, is_prose, *fields in db.execute(sql, [place]).fetchall():
            if scope not in scopes:  # ranking also proposes the neighbours of a match
                continue
            hit = Hit(*fields, *_around(db, place)) if is_prose else _copies(db, fields[0])[0]
            if (hit.id, hit.headings) not in seen:
                seen.add((hit.id, hit.headings))
                yield place, hit


def _around(db: sqlite3.Connection, place: int) -> list[str]:
    """A neighbour counts unless it is a heading or stands under another one."""
    sql = """
        SELECT other.text FROM entries AS own JOIN entries AS other ON other.place = own.place + ?2
        WHERE own.place = ?1 AND other.scope = own.scope AND other.is_prose AND NOT other.text GLOB '#*'
            AND (instr(other.headings, own.headings) = 1 OR instr(own.headings, other.headings) = 1)
    """
    rows = (db.execute(sql, [place, step]).fetchone() for step in (-1, 1))
    return [one_line(row[0], _NEIGHBOUR_LENGTH) if row else "" for row in rows]
