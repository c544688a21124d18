"""The worker's side of search by meaning: it turns texts into vectors, and finds those nearest to a query."""

import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

import numpy as np

from counsel.core.types import Json
from counsel.models import reranking
from counsel.models.bert import Bert
from counsel.models.vectors import TeamVectors, nearest, packed
from counsel.models.worker import Handler

_PIECE = 120  # tokens; a longer text gets a vector for each piece
_MOST_PIECES = 10
_PIECES_AT_ONCE = 12


@dataclass(kw_only=True)
class Embedder:
    bert: Bert
    tokens_of: Callable[[str], list[int]]
    first_token: int
    last_token: int
    unrelated: float  # texts that have nothing in common score up to about this cosine
    query_prefix: str = ""
    entry_prefix: str = ""
    _team: TeamVectors = field(default_factory=TeamVectors)
    _loading: threading.Lock = field(default_factory=threading.Lock)
    _indexing: threading.Lock = field(default_factory=threading.Lock)  # so that it takes one core at most

    def answer(self, request: Json, data: bytes) -> tuple[Json, bytes]:
        """It is called from several threads, and keeps nothing of a request."""
        if "texts" in request:
            with self._indexing:
                blobs = self._embed(request["texts"])
            return {"sizes": [len(blob) for blob in blobs]}, b"".join(blobs)
        if "reranker" in request:
            with self._loading:
                reranker = _reranker_in(request["reranker"])
            return reranker(request, data)
        if "query" in request:
            [vector] = self.bert.encode(self._pieces(self.query_prefix, request["query"])[:1])
            return {"vector": vector.tolist(), "unrelated": self.unrelated}, b""
        query = np.array(request["vector"], np.float32)
        if "index" in request:
            return {"nearest": self._team.nearest(Path(request["index"]), query, request["count"])}, b""
        return {"nearest": nearest(query, data, request["numbers"], request["count"])}, b""

    def _embed(self, texts: list[str]) -> list[bytes]:
        by_text = [self._pieces(self.entry_prefix, text) for text in texts]
        pieces = [piece for text in by_text for piece in text]
        batches = (
            pieces[start : start + _PIECES_AT_ONCE] for start in range(0, len(pieces), _PIECES_AT_ONCE)
        )
        vectors = np.concatenate([self.bert.encode(batch) for batch in batches])
        return [packed(part) for part in np.split(vectors, np.cumsum([len(text) for text in by_text])[:-1])]

    def _pieces(self, prefix: str, text: str) -> list[list[int]]:
        """They are of about equal length, since a scrap at the end would mean nothing."""
        tokens = self.tokens_of(text)[: _PIECE * _MOST_PIECES]
        parts = np.array_split(np.array(tokens, int), max(1, -(-len(tokens) // _PIECE)))
        return [
            [self.first_token, *self.tokens_of(prefix), *part.tolist(), self.last_token] for part in parts
        ]


@cache
def _reranker_in(folder: str) -> Handler:
    return reranking.load(Path(folder))


def load_multilingual(folder: Path) -> Handler:
    # The `tokenizers` library gives the same tokens, but needs 350 MiB more for this vocabulary.
    from sentencepiece import SentencePieceProcessor

    pieces = SentencePieceProcessor(model_file=str(folder / "sentencepiece.bpe.model"))

    def tokens_of(text: str) -> list[int]:
        """XLM-RoBERTa's ids are SentencePiece's plus one, and its id for an unknown piece is 3."""
        return [id_ + 1 if id_ else 3 for id_ in pieces.encode(text)]

    return Embedder(bert=Bert(folder), tokens_of=tokens_of, first_token=0, last_token=2, unrelated=0.2).answer


def load_english(folder: Path) -> Handler:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    tokenizer.no_truncation()
    tokenizer.no_padding()
    first_token, last_token = tokenizer.encode("").ids
    return Embedder(
        bert=Bert(folder),
        tokens_of=lambda text: tokenizer.encode(text, add_special_tokens=False).ids,
        first_token=first_token,
        last_token=last_token,
        unrelated=0.75,
        query_prefix="query: ",
        entry_prefix="passage: ",
    ).answer
