"""All that the dashboard may read. Each view has what one page shows of one agent, with secrets masked."""

import base64
from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from counsel.control.spending import of_day, summed
from counsel.core.costs import Row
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
_QUEUED_PER_PAGE = 30


class Views:
    def __init__(self, runtime: Runtime, counters: Counters) -> None:
        self._runtime = runtime
        self._counters = counters
        views: list[Callable[..., Awaitable[Json]]] = [
            *(self.overview, self.team, self.needs, self.agent, self.turn, self.tasks, self.goals),
            *(self.spend, self.people, self.record, self.memory, self.automation, self.metrics, self.file),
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
        turns = [conversation.turn for conversation in runtime.conversations.values() if conversation.turn]
        return {key: status.get(key) for key in _STATUS} | {
            "running_turns": len(turns),
            "is_waiting": bool(turns) and all(turn.open_questions for turn in turns),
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
        settled = await viewer.requests(await listed(self._runtime, "approvals_settled"))
        outcomes = {request["id"]: request["outcome"] for request in settled}
        return {"requests": requests, "proposals": await self._proposals(), "outcomes": outcomes}

    async def agent(
        self,
        viewer: Viewer,
        before: int | None,
        query: str,
        within: str = "",
        queue_page: int = 0,
        conversations_page: int = 0,
    ) -> Json:
        runtime, start = self._runtime, queue_page * _QUEUED_PER_PAGE
        entries = [entry for entry in await call(runtime, "queue") if entry["state"] != State.CLAIMED]
        entries.sort(key=lambda entry: entry["state"] != State.FAILED)
        unsearched = await viewer.unseen_chats() if query.strip() else []
        history = await call(
            runtime, "turns", before=before, query=query, unsearched=unsearched, within=within
        )
        conversations = await call(runtime, "conversations", page=conversations_page)
        queued = [await viewer.entry(entry) for entry in entries[start : start + _QUEUED_PER_PAGE]]
        latest = [await viewer.turn(turn) for turn in conversations["latest"]]
        return {
            "entries": _page(queued, queue_page, _QUEUED_PER_PAGE, len(entries)),
            "conversations": _page(latest, conversations_page, conversations["size"], conversations["total"]),
            "history": history | {"turns": [await self._with_diff(viewer, t) for t in history["turns"]]},
        }

    async def turn(self, viewer: Viewer, turn_id: int, after: int) -> Json:
        turn = await call(self._runtime, "turn", turn_id=turn_id, after=after)
        return {"turn": turn and await self._with_diff(viewer, turn, with_patch=True)}

    async def _with_diff(self, viewer: Viewer, turn: Json, *, with_patch: bool = False) -> Json | None:
        if turn["outcome"] and await viewer.may_read(turn["chat_id"], turn["audience"]):
            which = {"turn_id": turn["id"], "user_id": viewer.id, "with_patch": with_patch}
            try:
                turn = turn | {"diff": await listed(self._runtime, "turn_diff", **which)}
            except CounselError as error:
                turn = turn | {"diff_problem": str(error)}
        return await viewer.turn(turn)

    async def file(self, _viewer: Viewer, file_id: str) -> Json:
        """A file that the agent has attached in a local chat. Those chats are the team's."""
        found = self._runtime.local_messages.file(file_id)
        return {"file": found and {"name": found.name, "data": base64.b64encode(found.data).decode()}}

    async def tasks(self, viewer: Viewer, most_ended: int = 30) -> Json:
        """The worker's record of a task has its latest turn in the task's thread."""
        found = []
        for task in await listed(self._runtime, "tasks", most_ended=most_ended):
            is_mine = task["direction"] == "from"
            turn = await call(self._runtime, "turn_result", chat_id=task["thread_id"]) if is_mine else None
            found.append({**await viewer.task(task), "turn": await viewer.turn(turn)})
        return {"tasks": found}

    async def goals(self, viewer: Viewer, unfolded: str = "") -> Json:
        """Only the goal with the id `unfolded` has all its rounds. The others have their last."""
        goals = [await viewer.goal(goal) for goal in await listed(self._runtime, "goals")]
        return {"goals": [g if g["id"] == unfolded else g | {"rounds": g["rounds"][-1:]} for g in goals]}

    async def spend(self, _viewer: Viewer, days: int, day: str = "") -> Json:
        usage = of_day(await listed(self._runtime, "usage", days=days), day)
        return summed(await listed(self._runtime, "spend", days=days), day) | {
            "models": _sums(usage, "model", "usd"),
            "tokens": _sums(usage, "kind", "tokens"),
            "people": await listed(self._runtime, "people"),
        }

    async def people(self, _viewer: Viewer, days: int) -> Json:
        ledger = await listed(self._runtime, "spend", days=days)
        return summed(ledger) | {"people": await listed(self._runtime, "people")}

    async def record(self, _viewer: Viewer, person: str, most: int) -> Json:
        """The record has no text of a private chat."""
        return {
            "record": await listed(self._runtime, "audit", person=person or None, limit=most),
            "people": await listed(self._runtime, "people") if person else [],
        }

    async def memory(self, _viewer: Viewer, query: str, most: int) -> Json:
        async def ask(operation: str, **arguments: object) -> Any:
            return await listed(self._runtime, "memory", operation=operation, arguments=arguments)

        found = (
            ask("search", query=query, limit=most) if query.strip() else ask("log", limit=most, author=None)
        )
        return {"found": await found, "pinned": await ask("pinned")}

    async def automation(self, viewer: Viewer) -> Json:
        schedules, last_wakes = [], await listed(self._runtime, "schedule_wakes")
        for found in await listed(self._runtime, "schedules"):
            wake_key = last_wakes.get(found["id"])
            turn = await call(self._runtime, "turn_result", wake_key=wake_key) if wake_key else None
            schedules.append(await viewer.schedule(found) | {"turn": await viewer.turn(turn)})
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


def _page(rows: Sequence[object], number: int, size: int, total: int) -> Json:
    has_more = total > (number + 1) * size
    return {"rows": rows, "number": number, "start": number * size, "total": total, "has_more": has_more}


def _sums(rows: Sequence[Row], group: str, amount: str) -> dict[str, float]:
    sums: dict[str, float] = defaultdict(float)
    for row in rows:
        sums[row[group]] += row[amount]
    return sums
