"""The sums of one agent's ledger that the dashboard shows, from its launcher or from the board."""

from collections.abc import Iterable, Sequence

from counsel.core import costs
from counsel.core.types import Json


def summed(ledger: Sequence[costs.Row], day: str = "") -> Json:
    """`days` has every day of the ledger. The other sums are of `day`, if one is given."""
    chosen = of_day(ledger, day)
    return {
        "days": costs.totals_by(ledger, "day"),
        "usd": costs.total(chosen),
        "causes": costs.totals_by(chosen, "cause"),
        "askers": costs.totals_by(chosen, "asker"),
        "turns": sum(row["turns"] for row in chosen),
    }


def of_day(rows: Iterable[costs.Row], day: str) -> list[costs.Row]:
    return [row for row in rows if row["day"].startswith(day)]
