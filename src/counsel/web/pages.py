"""The pages. Each asks every launcher for one view, and fills one template."""

from collections import Counter
from datetime import datetime
from typing import Any

from aiohttp import web

from counsel.core import clock, costs
from counsel.core.tasks import ENDED, merged
from counsel.core.types import Json
from counsel.web import charts
from counsel.web.attention import needs
from counsel.web.rendering import render
from counsel.web.site import SITE, Site

_PERIODS = (7, 30, 90)
_DAYS_ON_THE_TEAM_PAGE = 14
_COLUMNS = {
    "Open": ("open",),
    "Waiting": ("waiting", "held"),
    "Needs an answer": ("asking", "blocked", "overdue"),
    "Ended": ENDED,
}
_MOST_ENDED_SHOWN = 30

routes = web.RouteTableDef()


@routes.get("/")
async def team(request: web.Request) -> web.Response:
    site = request.app[SITE]
    agents = await _views(request, "team", days=_DAYS_ON_THE_TEAM_PAGE)
    chart = _chart(site, agents, _DAYS_ON_THE_TEAM_PAGE)
    return _page(request, "team", agents, chart=chart, caps=_caps(agents))


@routes.get("/needs")
async def needs_you(request: web.Request) -> web.Response:
    return _page(request, "needs", await _views(request, "needs"))


@routes.get("/agents/{name}")
async def agent(request: web.Request) -> web.Response:
    name, query, before = request.match_info["name"], request.query.get("q", ""), _number(request, "before")
    agents = await _views(request, "agent", name, before=before, query=query)
    if (shown := _named(agents, name)) is None:
        return _page(request, "missing", agents, status=404)
    return _page(request, "agent", agents, agent=shown, query=query, before=before)


@routes.get("/agents/{name}/turns/{turn:[0-9]{1,15}}")
async def turn(request: web.Request) -> web.Response:
    name, turn_id = request.match_info["name"], int(request.match_info["turn"])
    after = _number(request, "after")
    agents = await _views(request, "turn", name, turn_id=turn_id, after=after)
    if (shown := _named(agents, name)) is None or (shown["is_up"] and not shown.get("turn")):
        return _page(request, "missing", agents, status=404)
    return _page(request, "turn", agents, agent=shown, turn_id=turn_id)


@routes.get("/tasks")
async def tasks(request: web.Request) -> web.Response:
    agents = await _views(request, "tasks")
    found = merged(task | {"agent": agent["name"]} for agent in agents for task in agent.get("tasks", ()))
    board = {name: [task for task in found if task["state"] in states] for name, states in _COLUMNS.items()}
    del board["Ended"][_MOST_ENDED_SHOWN:]
    return _page(request, "tasks", agents, board=board if found else {})


@routes.get("/spend")
async def spend(request: web.Request) -> web.Response:
    site = request.app[SITE]
    days = days if (days := _number(request, "days")) in _PERIODS else 30
    agents = await _views(request, "spend", days=days)
    by_agent = Counter({agent["name"]: sum(agent.get("days", {}).values()) for agent in agents})
    return _page(
        request,
        "spend",
        agents,
        days=days,
        periods=_PERIODS,
        chart=_chart(site, agents, days),
        turns=sum(agent.get("turns", 0) for agent in agents),
        shares={"agent": by_agent, "cause": _added(agents, "causes"), "model": _added(agents, "models")},
        tokens=_added(agents, "tokens"),
        caps=_caps(agents),
    )


@routes.get("/memory")
async def memory(request: web.Request) -> web.Response:
    launchers, query = request.app[SITE].launchers, request.query.get("q", "")
    agents = await _views(request, "overview")
    # The team has one memory, so any agent that runs can read it.
    reader = next((agent["name"] for agent in agents if agent["is_up"]), None)
    found = await launchers.view(reader, "memory", query=query) if reader else {}
    return _page(request, "memory", agents, reader=found, query=query)


@routes.get("/automation")
async def automation(request: web.Request) -> web.Response:
    agents = await _views(request, "automation")
    return _page(
        request, "automation", agents, schedules=_rows(agents, "schedules"), routes=_rows(agents, "routes")
    )


async def _views(request: web.Request, page: str, only: str | None = None, **options: Any) -> list[Json]:
    site = request.app[SITE]
    session = site.session_of(request)
    return await site.launchers.views(page, only, user_id=session.person.id if session else "", **options)


def _page(request: web.Request, page: str, agents: list[Json], **values: Any) -> web.Response:
    running = [agent for agent in agents if agent["is_up"]]
    return render(request, page, agents=agents, running=running, needs=needs(agents), **values)


def _named(agents: list[Json], name: str) -> Json | None:
    return next((agent for agent in agents if agent["name"] == name), None)


def _rows(agents: list[Json], key: str) -> list[Json]:
    return [row | {"agent": agent["name"]} for agent in agents for row in agent.get(key, ())]


def _caps(agents: list[Json]) -> list[Json]:
    """Every agent reports the team's, which are shown once, and first."""
    caps = {(cap["scope"] == "agent" and cap["agent"], cap["key"]): cap for cap in _rows(agents, "budgets")}
    return sorted(caps.values(), key=lambda cap: cap["scope"] != "team")


def _added(agents: list[Json], key: str) -> Counter[str]:
    return sum((Counter(agent.get(key, {})) for agent in agents), Counter[str]())


def _chart(site: Site, agents: list[Json], days: int) -> charts.Chart:
    today = datetime.fromtimestamp(clock.now(), site.zone).date()
    spent = {agent["name"]: agent.get("days", {}) for agent in agents}
    return charts.by_day(spent, costs.last_days(today, days))


def _number(request: web.Request, name: str) -> int:
    """0 if it is missing or no number."""
    text = request.query.get(name, "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 15 else 0
