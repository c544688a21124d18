"""A cross-encoder, which reads a query together with each of the best hits and scores how well it answers.

The model knows only English, so it scores nothing else.
"""

import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tokenizers import Tokenizer

from counsel.core import small_words
from counsel.core.types import Json
from counsel.models.bert import Bert
from counsel.models.worker import Handler

_LONGEST_QUERY, _LONGEST_PASSAGE = 40, 120  # tokens
_PAIRS_AT_ONCE = 5
_WORD = re.compile(r"[^\W\d_]+")
_LEAST_KNOWN = 0.6  # of an English text's words are whole words of the model


class Reranker:
    def __init__(self, folder: Path) -> None:
        self._bert = Bert(folder)
        self._threads = ThreadPoolExecutor(2)  # an agent waits, and NumPy lets them run side by side
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._first, self._separator = self._tokenizer.encode("").ids

    def answer(self, request: Json, _data: bytes) -> tuple[Json, bytes]:
        """Score the passages in their order, until `tokens` are used up. One that is not scored gets None."""
        passages, room = request["passages"], request["tokens"]
        if not self.is_english(request["question"]):
            return {"scores": [None] * len(passages)}, b""
        opening = [self._first, *self._tokens(request["question"])[:_LONGEST_QUERY], self._separator]
        pairs: dict[int, list[int]] = {}
        for number, passage in enumerate(passages):
            if self.is_english(passage):
                pair = [*opening, *self._tokens(passage)[:_LONGEST_PASSAGE], self._separator]
                if (room := room - len(pair)) < 0:
                    break
                pairs[number] = pair
        listed = list(pairs.values())
        batches = (listed[start : start + _PAIRS_AT_ONCE] for start in range(0, len(listed), _PAIRS_AT_ONCE))
        scored = self._threads.map(lambda batch: self._bert.score(batch, len(opening)), batches)
        scores = [float(score) for batch in scored for score in batch]
        by_number = dict(zip(pairs, scores, strict=True))
        return {"scores": [by_number.get(number) for number in range(len(passages))]}, b""

    def is_english(self, text: str) -> bool:
        """A capitalised word that the model lacks may be a name, so it counts for neither side."""
        words = _WORD.findall(text)
        english = sum(word.lower() in small_words.ENGLISH for word in words)
        foreign = sum(word.lower() in small_words.OTHERS for word in words)
        known = sum(
            word.isascii() and self._tokenizer.token_to_id(word.lower()) is not None for word in words
        )
        names = sum(word.istitle() and self._tokenizer.token_to_id(word.lower()) is None for word in words)
        return known > 0 and known >= _LEAST_KNOWN * (len(words) - names) and 2 * foreign <= english

    def _tokens(self, text: str) -> list[int]:
        ids: list[int] = self._tokenizer.encode(text, add_special_tokens=False).ids
        return ids


def load(folder: Path) -> Handler:
    return Reranker(folder).answer
