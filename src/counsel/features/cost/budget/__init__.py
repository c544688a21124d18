"""Counts what the agent spends, and holds every wake once the agent's or the team's budget is used up."""

from pathlib import Path

from counsel.claude.spec import SessionSpec
from counsel.control.records import FeatureStatus, PersonRecord
from counsel.core.sessions import Session
from counsel.features.cost.budget.clouds import CloudEstimates
from counsel.features.cost.budget.ledger import Ledger
from counsel.features.cost.budget.limiter import Limiter
from counsel.features.cost.budget.meter import Books, ConversationMeter
from counsel.features.cost.budget.notices import PREFIX, Notices
from counsel.features.cost.budget.standing import offer_caps
from counsel.proxy.account import Account
from counsel.runtime.interactions import Who
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("budget", Path(__file__).with_name("migrations"))
    ledger = Ledger(runtime)
    notices = Notices(runtime, ledger)
    limiter = Limiter(runtime, ledger, notices)
    books = Books(runtime, ledger, limiter)

    def meter(spec: SessionSpec, session: Session) -> None:
        spec.meter = ConversationMeter(books, limiter, session.key)
        if Account.of(runtime.config).is_direct:
            spec.observers.append(CloudEstimates(runtime, books, session.key).observe)

    def spend() -> FeatureStatus:
        today, month = ledger.periods
        return {"spend": {"today_usd": ledger.spent(today), "month_usd": ledger.spent(month)}}

    def people() -> list[PersonRecord]:
        spent = ledger.today_by_asker()
        return [
            {
                "id": person.id,
                "name": person.name,
                "is_owner": person.id in runtime.config.team.owners,
                "powers": person.powers,
                "daily_usd": runtime.people.rights(person).daily_usd,
                "today_usd": spent.get(person.id, 0.0),
            }
            for person in runtime.people.known()
        ]

    offer_caps(runtime, ledger)
    runtime.plugs.control.add("people", people)
    runtime.plugs.admission.add(HoldKind.BUDGET, notices.admit)
    runtime.interactions.component(PREFIX, notices.raise_clicked, who=Who.OWNER)
    runtime.interactions.command("cost", "Show spend and budgets", notices.cost, who=Who.LISTED)
    runtime.plugs.status.add("budget", spend)
    runtime.plugs.control.add("spend", ledger.rows)
    runtime.plugs.control.add("usage", ledger.usage)
    runtime.plugs.session_setup.add("budget", meter)
