"""`team_status`: how the agents of this host are, what they work on and what they have spent."""

from datetime import datetime, timedelta

from counsel.core import clock, costs
from counsel.core.tasks import merged
from counsel.core.types import Json
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller


def setup(runtime: Runtime) -> None:
    board = Board(runtime.config.paths)

    def describe(name: str, now: datetime) -> Json:
        card, spend = board.card(name), board.ledger(name)
        health = card.get("health", {}) if board.is_running(name) else {"state": "not running"}
        periods = {
            "today": f"{now:%F}",
            "yesterday": f"{now - timedelta(days=1):%F}",
            "month": f"{now:%Y-%m}",
        }
        return {
            "name": name,
            "state": health.get("state", "starting"),
            # What a working agent does names its chat, which may be private.
            **({"why": health["doing"]} if health.get("state") == "held" else {}),
            "paused": health.get("paused", False),
            "problems": health.get("problems", []),
            "waiting_messages": health.get("queue", 0),
            "pending_approvals": len(card.get("approvals", {}).get("pending", ())),
            "spent_usd": {label: round(costs.total(spend, period), 4) for label, period in periods.items()},
        }

    def team_status(caller: Caller) -> Json:
        """The state, the tasks and the spend of every agent on this host, such as for a morning brief."""
        caller.require_listed()
        config = runtime.config
        names, now = config.paths.agent_names(), datetime.fromtimestamp(clock.now(), config.zone)
        tasks = merged(record for name in names for record in board.card(name).get("tasks", ()))
        return {
            "halted": board.halted() is not None,
            "agents": [describe(name, now) for name in names],
            "tasks": [
                {key: value for key, value in task.items() if value and key != "direction"}
                | {
                    "deadline": datetime.fromtimestamp(task["deadline"], config.zone).isoformat(
                        " ", "minutes"
                    )
                }
                for task in tasks
            ],
        }

    runtime.tools.add(team_status, is_repeatable=True)
