"""Estimates the spend on a cloud without an API key, whose requests do not pass the proxy's model route."""

from counsel.claude import stream as claude
from counsel.core import prices
from counsel.core.spend import Demand
from counsel.features.cost.budget.meter import Books, Charge
from counsel.runtime.runtime import Runtime


class CloudEstimates:
    """It follows one process. Each request that Claude Code reports is booked at once."""

    def __init__(self, runtime: Runtime, books: Books, conversation: str) -> None:
        self._db = runtime.db
        self._books = books
        self._conversation = conversation
        self._key = f"cloud_spend:{conversation}"
        self._charges: dict[str, Charge] = {}  # by request, since the last result

    def observe(self, event: claude.Event) -> None:
        if isinstance(event, claude.Usage):
            self._book(event)
        elif isinstance(event, claude.Result):
            self._book_the_rest(event.total_usd)

    def _book(self, usage: claude.Usage) -> None:
        if usage.request_id not in self._charges:
            demand = Demand(usage.model, 0, 0)
            self._charges[usage.request_id] = self._books.new_charge(self._conversation, demand)
        self._charges[usage.request_id].book(usage.model, usage.tokens)
        if stored := self._db.get(self._key):
            stored["requests"][usage.request_id] = prices.estimate(usage.model, usage.tokens)
            self._db.put(self._key, stored)

    def _book_the_rest(self, total: float) -> None:
        """Only the session's total shows what compaction and workflows cost. After a crash it starts at 0."""
        stored = self._db.get(self._key)
        self._db.put(self._key, {"total": total, "requests": {}})
        self._charges.clear()
        if stored:
            added = total - stored["total"] if total >= stored["total"] else total
            if (rest := round(added - sum(stored["requests"].values()), 6)) > 0:
                self._books.book_dollars(self._conversation, rest)
