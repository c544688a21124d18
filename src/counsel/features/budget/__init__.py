"""Counts what the agent spends, and holds every wake once the agent's or the team's budget is used up."""

from pathlib import Path

from counsel.features.budget.ledger import Ledger
from counsel.features.budget.meter import Meter
from counsel.features.budget.notices import PREFIX, Notices
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("budget", Path(__file__).with_name("migrations"))
    ledger = Ledger(runtime)
    notices = Notices(runtime, ledger)
    Meter(runtime, ledger, notices)

    def spend() -> dict[str, float]:
        today, month = ledger.periods
        return {"today_usd": ledger.spent(today), "month_usd": ledger.spent(month)}

    runtime.admission.append(notices.hold)
    runtime.interactions.component(PREFIX, notices.raise_clicked, who=Who.OWNER)
    runtime.interactions.command("cost", "Show spend and budgets", notices.cost, who=Who.LISTED)
    runtime.status_fields["spend"] = spend
    runtime.control["spend"] = ledger.rows
