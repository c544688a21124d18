"""The caps for the control socket: how each stands, and raising one."""

import math

from counsel.control.records import BudgetRecord
from counsel.core.askers import OPERATOR
from counsel.core.costs import dollars
from counsel.core.errors import CounselError
from counsel.features.cost.budget.ledger import Ledger
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted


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
            }
            for cap in ledger.caps()
        ]

    def budget_raise(key: str, limit: float, by_id: str = OPERATOR.id, by: str = OPERATOR.name) -> str:
        """The new limit lasts until the cap's day or month ends."""
        if (cap := next((cap for cap in ledger.caps() if cap.key == key), None)) is None:
            raise CounselError("That budget no longer applies: its day or month is over, or it was removed.")
        if not math.isfinite(limit) or limit <= cap.limit:
            raise CounselError(f"That budget is {dollars(cap.limit)} already. Give a higher amount.")
        ledger.raise_cap(cap, limit)
        runtime.signals.emit(Acted(by_id, by, "raised a budget", f"{cap.title} to {dollars(limit)}"))
        runtime.poke()
        return (
            f"Raised the {cap.scope}'s {cap.period.kind} budget to {dollars(limit)} for {cap.period.words}."
        )

    runtime.plugs.control.add("budgets", budgets)
    runtime.plugs.control.add("budget_raise", budget_raise)
