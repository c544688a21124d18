"""Works out one turn's cost from Claude Code's running total."""

from collections.abc import Iterable
from typing import NamedTuple


class Totals(NamedTuple):
    tokens: int = 0
    usd: float = 0.0


def starting_point(first: Totals, own_tokens: int, earlier: Iterable[Totals]) -> Totals:
    """Where a resumed process began to count, judged by its first result.

    It restores the total of an earlier process that exited cleanly, and otherwise starts at zero.
    """
    possible = [t for t in earlier if t.tokens <= first.tokens - own_tokens and t.usd <= first.usd]
    return max(possible, default=Totals())
