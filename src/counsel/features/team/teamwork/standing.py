"""`team_status`: how the agents of this host are, what they work on and what they have spent."""

from datetime import datetime, timedelta

from counsel.core import clock, costs
from counsel.core.audiences import TEAM
from counsel.core.tasks import ENDED, TaskRecord, merged
from counsel.core.types import Json
from counsel.runtime.board import Board
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AudienceChanged, TurnEnded
from counsel.runtime.tools import Caller
from counsel.store.branches import Branches


def setup(runtime: Runtime) -> None:
    board, branches = Board(runtime.config.paths), Branches(runtime.db)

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

    def local_time(moment: float) -> str:
        return datetime.fromtimestamp(moment, runtime.config.zone).isoformat(" ", "minutes")

    def describe_task(task: TaskRecord) -> Json:
        said = {"result" if task["state"] in ENDED else "note": task["note"]}
        fields = {**task, "note": "", **said, "deadline": local_time(task["deadline"])}
        return {key: value for key, value in fields.items() if value and key != "direction"}

    def team_status(caller: Caller) -> Json:
        """Every agent on this host, such as for a morning brief: its state, spend, goals, open tasks,
        finished tasks with their results, and open pull requests."""
        caller.require_listed()
        config = runtime.config
        names, now = config.paths.agent_names(), datetime.fromtimestamp(clock.now(), config.zone)
        cards = {name: board.card(name) for name in names}
        tasks = merged(record for card in cards.values() for record in card.get("tasks", ()))

        def of_all(section: str) -> list[Json]:
            return [{"agent": name, **item} for name, card in cards.items() for item in card.get(section, ())]

        return {
            "halted": board.halted() is not None,
            "agents": [describe(name, now) for name in names],
            "goals": [goal | {"since": local_time(goal["since"])} for goal in of_all("goals")],
            "tasks": list(map(describe_task, tasks)),
            "pull_requests": of_all("pull_requests"),
        }

    def publish_pull_requests() -> None:
        name = runtime.config.name
        pulls = [
            {"url": found.pull_request, "branch": found.name, "chat_id": found.chat_id}
            for found in branches.with_worktree()
            if found.state == "open"
            and found.pull_request
            and found.audience == runtime.audiences.of(found.chat_id) == TEAM
        ]
        if pulls != board.card(name).get("pull_requests", []):
            board.publish(name, "pull_requests", pulls)

    runtime.tools.add(team_status, is_repeatable=True)
    # A poll of the forge can find a pull request without waking anybody.
    keep_fresh(runtime, "pull requests", publish_pull_requests, after=[TurnEnded, AudienceChanged], every=60)
