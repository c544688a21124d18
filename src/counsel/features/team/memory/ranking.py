"""Ranks entries by their words, their meaning and their neighbours. Nothing here does I/O.

An entry is known by its place, and neighbours in a file or a chat have consecutive places. They count
because an answer often repeats nothing of its question: "Which port is staging on?" "5433."
"""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

Scores = Mapping[int, float]

_NEIGHBOURS = (-2, -1, 1, 2)
_NEIGHBOURS_SHARE = 0.5


@dataclass(frozen=True)
class Term:
    """One word of a query."""

    entries_with_it: int
    scores: Scores  # by BM25, for those that may be shown


def rank(terms: Sequence[Term], closeness: Scores, entries: int) -> list[int]:
    """Return places, best first. Words and meaning each give a score of up to about 1.

    Neither is scaled to its best hit. A query that shares only "the" with memory is so ranked by meaning,
    and an error code, which means nothing to the model, by its letters.
    """
    total: dict[int, float] = defaultdict(float, closeness)
    for place, score in _lent(closeness).items():
        total[place] += score
    rarities = [math.log((entries + 1) / (term.entries_with_it + 0.5)) for term in terms]
    for term, rarity in zip(terms, rarities, strict=True):
        if term.scores:
            weight = rarity / sum(rarities) / max(term.scores.values())
            lent = _lent(term.scores)
            for place in lent.keys() | term.scores.keys():  # a word counts once, wherever it stands
                total[place] += weight * max(term.scores.get(place, 0), lent.get(place, 0))
    return sorted(total, key=lambda place: (total[place], place), reverse=True)


def _lent(scores: Scores) -> dict[int, float]:
    """What each place gets from its best neighbour. The best come last, and so overwrite the others."""
    rising = sorted(scores.items(), key=lambda item: item[1])
    return {place + step: score * _NEIGHBOURS_SHARE for place, score in rising for step in _NEIGHBOURS}
