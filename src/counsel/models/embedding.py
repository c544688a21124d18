"""The worker's side of search by meaning: it turns texts into vectors, and finds those nearest to a query."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from counsel.core.types import Json
from counsel.models.bert import Bert
from counsel.models.vectors import Vectors, packed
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
    _loaded: dict[str, Vectors] = field(default_factory=dict)

    def answer(self, request: Json, _data: bytes) -> tuple[Json, bytes]:
        if "texts" in request:
            blobs = self._embed(request["texts"])
            return {"sizes": [len(blob) for blob in blobs]}, b"".join(blobs)
        [query] = self.bert.encode(self._pieces(self.query_prefix, request["query"])[:1])
        vectors = self._loaded.setdefault(request["index"], Vectors(Path(request["index"]), self.bert.width))
        nearest = vectors.nearest(query, request["scopes"], request["count"])
        # The last of a full list shows what an entry scores by chance in this memory.
        floor = max(self.unrelated, nearest[-1][1] if len(nearest) == request["count"] else -1)
        near = [
            (number, (cosine - floor) / (1 - self.unrelated)) for number, cosine in nearest if cosine > floor
        ]
        return {"nearest": near}, b""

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
