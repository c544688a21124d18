"""Compares a query with vectors. Every one is compared, so the result is exact.

Launchers write the tables `vectors` and `about` in memory's `index.py`. Here the team's are only read.
"""

import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import numpy as np

from counsel.models.bert import Floats

_SCALE = 400  # no part of a unit vector of these models comes near 127 / 400
_ROWS_AT_ONCE = 1024  # as floats, these fit in the processor's cache


def packed(vectors: Floats) -> bytes:
    """One byte for each number, which is a quarter of the size and ranks all but the same."""
    return np.clip(np.rint(vectors * _SCALE), -127, 127).astype(np.int8).tobytes()


def nearest(
    query: Floats, vectors: bytes | bytearray, numbers: list[int], count: int
) -> list[tuple[int, float]]:
    """Return the numbers and cosines of the nearest of these packed vectors, best first."""
    if not numbers:
        return []
    rows = np.frombuffer(vectors, np.int8).reshape(-1, len(query))
    blocks = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
    cosines = np.concatenate([block.astype(np.float32) @ query for block in blocks]) / _SCALE
    best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
    return [(numbers[place], float(cosines[place])) for place in best[np.argsort(-cosines[best])]]


class TeamVectors:
    """Those of the team's index, which stay in memory between searches."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._begin("")

    def nearest(self, index: Path, query: Floats, count: int) -> list[tuple[int, float]]:
        with self._lock:
            self._read_new(index, len(query))
            return nearest(query, self._rows, self._numbers, count)

    def _begin(self, generation: str) -> None:
        self._generation = generation
        self._rows = bytearray()
        self._numbers: list[int] = []

    def _read_new(self, index: Path, width: int) -> None:
        """Numbers only grow, unless the index was made anew. A deleted vector has no entry to lead to."""
        with closing(sqlite3.connect(f"{index.absolute().as_uri()}?mode=ro", uri=True)) as db:
            [(generation,)] = db.execute("SELECT generation FROM about")
            if generation != self._generation:
                self._begin(generation)
            sql = "SELECT number, pieces FROM vectors WHERE number > ? ORDER BY number"
            for number, pieces in db.execute(sql, self._numbers[-1:] or [0]):
                self._rows += pieces
                self._numbers += [number] * (len(pieces) // width)
