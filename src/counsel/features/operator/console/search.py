"""Finds the turns that have every word of a query, in any of their lines."""

import asyncio
import re
import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing
from itertools import islice

from counsel.store.database import Database

LONGEST_QUERY = 200
_SHORTEST_PREFIX = 3  # a shorter one would have FTS5 merge much of its index
_MOST_TERMS = 150
_FAR_TURNS = 100
_LINE_BITS = 32  # a rowid of the index is a turn's id, and then this many bits of a line's id
_BACKLOG = "lines_without_words"
_LINES_AT_ONCE = 500
# Thai, Lao, kana and Chinese characters, which are written without spaces between words.
_UNSPACED = re.compile(
    "[\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff\uf900-\ufaff\uff66-\uff9f\U00020000-\U0003ffff]"
)
_JSON_ESCAPE = re.compile(r"\\(?:u[0-9a-f]{4}|.)")


def searchable(kind: str, text: str) -> str | None:
    """Return what the index should read of a line, or None if that is the line's own text.

    A tool's arguments are JSON, in which the `n` of a line break would stick to the next word.
    """
    words = _spaced(_JSON_ESCAPE.sub(" ", text) if kind == "tool" else text)
    return None if words == text else words


def _expressions(db: Database, query: str) -> list[str]:
    """Return one FTS5 expression for each word. No word is read as an operator."""
    words = dict.fromkeys(query.encode(errors="replace").decode().replace("\0", " ").split())
    return [_expression(db, word) for word in words if any(map(str.isalnum, word))]


def _expression(db: Database, word: str) -> str:
    phrase = '"' + _spaced(word).replace('"', '""') + '"'
    if len(re.findall(r"[^\W_]+", _spaced(word))[-1]) < _SHORTEST_PREFIX:
        return phrase
    # FTS5 reads all lines of a prefix before it gives the first, but a whole word's only as needed.
    if word.isascii() and word.isalnum():
        terms = list(islice(_terms_beginning(db, word.lower()), _MOST_TERMS + 1))
        if len(terms) <= _MOST_TERMS:
            return " OR ".join(f'"{term}"' for term in terms) or phrase
    return f"{phrase}*"


def _terms_beginning(db: Database, start: str) -> Iterator[str]:
    db.execute(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.turn_terms USING fts5vocab (main, turn_search, instance)"
    )
    sql, least = "SELECT term FROM turn_terms WHERE term >= ? LIMIT 1", start
    while (rows := db.all(sql, least)) and (term := rows[0][0]).startswith(start):
        yield term
        least = f"{term} "  # sorts after this term, and before any longer one


def _spaced(text: str) -> str:
    """Each such character becomes a token, so that a phrase finds a word inside a sentence."""
    return _UNSPACED.sub(r" \g<0> ", text)


def matches(db: Database, query: str, before: int) -> Iterator[tuple[int, set[int]]]:
    """Yield the id of each earlier turn that has every word, newest first, with a line for each word."""
    bound = min(before, 1 << 30) << _LINE_BITS
    with ExitStack() as stack:
        words = [stack.enter_context(closing(_Lines(db, each))) for each in _expressions(db, query)]
        while words:
            found = []
            for lines in words:
                if (rowid := lines.last_below(bound)) is None:
                    return
                found.append(rowid)
                bound = ((rowid >> _LINE_BITS) + 1) << _LINE_BITS
            if len(turn_ids := {rowid >> _LINE_BITS for rowid in found}) == 1:
                yield (turn_id := turn_ids.pop()), {rowid % (1 << _LINE_BITS) for rowid in found}
                bound = turn_id << _LINE_BITS


class _Lines:
    """The rowids of one word's lines, read from the newest down."""

    def __init__(self, db: Database, expression: str) -> None:
        self._db = db
        self._expression = expression
        self._cursor: sqlite3.Cursor | None = None
        self._rowid: int | None = None

    def last_below(self, bound: int) -> int | None:
        """A far step starts a new query, unless that would read a whole prefix again."""
        rowid, is_prefix = self._rowid, self._expression.endswith("*")
        if rowid is not None and rowid < bound:
            return rowid
        if self._cursor is None or (rowid and not is_prefix and rowid - bound > _FAR_TURNS << _LINE_BITS):
            self.close()
            sql = "SELECT rowid FROM turn_search WHERE turn_search MATCH ? AND rowid < ? ORDER BY rowid DESC"
            self._cursor = self._db.execute(sql, self._expression, bound)
        self._rowid = next((rowid for (rowid,) in self._cursor if rowid < bound), None)
        return self._rowid

    def close(self) -> None:
        if self._cursor:
            self._cursor.close()


async def index_earlier_lines(db: Database) -> None:
    """Give their `words` to the lines that were stored before that column, a few at a time."""
    while last := db.get(_BACKLOG):
        sql = "SELECT id, kind, text FROM turn_lines WHERE id <= ? ORDER BY id DESC LIMIT ?"
        rows = db.all(sql, last, _LINES_AT_ONCE)
        with db.transaction():
            for line_id, kind, text in rows:
                if words := searchable(kind, text):
                    db.execute("UPDATE turn_lines SET words = ? WHERE id = ?", words, line_id)
            db.put(_BACKLOG, rows[-1]["id"] - 1 if rows[1:] else None)
        await asyncio.sleep(0.01)
