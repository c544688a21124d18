"""The pages. Each asks every launcher for one view, and fills one template."""

from collections import Counter
from datetime import date, timedelta
from typing import Any, cast

from aiohttp import web

from counsel.core import costs
from counsel.core.askers import OPERATOR, UNKNOWN
from counsel.core.tasks import ENDED, TaskRecord, merged
from counsel.core.types import Json
from counsel.web import charts
from counsel.web.attention import needs
from counsel.web.rendering import render
from counsel.web.site import SITE

_PERIODS = (7, 30, 90)
_DAYS_ON_THE_TEAM_PAGE = 14
_COLUMNS = {
    "Open": ("open",),
    "Waiting": ("waiting", "held"),
    "Needs an answer": ("asking", "blocked", "overdue"),
    "Ended": ENDED,
}
_DAYS_ON_THE_PEOPLE_PAGE = 30
_ROWS = 30  # on one page of a list
_LAST_PAGE = 1000
_LEDGER_DAYS = 400

routes = web.RouteTableDef()


@routes.get("/")
async def team(request: web.Request) -> web.Response:
    agents = await _views(request, "team", days=_DAYS_ON_THE_TEAM_PAGE)
    return _page(request, "team", agents, **_money(request, agents, _DAYS_ON_THE_TEAM_PAGE))


@routes.get("/needs")
async def needs_you(request: web.Request) -> web.Response:
    return _page(request, "needs", await _views(request, "needs"))


@routes.get("/agents/{name}")
async def agent(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    options = {
        "query": request.query.get("q", ""),
        "before": _number(request, "before"),
        "within": request.query.get("conversation", ""),
        "queue_page": _page_number(request, "queue"),
        "conversations_page": _page_number(request, "conversations"),
    }
    agents = await _views(request, "agent", name, **options)
    if (shown := _named(agents, name)) is None:
        return _page(request, "missing", agents, status=404)
    return _page(request, "agent", agents, agent=shown, **options)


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
    number = _page_number(request)
    agents = await _views(request, "tasks", most_ended=_rows_up_to(number))
    rows = _rows(agents, "tasks")
    turns = {row["thread_id"]: row["turn"] | {"agent": row["agent"]} for row in rows if row.get("turn")}
    records = merged(cast(list[TaskRecord], rows))
    found: list[Json] = [{**task, "turn": turns.get(task["thread_id"])} for task in records]
    board = {name: [task for task in found if task["state"] in states] for name, states in _COLUMNS.items()}
    board["Ended"].sort(key=lambda task: task.get("ended_at") or 0, reverse=True)
    ended = _paged(board["Ended"], number)
    return _page(request, "tasks", agents, board=board | {"Ended": ended["rows"]}, ended=ended, found=found)


@routes.get("/goals")
async def goals(request: web.Request) -> web.Response:
    unfolded = request.query.get("goal", "")
    agents = await _views(request, "goals", unfolded=unfolded)
    found = sorted(_rows(agents, "goals"), key=lambda goal: (not goal["can_cancel"], -goal["changed_at"]))
    return _page(request, "goals", agents, goals=_paged(found, _page_number(request)), unfolded=unfolded)


@routes.get("/spend")
async def spend(request: web.Request) -> web.Response:
    today = request.app[SITE].today
    days = days if (days := _number(request, "days")) in _PERIODS else 30
    chosen = _day(request, today)
    day = chosen.isoformat() if chosen else ""
    days = max(days, (today - chosen).days + 1) if chosen else days
    agents = await _views(request, "spend", days=days, day=day)
    money = _money(request, agents, days, day)
    spenders = money["spenders"]
    shares = {
        "agent": Counter({spender["name"]: spender["usd"] for spender in spenders}),
        "cause": _added(spenders, "causes"),
        "person": _added(spenders, "askers"),
        "model": _added(spenders, "models"),
    }
    return _page(
        request,
        "spend",
        agents,
        **money,
        days=days,
        periods=_PERIODS,
        day=chosen,
        today=today,
        first_day=today - timedelta(days=_LEDGER_DAYS - 1),
        one_day=timedelta(days=1),
        turns=sum(spender["turns"] for spender in spenders),
        shares=shares,
        names=_names(agents),
        tokens=_added(spenders, "tokens"),
    )


@routes.get("/people")
async def people(request: web.Request) -> web.Response:
    days = _DAYS_ON_THE_PEOPLE_PAGE
    agents = await _views(request, "people", days=days)
    money, names = _money(request, agents, days), _names(agents)
    # Each agent goes by the roles that it last saw, so where they differ, the most powers are shown.
    known = sorted(_rows(agents, "people"), key=lambda person: person["powers"] == "full")
    found: dict[str, Json] = {one["id"]: one | {"name": names.get(one["id"], one["id"])} for one in known}
    spent = _added(money["spenders"], "askers")
    ranked = sorted(found.values(), key=lambda one: (not one["is_owner"], one["name"].casefold(), one["id"]))
    listed = _paged(ranked, _page_number(request))
    return _page(request, "people", agents, people=listed, spent=spent, days=days, is_whole=money["is_whole"])


@routes.get("/record")
async def record(request: web.Request) -> web.Response:
    person, number = request.query.get("person", ""), _page_number(request)
    agents = await _views(request, "record", person=person, most=_rows_up_to(number))
    listed = _paged(sorted(_rows(agents, "record"), key=lambda item: -item["at"]), number)
    return _page(request, "record", agents, record=listed, person=person, names=_names(agents))


@routes.get("/memory")
async def memory(request: web.Request) -> web.Response:
    launchers, query, number = request.app[SITE].launchers, request.query.get("q", ""), _page_number(request)
    agents = await _views(request, "overview")
    # The team has one memory, so any agent that runs can read it.
    reader = next((agent["name"] for agent in agents if agent["is_up"]), None)
    found = await launchers.view(reader, "memory", query=query, most=_rows_up_to(number)) if reader else {}
    listed = _paged(found.get("found", []), number)
    return _page(request, "memory", agents, reader=found, query=query, listed=listed)


@routes.get("/automation")
async def automation(request: web.Request) -> web.Response:
    agents = await _views(request, "automation")
    return _page(
        request, "automation", agents, schedules=_rows(agents, "schedules"), routes=_rows(agents, "routes")
    )


async def missing(request: web.Request) -> web.Response:
    return _page(request, "missing", await _views(request, "overview"), status=404)


async def _views(request: web.Request, page: str, only: str | None = None, **options: Any) -> list[Json]:
    site = request.app[SITE]
    session = site.session_of(request)
    return await site.launchers.views(page, only, user_id=session.person.id if session else "", **options)


def _page(request: web.Request, page: str, agents: list[Json], **values: Any) -> web.Response:
    """`outcomes` says why a row has gone, by its id or its agent, for a page that still shows it."""
    absent = request.app[SITE].absent
    running, down = ([agent for agent in agents if agent["is_up"] is is_up] for is_up in (True, False))
    found = needs([*running, *(agent | {"stranded": absent.requests(agent["name"])} for agent in down)])
    outcomes = {f"need-{key}": text for agent in running for key, text in agent.get("outcomes", {}).items()}
    outcomes |= {agent["name"]: f"Not shown while {agent['name']} is down." for agent in down}
    return render(
        request, page, agents=agents, running=running, down=down, needs=found, outcomes=outcomes, **values
    )


def _money(request: web.Request, agents: list[Json], days: int, day: str = "") -> Json:
    site = request.app[SITE]
    shown = costs.last_days(site.today, days)
    spenders = site.absent.spenders(agents, shown, day)
    caps = [*site.absent.caps(spenders, site.team, site.today), *_rows(spenders, "budgets")]
    # Every agent reports the team's caps, which are shown once, and first.
    distinct = {("" if cap["scope"] == "team" else cap["agent"], cap["key"]): cap for cap in caps}
    return {
        "spenders": spenders,
        "chart": charts.by_day({spender["name"]: spender["days"] for spender in spenders}, shown),
        "caps": [distinct[key] for key in sorted(distinct, key=lambda key: key[0])],
        "is_whole": site.absent.is_readable,
    }


def _named(agents: list[Json], name: str) -> Json | None:
    return next((agent for agent in agents if agent["name"] == name), None)


def _rows(agents: list[Json], key: str) -> list[Json]:
    return [row | {"agent": agent["name"]} for agent in agents for row in agent.get(key, ())]


def _names(agents: list[Json]) -> dict[str, str]:
    """By id. An agent that has never heard from a person knows only their id."""
    known = {
        person["id"]: person["name"] for person in _rows(agents, "people") if person["name"] != person["id"]
    }
    return {OPERATOR.id: OPERATOR.name, UNKNOWN.id: UNKNOWN.name, **known}


def _added(agents: list[Json], key: str) -> Counter[str]:
    return sum((Counter(agent.get(key, {})) for agent in agents), Counter[str]())


def _rows_up_to(page_number: int) -> int:
    """With one more, which shows whether there is another page."""
    return (page_number + 1) * _ROWS + 1


def _paged(rows: list[Any], number: int) -> Json:
    start = number * _ROWS
    shown = rows[start : start + _ROWS]
    return {"rows": shown, "number": number, "start": start, "has_more": len(rows) > start + _ROWS}


def _page_number(request: web.Request, name: str = "page") -> int:
    return min(_number(request, name), _LAST_PAGE)


def _day(request: web.Request, today: date) -> date | None:
    """None unless it is a day that the ledger may have."""
    try:
        day = date.fromisoformat(request.query.get("day", ""))
    except ValueError:
        return None
    return day if 0 <= (today - day).days < _LEDGER_DAYS else None


def _number(request: web.Request, name: str) -> int:
    """0 if it is missing or no number."""
    text = request.query.get(name, "")
    return int(text) if text.isascii() and text.isdecimal() and len(text) <= 15 else 0
