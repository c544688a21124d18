"""The launcher's side of search by meaning. The models run in one process for the host, and may be missing.

That process reads the team's index by itself. Of anything private, it gets only what one request needs.
"""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, pairwise
from pathlib import Path

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.models import catalogue
from counsel.models.shared_worker import SharedWorker

_NEAREST = 200
_SEARCH_TIME_LIMIT = 30


@dataclass(frozen=True)
class Query:
    vector: list[float]
    unrelated: float  # texts that have nothing in common score up to about this cosine


class Meaning:
    def __init__(self, paths: Paths, model: str | None = None, folder: Path | None = None) -> None:
        """`folder` is for the team's index and the worker's socket. The names change with their formats."""
        self._paths = paths
        self.model = catalogue.find(model or "recall", "recall")
        [self.reranker] = catalogue.additions("recall")
        folder = folder or paths.team / "search"
        self.team_index = folder / f"{self.model.name}-index-2.db"
        address = folder / f"{self.model.name}-1.sock"
        self.worker = SharedWorker(self.model.loader, self.model.folder(paths), address)
        self.error: str | None = None  # of the latest request
        self._latest = "", Query([], 0)  # one `recall` searches several indexes

    @property
    def is_available(self) -> bool:
        """It is asked anew each time, so a model that is fetched needs no restart."""
        return self.model.is_fetched(self._paths) and self.model.has_libraries

    def embed(self, texts: list[str]) -> list[bytes]:
        answer, data = self._call({"texts": texts}, timeout=600)
        return [data[start:end] for start, end in pairwise([0, *accumulate(answer["sizes"])])]

    def query(self, text: str) -> Query:
        known, query = self._latest
        if known != text:
            self._latest = _, query = text, Query(**self._call({"query": text})[0])
        return query

    def nearest_in(self, index: Path, query: Query) -> dict[int, float]:
        """Return the numbers of the nearest vectors of the team's index, each with its closeness."""
        answer, _ = self._call({"vector": query.vector, "count": _NEAREST, "index": str(index)})
        return _closeness(answer["nearest"], query)

    def nearest_of(self, blocks: Iterable[Sequence[tuple[int, bytes]]], query: Query) -> dict[int, float]:
        """The same for numbered vectors that the worker must not keep."""
        found: list[tuple[int, float]] = []
        for block in blocks:
            numbers = [number for number, pieces in block for _ in range(len(pieces) // len(query.vector))]
            request = {"vector": query.vector, "count": _NEAREST, "numbers": numbers}
            found += self._call(request, b"".join(pieces for _, pieces in block))[0]["nearest"]
        return _closeness(sorted(found, key=lambda item: -item[1])[:_NEAREST], query)

    def rerank(self, query: str, passages: Sequence[str], tokens: int) -> list[float | None]:
        """Return the reranker's score of each passage that it has read. That is none if it is missing."""
        if self.reranker.lack(self._paths) is None:
            request = {"question": query, "passages": passages, "tokens": tokens}
            with suppress(CounselError):
                scores: list[float | None] = self._call(
                    request | {"reranker": str(self.reranker.folder(self._paths))}
                )[0]["scores"]
                return scores
        return [None] * len(passages)

    def _call(
        self, request: Json, data: bytes = b"", timeout: float = _SEARCH_TIME_LIMIT
    ) -> tuple[Json, bytes]:
        try:
            found = self.worker.call(request, data, timeout=timeout)
        except (CounselError, OSError) as error:
            self.error = str(error)
            raise CounselError(self.error) from None
        self.error = None
        return found


def _closeness(nearest: Sequence[tuple[int, float]], query: Query) -> dict[int, float]:
    """Between 0 and 1. The last of a full list shows what an entry scores by chance in this memory."""
    floor = max(query.unrelated, nearest[-1][1] if len(nearest) == _NEAREST else -1)
    # Of an entry's pieces the nearest counts, so it comes last.
    above = ((number, cosine - floor) for number, cosine in reversed(nearest) if cosine > floor)
    return {number: excess / (1 - query.unrelated) for number, excess in above}
