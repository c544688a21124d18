"""A cap, and how it stands."""

import math
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Literal

from counsel.core.costs import dollars

WARN_AT = 0.8

Scope = Literal["agent", "team"]


@dataclass(frozen=True)
class Period:
    kind: Literal["daily", "monthly"]
    name: str  # how its days' dates begin
    ends_at: float

    @property
    def words(self) -> str:
        return "today" if self.kind == "daily" else "this month"


def periods(now: float, zone: tzinfo) -> tuple[Period, Period]:
    """Today and this month. A day need not have 24 hours."""
    return _periods_of(datetime.fromtimestamp(now, zone).date(), zone)


@lru_cache(2)
def _periods_of(today: date, zone: tzinfo) -> tuple[Period, Period]:
    def start_of(day: date) -> float:
        return datetime.combine(day, time(), zone).timestamp()

    next_month = (today.replace(day=1) + timedelta(days=32)).replace(day=1)
    return (
        Period("daily", today.isoformat(), start_of(today + timedelta(days=1))),
        Period("monthly", f"{today:%Y-%m}", start_of(next_month)),
    )


def cap_key(scope: Scope, period: Period) -> str:
    return f"{scope}:{period.name}"


@dataclass(frozen=True)
class Cap:
    scope: Scope
    period: Period
    configured: float
    raised_to: float
    spent: float

    @property
    def key(self) -> str:
        return cap_key(self.scope, self.period)

    @property
    def limit(self) -> float:
        return max(self.configured, self.raised_to)

    @property
    def is_near(self) -> bool:
        return self.spent >= round(self.limit * WARN_AT, 6)

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.limit

    @property
    def offer(self) -> float:
        """What to raise it to: half as much again, on top of any overshoot, in whole cents."""
        return math.ceil(round((max(self.limit, self.spent) + self.configured / 2) * 100, 4)) / 100

    @property
    def title(self) -> str:
        return f"{'my' if self.scope == 'agent' else 'the team’s'} {self.period.kind} budget"

    @property
    def standing(self) -> str:
        return f"{dollars(self.spent)} of {dollars(self.limit)}"
