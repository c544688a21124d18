"""Sums and charts of ledger rows, which have `day`, `cause`, `usd` and `turns`."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any

Row = Mapping[str, Any]

_EIGHTHS = " ▏▎▍▌▋▊▉"


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.01 else f"${amount:,.2f}"


def total(rows: Iterable[Row], period: str = "") -> float:
    """In a day, `2026-12-24`, in a month, `2026-12`, or in all."""
    return round(sum((row["usd"] for row in rows if row["day"].startswith(period)), 0.0), 6)


def totals_by(rows: Iterable[Row], field: str) -> dict[str, float]:
    """The largest first."""
    groups: dict[str, list[Row]] = defaultdict(list)
    for row in rows:
        groups[row[field]].append(row)
    return dict(sorted(((name, total(group)) for name, group in groups.items()), key=lambda item: -item[1]))


def last_days(today: date, count: int) -> list[str]:
    """The oldest first."""
    return [(today - timedelta(days=back)).isoformat() for back in reversed(range(count))]


def bars(amounts: dict[str, float], width: int) -> dict[str, str]:
    """The largest amount fills the width, and any above zero shows."""
    largest = max(amounts.values(), default=0)

    def bar(amount: float) -> str:
        whole, part = divmod(max(1, round(amount / largest * width * 8)), 8)
        return ("█" * whole + _EIGHTHS[part]).rstrip()

    return {name: bar(amount) if amount > 0 else "" for name, amount in amounts.items()}


def raised_to(cards: Iterable[Row], key: str) -> float:
    """Return the limit that the latest raise of a cap has set, or 0. Any agent may have made that raise."""
    numbered = ((card.get("budget_raise_number", {}), card.get("budget_raised", {})) for card in cards)
    return float(max(((number.get(key, 0), usd.get(key, 0)) for number, usd in numbered), default=(0, 0))[1])
