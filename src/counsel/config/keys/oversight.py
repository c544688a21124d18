"""Keys for watching an agent and capping what it spends."""

from typing import Annotated

from pydantic import BeforeValidator

from counsel.config.values import Duration, Section, between
from counsel.core.limits import DAY

_LEAST, _MOST = 0.0001, 1e9


def _dollars(value: object) -> float | None:
    text = str(value).strip().lower()
    if text in ("off", "none"):
        return None
    try:
        if _LEAST <= (amount := float(text.removeprefix("$"))) <= _MOST:
            return amount
    except ValueError:
        pass
    raise ValueError("not an amount of US dollars above 0. Write it like 20 or 7.50, or `off` for no cap")


Dollars = Annotated[float | None, BeforeValidator(_dollars)]


class Budget(Section):
    daily_usd: Dollars = 20
    """What the agent may spend in a day of the team's time zone, or `off`."""
    monthly_usd: Dollars = None
    """What the agent may spend in a calendar month. Default: no cap."""
    turn_usd: Dollars = 10
    """A single turn is stopped once it has cost this much, or `off`."""


class TeamBudget(Section):
    daily_usd: Dollars = None
    """What all agents on this host may spend together in a day. Default: no cap."""
    monthly_usd: Dollars = None
    """What all agents on this host may spend together in a calendar month. Default: no cap."""


class OversightKeys(Section):
    budget: Budget = Budget()
    progress: bool = True
    """Show a long turn's step, to-do list, time and cost in one message with a Stop button."""
    progress_after: Duration = 20
    """How long a turn runs before it gets that message."""


class TeamOversightKeys(Section):
    budget: TeamBudget = TeamBudget()
    keep_audit: Annotated[Duration, between(DAY)] = 365 * DAY
    """How long each agent keeps the record that `counselctl audit` shows."""
