"""Finds the turns that have every word of a query, in any of their lines."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import ExitStack, closing

from counsel.store.database import Database

LONGEST_QUERY = 200
_SHORTEST_PREFIX = 3  # a shorter one would have FTS5 merge much of its index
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


def expressions(query: str) -> list[str]:
    """Return one FTS5 phrase for each word. No word is read as an operator."""
    words = dict.fromkeys(query.encode(errors="replace").decode().replace("\0", " ").split())
    return [_phrase(word) for word in words if any(map(str.isalnum, word))]


def _phrase(word: str) -> str:
    last_part = re.findall(r"[^\W_]+", _spaced(word))[-1]
    return '"' + _spaced(word).replace('"', '""') + ('"*' if len(last_part) >= _SHORTEST_PREFIX else '"')


def _spaced(text: str) -> str:
    """Each such character becomes a token, so that a phrase finds a word inside a sentence."""
    return _UNSPACED.sub(r" \g<0> ", text)


def matches(db: Database, query: str, before: int) -> Iterator[tuple[int, set[int]]]:
    """Yield the id of each earlier turn that has every word, newest first, with a line for each word."""
    sql = "SELECT rowid FROM turn_search WHERE turn_search MATCH ? AND rowid < ? ORDER BY rowid DESC"
    bound = min(before, 1 << 30) << _LINE_BITS
    with ExitStack() as stack:
        cursors = [stack.enter_context(closing(db.execute(sql, word, bound))) for word in expressions(query)]
        found = [bound] * len(cursors)
        while cursors:
            for place, cursor in enumerate(cursors):
                if found[place] >= bound:
                    found[place] = next((rowid for (rowid,) in cursor if rowid < bound), -1)
                if found[place] < 0:
                    return
                bound = ((found[place] >> _LINE_BITS) + 1) << _LINE_BITS
            if len(turn_ids := {rowid >> _LINE_BITS for rowid in found}) == 1:
                yield (turn_id := turn_ids.pop()), {rowid % (1 << _LINE_BITS) for rowid in found}
                bound = turn_id << _LINE_BITS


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
