"""What the board still knows of agents that are down or removed. `counselctl cost` reads the same files."""

import os
from contextlib import suppress
from datetime import date

from counsel.config.load import load_config
from counsel.config.paths import Paths
from counsel.config.schema import TeamConfig
from counsel.control.spending import summed
from counsel.core import costs
from counsel.core.errors import ConfigError
from counsel.core.types import Json
from counsel.runtime.board import Board

Limits = tuple[float | None, float | None]  # for a day, and for a month


class Absent:
    def __init__(self, paths: Paths) -> None:
        self._paths = paths
        self._board = Board(paths)
        self._limits: dict[str, tuple[object, Limits | None]] = {}  # by agent, with the files' version

    @property
    def is_readable(self) -> bool:
        folder = self._paths.team
        files = [*folder.glob("[a-z]*.json"), *folder.glob("*.days")]
        return not folder.exists() or all(os.access(path, os.R_OK) for path in (folder, *files))

    def requests(self, name: str) -> list[Json]:
        """Those that were open when it went down. A private chat's have no text."""
        return list(self._board.card(name).get("approvals", {}).get("pending", ()))

    def spenders(self, agents: list[Json], shown: list[str], day: str = "") -> list[Json]:
        """Return each agent that has spent or may spend, with the sums of the days `shown`."""
        running = {agent["name"]: agent for agent in agents if "days" in agent}
        names = sorted({*(agent["name"] for agent in agents), *self._board.cards()})
        return [running.get(name) or self._from_the_board(name, shown, day) for name in names]

    def caps(self, spenders: list[Json], team: TeamConfig, today: date) -> list[Json]:
        """Return the budgets that no running agent reports. Without `offer`, none of them can be raised."""
        cards, found = self._board.cards(), list[Json]()

        def add(scope: str, name: str, limits: Limits, counted: list[Json]) -> None:
            periods = ("daily", f"{today}", "today_usd"), ("monthly", f"{today:%Y-%m}", "month_usd")
            for (period, when, field), limit in zip(periods, limits, strict=True):
                if limit:
                    key = f"{scope}:{when}"
                    raised = costs.raised_to((cards.get(each["name"], {}) for each in counted), key)
                    spent = sum(each["spend"][field] for each in counted)
                    standing = {"spent": spent, "limit": max(limit, raised)}
                    found.append({"agent": name, "key": key, "scope": scope, "period": period, **standing})

        absent = [spender for spender in spenders if "budgets" not in spender]
        if len(absent) == len(spenders):
            add("team", "", (team.budget.daily_usd, team.budget.monthly_usd), spenders)
        for spender in absent:
            if limits := self._limits_of(spender["name"]):
                add("agent", spender["name"], limits, [spender])
        return found

    def _from_the_board(self, name: str, shown: list[str], day: str) -> Json:
        ledger, today = self._board.ledger(name), shown[-1]
        spend = {"today_usd": costs.total(ledger, today), "month_usd": costs.total(ledger, today[:7])}
        rows = [row for row in ledger if shown[0] <= row["day"] <= today]
        return {"name": name, "spend": spend, **summed(rows, day)}

    def _limits_of(self, name: str) -> Limits | None:
        """None if the agent was removed, or its config does not load."""
        try:
            version = [
                path.stat().st_mtime_ns for path in (self._paths.team_file, self._paths.agent_file(name))
            ]
        except OSError:
            return None
        if self._limits.get(name, (None,))[0] != version:
            self._limits[name] = version, None
            with suppress(ConfigError):
                budget = load_config(self._paths, name, with_secrets=False).agent.budget
                self._limits[name] = version, (budget.daily_usd, budget.monthly_usd)
        return self._limits[name][1]
