"""An index's vectors, held by the worker. Every one is compared with the query, so the result is exact.

The launcher writes the tables `vectors` and `about` in memory's `index.py`. Here they are only read.
"""

import sqlite3
from array import array
from contextlib import closing
from pathlib import Path

import numpy as np

from counsel.models.bert import Floats

_SCALE = 400  # no part of a unit vector of these models comes near 127 / 400
_ROWS_AT_ONCE = 1024  # as floats, these fit in the processor's cache


def packed(vectors: Floats) -> bytes:
    """One byte for each number, which is a quarter of the size and ranks all but the same."""
    return np.clip(np.rint(vectors * _SCALE), -127, 127).astype(np.int8).tobytes()


class Vectors:
    def __init__(self, path: Path, width: int) -> None:
        self._path = path
        self._width = width
        self._begin("")

    def nearest(self, query: Floats, scopes: list[str], count: int) -> list[tuple[int, float]]:
        """Return the numbers and cosines of the nearest vectors in these scopes, best first."""
        self._read_new()
        if not self._numbers:
            return []
        rows = np.frombuffer(self._rows, np.int8).reshape(-1, self._width)
        blocks = (rows[start : start + _ROWS_AT_ONCE] for start in range(0, len(rows), _ROWS_AT_ONCE))
        cosines = np.concatenate([block.astype(np.float32) @ query for block in blocks]) / _SCALE
        for other in self._places.keys() - scopes:
            cosines[self._places[other]] = -1
        best = np.argpartition(-cosines, min(count, len(cosines)) - 1)[:count]
        return [(self._numbers[place], float(cosines[place])) for place in best[np.argsort(-cosines[best])]]

    def _begin(self, generation: str) -> None:
        self._generation = generation
        self._rows = bytearray()
        self._numbers: list[int] = []
        self._places: dict[str, array[int]] = {}  # by scope

    def _read_new(self) -> None:
        """Numbers only grow, unless the index was made anew. A deleted vector has no entry to lead to."""
        with closing(sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=ro", uri=True)) as db:
            [(generation,)] = db.execute("SELECT generation FROM about")
            if generation != self._generation:
                self._begin(generation)
            sql = "SELECT number, scope, pieces FROM vectors WHERE number > ? ORDER BY number"
            for number, scope, pieces in db.execute(sql, self._numbers[-1:] or [0]):
                start = len(self._numbers)
                self._rows += pieces
                self._numbers += [number] * (len(pieces) // self._width)
                self._places.setdefault(scope, array("I")).extend(range(start, len(self._numbers)))
