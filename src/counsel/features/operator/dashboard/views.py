"""All that the dashboard may read. Each view has what one page shows of one agent, with secrets masked."""

import base64
from collections import defaultdict
from collections.abc import Awaitable, Callable
from typing import Any

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.operator.dashboard.counters import Counters
from counsel.features.operator.dashboard.methods import call, listed
from counsel.features.operator.dashboard.viewer import Viewer
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import State

_STATUS = (
    *("name", "version", "state", "doing", "healthy", "problems", "last_error", "queue", "unsent"),
    *("oldest_waiting_seconds", "discord", "paused", "halted", "model", "spend", "disk"),
)
_PROPOSAL = ("id", "name", "is_new", "since")
_MOST_QUEUED_SHOWN = 50
_MEMORY_SHOWN = 50


class Views:
    def __init__(self, runtime: Runtime, counters: Counters) -> None:
        self._runtime = runtime
        self._counters = counters
        views: list[Callable[..., Awaitable[Json]]] = [
            *(self.overview, self.team, self.needs, self.agent, self.turn, self.tasks),
            *(self.spend, self.memory, self.automation, self.metrics, self.file),
        ]
        self._views = {view.__name__: view for view in views}

    async def view(self, page: str, options: dict[str, Any], user_id: str = "") -> Any:
        """Every view includes the overview, which the frame of each page shows."""
        if page not in self._views:
            raise CounselError(f"There is no view {page[:40]!r}. After an upgrade, restart the agent.")
        viewer = Viewer(self._runtime, user_id)
        found = {} if page == "overview" else await self._views[page](viewer, **options)
        return self._runtime.redactor.mask_json(await self.overview(viewer) | found)

    async def overview(self, viewer: Viewer) -> Json:
        runtime = self._runtime
        status: Json = dict(runtime.reporter.status())
        network = await listed(runtime, "network")
        asked = [host for host in network["hosts"] if host["answer"] == "asked"] if network else []
        return {key: status.get(key) for key in _STATUS} | {
            "approvals": await viewer.requests(status["approvals"]),
            "persona": runtime.config.agent.persona,
            "model": status.get("model") or runtime.config.agent.model,
            "last_turn": await viewer.turn(await call(runtime, "last_turn")),
            "budgets": await listed(runtime, "budgets"),
            "holds": self._holds(),
            "failed": runtime.inbox.count(State.FAILED),
            "hosts": await viewer.hosts(asked),
            "proposals": [{key: found[key] for key in _PROPOSAL} for found in await self._proposals()],
        }

    async def team(self, _viewer: Viewer, days: int) -> Json:
        return {"days": _sums(await listed(self._runtime, "spend", days=days), "day", "usd")}

    async def needs(self, viewer: Viewer) -> Json:
        requests = await viewer.requests(await listed(self._runtime, "approvals_in_full"))
        return {"requests": requests, "proposals": await self._proposals()}

    async def agent(self, viewer: Viewer, before: int | None, query: str) -> Json:
        entries = [entry for entry in await call(self._runtime, "queue") if entry["state"] != State.CLAIMED]
        entries.sort(key=lambda entry: entry["state"] != State.FAILED)
        unsearched = await viewer.unseen_chats() if query.strip() else []
        history = await call(self._runtime, "turns", before=before, query=query, unsearched=unsearched)
        return {
            "entries": [await viewer.entry(entry) for entry in entries[:_MOST_QUEUED_SHOWN]],
            "history": history | {"turns": [await viewer.turn(turn) for turn in history["turns"]]},
        }

    async def turn(self, viewer: Viewer, turn_id: int, after: int) -> Json:
        return {"turn": await viewer.turn(await call(self._runtime, "turn", turn_id=turn_id, after=after))}

    async def file(self, _viewer: Viewer, file_id: str) -> Json:
        """A file that the agent has attached in a local chat. Those chats are the team's."""
        found = self._runtime.local_messages.file(file_id)
        return {"file": found and {"name": found.name, "data": base64.b64encode(found.data).decode()}}

    async def tasks(self, viewer: Viewer) -> Json:
        return {"tasks": [await viewer.task(task) for task in await listed(self._runtime, "tasks")]}

    async def spend(self, _viewer: Viewer, days: int) -> Json:
        ledger = await listed(self._runtime, "spend", days=days)
        usage = await listed(self._runtime, "usage", days=days)
        return {
            "days": _sums(ledger, "day", "usd"),
            "causes": _sums(ledger, "cause", "usd"),
            "models": _sums(usage, "model", "usd"),
            "tokens": _sums(usage, "kind", "tokens"),
            "turns": sum(row["turns"] for row in ledger),
        }

    async def memory(self, _viewer: Viewer, query: str) -> Json:
        if query.strip():
            search = {"query": query, "limit": _MEMORY_SHOWN}
            return {"hits": await listed(self._runtime, "memory", operation="search", arguments=search)}
        log = {"limit": _MEMORY_SHOWN, "author": None}
        return {"changes": await listed(self._runtime, "memory", operation="log", arguments=log)}

    async def automation(self, viewer: Viewer) -> Json:
        schedules = [await viewer.schedule(found) for found in await listed(self._runtime, "schedules")]
        return {"schedules": schedules, "routes": await listed(self._runtime, "event_routes")}

    async def metrics(self, _viewer: Viewer) -> Json:
        return {"counters": self._counters.read()}

    async def _proposals(self) -> list[Json]:
        skills = await listed(self._runtime, "skills")
        return list(skills["pending"]) if skills else []

    def _holds(self) -> list[Json]:
        """Each check that holds the first wake of some lane, by the name of its plug."""
        runtime = self._runtime
        holds: dict[str, str] = {}
        for conversation in runtime.inbox.conversations_waiting():
            for entry in filter(None, (next(lane, None) for lane in runtime.inbox.lanes(conversation))):
                for plug in runtime.plugs.admission:
                    with plug as check:
                        if hold := check(entry.wake):
                            holds.setdefault(plug.name, hold.reason)
                            break
        return [{"check": check, "reason": reason} for check, reason in holds.items()]


def _sums(rows: list[Json], group: str, amount: str) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for row in rows:
        sums[row[group]] += row[amount]
    return sums
