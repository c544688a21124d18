"""What the agent has spent, by day, cause and asker, and how that stands against the caps.

The database is the record. The board has a copy, from which teammates add up the team's.
"""

import asyncio
import math
from collections.abc import Iterator
from datetime import date, timedelta
from typing import cast

from counsel.control.records import SpendRow, UsageRow
from counsel.core import clock, costs
from counsel.core.askers import Asker
from counsel.core.types import Json
from counsel.features.cost.budget.caps import Cap, Period, Scope, cap_key, periods
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime

_DAYS_KEPT = 400


class Ledger:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db
        self._board = Board(runtime.config.paths)
        self._caps: list[Cap] | None = None
        self._published_on = ""
        # A database that was lost, or restored from a backup, must not reset a budget.
        for row in self._board.ledger(runtime.config.name):
            self._db.execute(
                "INSERT INTO spend VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
                " SET usd = max(usd, excluded.usd), turns = max(turns, excluded.turns)",
                *(row["day"], row["cause"], row["asker"], row["usd"], row["turns"]),
            )

    @property
    def periods(self) -> tuple[Period, Period]:
        return periods(clock.now(), self._runtime.config.zone)

    @property
    def today(self) -> str:
        return self.periods[0].name

    def add(self, cause: str, asker_id: str, usd: float, turns: int = 0) -> None:
        self._db.execute(
            "INSERT INTO spend VALUES (?1, ?2, ?3, ?4, ?5)"
            " ON CONFLICT DO UPDATE SET usd = max(0, usd + ?4), turns = turns + ?5",
            *(self.today, cause, asker_id, usd, turns),
        )
        self._forget_caps()

    def add_usage(self, cause: str, model: str, kind: str, tokens: int, usd: float) -> None:
        self._db.execute(
            "INSERT INTO usage VALUES (?1, ?2, ?3, ?4, ?5, ?6)"
            " ON CONFLICT DO UPDATE SET tokens = tokens + ?5, usd = usd + ?6",
            *(self.today, cause, model, kind, tokens, usd),
        )

    def usage(self, days: int = _DAYS_KEPT) -> list[UsageRow]:
        sql = "SELECT day, cause, model, kind, tokens, round(usd, 6) AS usd FROM usage WHERE day > ?"
        return [cast(UsageRow, dict(row)) for row in self._db.all(sql, self._days_ago(days))]

    def room(self) -> float:
        """The dollars that requests in flight may still use. Teammates have their share of the team's."""
        agents = 1 + len(self._runtime.config.local_teammates)
        left = ((cap.limit - cap.spent) / (agents if cap.scope == "team" else 1) for cap in self.caps())
        return min(left, default=math.inf)

    def rows(self, days: int = _DAYS_KEPT) -> list[SpendRow]:
        sql = (
            "SELECT day, cause, asker, round(usd, 6) AS usd, turns FROM spend WHERE day > ? ORDER BY 1, 2, 3"
        )
        return [cast(SpendRow, dict(row)) for row in self._db.all(sql, self._days_ago(days))]

    def spent(self, period: Period) -> float:
        sql = "SELECT round(total(usd), 6) FROM spend WHERE day BETWEEN ?1 AND ?1 || '~'"
        return float(self._db.value(sql, period.name))

    def today_by_asker(self) -> dict[str, float]:
        """Across all agents of the host."""
        theirs = (row for card in self._others("team") for row in card.get("spend", ()) if "asker" in row)
        today = self.today
        return costs.totals_by((row for row in (*self.rows(1), *theirs) if row["day"] == today), "asker")

    def room_of(self, asker: Asker) -> float:
        """The dollars that are left of this asker's `daily_usd`."""
        limit = self._runtime.people.rights(asker).daily_usd
        return math.inf if limit is None else round(limit - self.today_by_asker().get(asker.id, 0), 6)

    def caps(self) -> list[Cap]:
        """Those that are configured. They are worked out once for a whole pass over the queue."""
        if self._caps is None:
            self._caps = [*self._caps_of("agent"), *self._caps_of("team")]
            asyncio.get_running_loop().call_soon(self._forget_caps)
        return self._caps

    def reached(self) -> Cap | None:
        """The one that holds for longest."""
        return max((c for c in self.caps() if c.is_reached), key=lambda c: c.period.ends_at, default=None)

    def raise_cap(self, cap: Cap, limit: float) -> None:
        self.set_cap(cap, max(limit, cap.limit))

    def set_cap(self, cap: Cap, limit: float) -> None:
        """This replaces any earlier raise, also a higher one that another agent has made."""
        self._note("raised", cap, limit)
        self._note("raise_number", cap, self._noted("raise_number", cap.key, self._others(cap.scope)) + 1)
        self._board.ring()

    def claim_warning(self, cap: Cap) -> bool:
        """True once for each cap and limit, and for the team's, in only one agent."""
        if self._noted("warned", cap.key, self._others(cap.scope)) == cap.limit:
            return False
        self._note("warned", cap, cap.limit)
        return True

    def publish(self) -> None:
        """The card stays small: today's rows, and one for the other days of the month."""
        name, (today, month) = self._runtime.config.name, self.periods
        if self._published_on != today.name:
            self._db.execute("DELETE FROM spend WHERE day <= ?", self._days_ago(_DAYS_KEPT))
            self._db.execute("DELETE FROM usage WHERE day <= ?", self._days_ago(_DAYS_KEPT))
            self._board.publish_days(name, self.rows())
            self._published_on = today.name
        rows = self.rows(1)
        other_days = {"day": month.name, "usd": round(self.spent(month) - costs.total(rows, month.name), 6)}
        self._board.publish(name, "spend", [other_days, *rows])

    def _caps_of(self, scope: Scope) -> Iterator[Cap]:
        config = self._runtime.config
        budget = config.agent.budget if scope == "agent" else config.team.budget
        limits = budget.daily_usd, budget.monthly_usd
        others = self._others(scope) if any(limits) else []
        for period, limit in zip(self.periods, limits, strict=True):
            if limit:
                spent = self.spent(period) + sum(costs.total(c.get("spend", ()), period.name) for c in others)
                own = {name: self._db.get(name, {}) for name in ("budget_raised", "budget_raise_number")}
                raised_to = costs.raised_to([own, *others], cap_key(scope, period))
                yield Cap(scope, period, limit, raised_to, round(spent, 6))

    def _others(self, scope: Scope) -> list[Json]:
        """The other agents' cards that count towards a cap."""
        cards = self._board.cards() if scope == "team" else {}
        return [card for name, card in cards.items() if name != self._runtime.config.name]

    def _noted(self, what: str, key: str, others: list[Json]) -> float:
        notes = [self._db.get(f"budget_{what}", {}), *(card.get(f"budget_{what}", {}) for card in others)]
        return float(max(note.get(key, 0) for note in notes))

    def _note(self, what: str, cap: Cap, limit: float) -> None:
        section, current = f"budget_{what}", tuple(f":{period.name}" for period in self.periods)
        notes = {key: usd for key, usd in self._db.get(section, {}).items() if key.endswith(current)}
        notes[cap.key] = limit
        self._db.put(section, notes)
        self._board.publish(self._runtime.config.name, section, notes)
        self._forget_caps()

    def _days_ago(self, days: int) -> str:
        return (date.fromisoformat(self.today) - timedelta(days=days)).isoformat()

    def _forget_caps(self) -> None:
        self._caps = None
