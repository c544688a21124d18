"""The caps for the control socket: how each stands, and changing one for its day or month."""

from counsel.control.records import BudgetRecord
from counsel.core.askers import OPERATOR
from counsel.core.costs import dollars
from counsel.core.errors import CounselError
from counsel.features.cost.budget.caps import Cap
from counsel.features.cost.budget.ledger import Ledger
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted

_HIGHEST = 1_000_000


def offer_caps(runtime: Runtime, ledger: Ledger) -> None:
    def budgets() -> list[BudgetRecord]:
        return [
            {
                "key": cap.key,
                "scope": cap.scope,
                "period": cap.period.kind,
                "spent": cap.spent,
                "limit": cap.limit,
                "offer": cap.offer,
                "is_raised": cap.limit > cap.configured,
            }
            for cap in ledger.caps()
        ]

    def budget_raise(key: str, limit: float, by: str = OPERATOR.name, by_id: str = OPERATOR.id) -> str:
        """The new limit lasts until the cap's day or month ends. It may take back an earlier raise."""
        if (cap := next((cap for cap in ledger.caps() if cap.key == key), None)) is None:
            raise CounselError("That budget no longer applies: its day or month is over, or it was removed.")
        title = f"{'the team' if cap.scope == 'team' else runtime.config.name}'s {cap.period.kind} budget"
        _check(cap, limit, title)
        ledger.set_cap(cap, limit)
        runtime.poke()
        verb = "raised" if limit > cap.limit else "lowered"
        change = f"{title} to {dollars(limit)} for {cap.period.words}"
        runtime.signals.emit(Acted(by_id, by, f"{verb} a budget", change))
        return f"{verb.title()} {change}." + (" It is used up." if limit <= cap.spent else "")

    runtime.plugs.control.add("budgets", budgets)
    runtime.plugs.control.add("budget_raise", budget_raise)


def _check(cap: Cap, limit: float, title: str) -> None:
    if not limit <= _HIGHEST:  # which refuses NaN too
        raise CounselError(f"A raise goes to at most {dollars(_HIGHEST)}. Give a lower amount for {title}.")
    if limit < cap.configured:
        raise CounselError(
            f"The config sets {title} to {dollars(cap.configured)}. Give a higher amount, or change it."
        )
    if limit == cap.limit:
        raise CounselError(f"That is {title} already. Give a higher amount.")
    if cap.limit < limit <= cap.spent:
        raise CounselError(
            f"{dollars(cap.spent)} of {title} is spent, so {dollars(limit)} would free nothing. Give more."
        )
