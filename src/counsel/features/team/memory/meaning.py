"""The launcher's side of search by meaning. The model runs in a worker process, and may be missing."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from pathlib import Path

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.models import catalogue
from counsel.models.worker import Worker

_NEAREST = 200
_SEARCH_TIME_LIMIT = 30


class Meaning:
    def __init__(self, paths: Paths, model: str | None = None) -> None:
        self._paths = paths
        self.model = catalogue.find(model or "recall", "recall")
        self.worker = Worker(self.model.loader, self.model.folder(paths))
        self.error: str | None = None  # of the latest request

    @property
    def is_available(self) -> bool:
        """It is asked anew each time, so a model that is fetched needs no restart."""
        return self.model.is_fetched(self._paths) and self.model.has_libraries

    def embed(self, texts: list[str]) -> list[bytes]:
        answer, data = self._call({"texts": texts}, timeout=600)
        return [data[start:end] for start, end in pairwise([0, *accumulate(answer["sizes"])])]

    def nearest(self, index: Path, query: str, scopes: Sequence[str]) -> dict[int, float]:
        """Return the numbers of that index's nearest vectors, each with a closeness between 0 and 1."""
        request = {"index": str(index), "query": query, "scopes": scopes, "count": _NEAREST}
        answer, _ = self._call(request, timeout=_SEARCH_TIME_LIMIT)
        return dict(reversed(answer["nearest"]))  # of an entry's pieces, the nearest counts

    def _call(self, request: Json, timeout: float) -> tuple[Json, bytes]:
        try:
            found = self.worker.call(request, timeout=timeout)
        except (CounselError, OSError) as error:
            self.error = str(error)
            raise CounselError(self.error) from None
        self.error = None
        return found
