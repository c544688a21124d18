"""Search by words, in an index's FTS5 table. `scopes` is a JSON list of those that may be shown."""

import sqlite3
from itertools import accumulate

from counsel.features.team.memory.ranking import Term
from counsel.features.team.memory.terms import query_terms

# Ranking costs time for each match, so words that are everywhere count for little and rank few.
_COMMON = 1000
_MOST_COMMON_TERMS = 3
_MOST_RANKED = 4000
_MOST_CLOSE_RANKED = 150
_ALWAYS_TELLING = 10  # a word that is in no more entries counts, however small the memory is
_SHARE_OF_THE_BEST = 0.25
IN_SCOPE = "scope IN (SELECT value FROM json_each(?))"
_MATCHES = f"""
    FROM (SELECT rowid AS row, -rank AS score FROM words(?) ORDER BY rowid DESC LIMIT ?)
    CROSS JOIN entries USING (row) WHERE {IN_SCOPE}
"""


def search(db: sqlite3.Connection, query: str, scopes: str, limit: int) -> list[int]:
    """Return places, best first: of entries with all the words, and then of those with some."""
    if not (terms := query_terms(query)):  # only signs or emoji
        sql = f"SELECT place FROM entries WHERE instr(text, ?) AND {IN_SCOPE} ORDER BY row DESC LIMIT ?"
        return [place for (place,) in db.execute(sql, [query, scopes, limit])]
    rare, common = _by_rarity(_counted(db, terms))
    sql = f"SELECT place {_MATCHES} ORDER BY score DESC, date DESC, row DESC LIMIT ?"
    found: list[int] = []
    for expression in dict.fromkeys([" AND ".join(rare + common), " OR ".join(rare or common)]):
        if expression and len(found) < limit:
            rows = db.execute(sql, [expression, _MOST_RANKED if rare else _COMMON, scopes, limit])
            found += (place for (place,) in rows)
    return found


def close_to(db: sqlite3.Connection, text: str, limit: int) -> list[int]:
    """Return the places of entries that share telling words with the text, best first.

    A reply waits for this, so it ranks few entries: those with its rarest words.
    """
    [(rows,)] = db.execute("SELECT coalesce(max(row), 0) FROM entries")
    counted = _counted(db, query_terms(text, only_telling=True), _MOST_CLOSE_RANKED)
    telling = [(count, term) for count, _, term in counted if count <= max(_ALWAYS_TELLING, rows // 2)]
    totals = accumulate(count for count, _ in telling)
    rare = [term for (_, term), total in zip(telling, totals, strict=True) if total < _MOST_CLOSE_RANKED]
    if not (expression := " OR ".join(rare) or " AND ".join(term for _, term in telling[:2])):
        return []
    sql = """
        SELECT place, score FROM (
            SELECT * FROM (SELECT rowid AS row, -rank AS score FROM words(?) ORDER BY rowid DESC LIMIT ?)
            ORDER BY score DESC, row DESC LIMIT ?
        ) CROSS JOIN entries USING (row) ORDER BY score DESC, row DESC
    """
    best = db.execute(sql, [expression, _MOST_CLOSE_RANKED, limit]).fetchall()
    return [place for place, score in best if score >= best[0][1] * _SHARE_OF_THE_BEST]


def scored_terms(db: sqlite3.Connection, terms: list[str], scopes: str) -> list[Term]:
    """Each rare word with its matches. The common ones count together, as one word."""
    counted = _counted(db, terms)
    rare, common = _by_rarity(counted)
    found = [Term(0, {})] * (len(terms) - len(counted))
    for expression in filter(None, [*rare, " AND ".join(common)]):
        scores = dict(db.execute(f"SELECT place, score {_MATCHES}", [expression, _COMMON, scopes]))
        found.append(Term(len(scores), scores))
    return found


def _counted(db: sqlite3.Connection, terms: list[str], most: int = _COMMON) -> list[tuple[int, int, str]]:
    """The terms that occur, rarest first. Of two common ones, the rarer reaches further back."""
    sql = "SELECT count(*), min(rowid), ?1 FROM (SELECT rowid FROM words(?1) ORDER BY rowid DESC LIMIT ?2)"
    counted = (db.execute(sql, [term, most]).fetchone() for term in terms)
    return sorted(item for item in counted if item[0])


def _by_rarity(counted: list[tuple[int, int, str]]) -> tuple[list[str], list[str]]:
    """The rare terms, and those of the common ones that are worth searching for."""
    totals = accumulate(count for count, _, _ in counted)
    rare = [
        term
        for (count, _, term), total in zip(counted, totals, strict=True)
        if count < _COMMON and total <= _MOST_RANKED
    ]
    return rare, [term for _, _, term in counted[len(rare) :][:_MOST_COMMON_TERMS]]
