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


def correction(reported: float, estimated: float, cut_off: float) -> float:
    """What to add to the estimates of a result's requests, now that Claude Code has reported its figure.

    A process that was ended in mid-turn may have saved its total, and then the next one reports that turn
    too. So a surplus is first set against `cut_off`, the estimates of such turns.
    """
    surplus = reported - estimated
    return max(0.0, surplus - cut_off) if surplus > 0 else surplus
