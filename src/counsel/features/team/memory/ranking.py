"""Ranks entries by their words, their meaning and their neighbours. Nothing here does I/O.

An entry is known by its place, and neighbours in a file or a chat have consecutive places. They count
because an answer often repeats nothing of its question: "Which port is staging on?" "5433."
"""

import math
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Scores = Mapping[int, float]

_NEIGHBOURS = (-2, -1, 1, 2)
_LABEL = re.compile(r"(\w[\w .-]{0,30}): ")
_FULL_LENGTH = 40  # words
_IRRELEVANT = -5.0  # the reranker's logits below this are all alike
_PER_LOGIT = 0.05


@dataclass(frozen=True)
class Term:
    """One word of a query."""

    entries_with_it: int
    scores: Scores  # by BM25, for those that may be shown


@dataclass(frozen=True)
class Weights:
    words: float = 1.0  # against meaning
    presence: float = 0.0  # the share of a word's score that is for being there at all; the rest is BM25
    neighbours: float = 0.5
    # These scale an entry's score by what its text is like.
    named: float = 1.0  # the query names its label, as in "Staging: port 5433"
    asking: float = 1.0  # it ends in a question
    length: float = 0.0  # the power of its length, since a few words seldom hold an answer


PLAIN = Weights()
# They were measured on English questions, so no other query gets them.
ENGLISH = Weights(words=1.3, presence=0.7, neighbours=0.6, named=1.25, asking=0.8, length=0.12)


def scores_of(terms: Sequence[Term], closeness: Scores, entries: int, weights: Weights = PLAIN) -> Scores:
    """Return the score of each place, best first. Words and meaning each give up to about 1.

    Neither is scaled to its best hit. A query that shares only "the" with memory is so ranked by meaning,
    and an error code, which means nothing to the model, by its letters.
    """
    total: dict[int, float] = defaultdict(float, closeness)
    for place, score in _lent(closeness, weights).items():
        total[place] += score
    rarities = [math.log((entries + 1) / (term.entries_with_it + 0.5)) for term in terms]
    for term, rarity in zip(terms, rarities, strict=True):
        if term.scores:
            weight, slope = weights.words * rarity / sum(rarities), 1 - weights.presence
            best = max(term.scores.values())
            own = {place: weights.presence + slope * score / best for place, score in term.scores.items()}
            lent = _lent(own, weights)
            for place in lent.keys() | own.keys():  # a word counts once, wherever it stands
                total[place] += weight * max(own.get(place, 0), lent.get(place, 0))
    return dict(sorted(total.items(), key=lambda item: (item[1], item[0]), reverse=True))


def factor_for(text: str, query: str, weights: Weights) -> float:
    label = _LABEL.match(text)
    is_named = label and re.search(rf"\b{re.escape(label[1])}\b", query, re.IGNORECASE)
    by_length: float = (min(len(text.split()), _FULL_LENGTH) / _FULL_LENGTH) ** weights.length
    return by_length * (weights.named if is_named else 1) * (weights.asking if text.endswith("?") else 1)


def reranked(scores: Sequence[float], logits: Sequence[float | None]) -> list[int]:
    """Return the hits' numbers in their new order. One that the reranker has not read keeps its rank."""
    read = {number: logit for number, logit in enumerate(logits) if logit is not None}
    best = iter(sorted(read, key=lambda n: -scores[n] - _PER_LOGIT * max(read[n], _IRRELEVANT)))
    return [next(best) if number in read else number for number in range(len(scores))]


def _lent(scores: Scores, weights: Weights) -> dict[int, float]:
    """What each place gets from its best neighbour. The best come last, and so overwrite the others."""
    rising = sorted(scores.items(), key=lambda item: item[1])
    return {place + step: score * weights.neighbours for place, score in rising for step in _NEIGHBOURS}
