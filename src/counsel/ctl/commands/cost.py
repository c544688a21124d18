import os
from contextlib import suppress

import click

from counsel.config.paths import Paths
from counsel.control.client import NotRunning
from counsel.core import costs
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.output import say, say_json, say_table

_CHART_WIDTH = 24


@click.command()
@agent_argument(required=False)
@click.option(
    "--days", type=click.IntRange(1, 400), default=14, show_default=True, help="How far back to go."
)
@click.option("--by", type=click.Choice(["day", "agent", "cause", "person"]), help="Show only this table.")
@click.option("--json", "as_json", is_flag=True, help="Print the totals and the rows behind them.")
def command(name: str | None, days: int, by: str | None, as_json: bool) -> None:
    """Show spend by day, agent, cause and person.

    The figures are estimates, in US dollars. Days are those of the team's time zone. Each running agent
    also gives its cache's hit rate, the size of its context, and the change that would save the most.
    """

    from counsel.config.load import team_date
    from counsel.runtime.board import Board

    # What a removed agent spent still counts towards the team's budget.
    names = chosen(name) if name else sorted({*chosen(None), *Board(Paths.find()).cards()})
    today = team_date(Paths.find())
    shown = costs.last_days(today, days)
    ledger = [{"agent": agent, **row} for agent in names for row in _ledger_of(agent)]
    rows = [row for row in ledger if shown[0] <= row["day"] <= shown[-1]]
    tables = {
        "day": {day: costs.total(rows, day) for day in shown},
        "agent": costs.totals_by(rows, "agent"),
        "cause": costs.totals_by(rows, "cause"),
        "person": costs.totals_by(rows, "asker"),
    }
    totals = {
        "today_usd": costs.total(ledger, shown[-1]),
        "month_usd": costs.total(ledger, f"{today:%Y-%m}"),
        "total_usd": costs.total(rows),
    }
    savings = {agent: found for agent in names if (found := _savings_of(agent))}
    if as_json:
        by_field = {f"by_{field}": table for field, table in tables.items()}
        say_json({**totals, **by_field, "rows": rows, "savings": savings})
        return
    people = _names_known_to(names)
    tables["person"] = {people.get(id_, id_): usd for id_, usd in tables["person"].items()}
    for field, table in tables.items() if rows else ():
        if by not in (None, field):
            continue
        chart = costs.bars(table, _CHART_WIDTH)
        say_table(
            [field.upper(), "SPENT", ""], ((k, costs.dollars(usd), chart[k]) for k, usd in table.items())
        )
        say()
    day, month, in_all = map(costs.dollars, totals.values())
    say(f"Today {day}, this month {month}, since {shown[0]} {in_all}.")
    for agent, found in () if by else savings.items():
        if found["lines"]:
            say("\n  ".join([f"\n{agent}", *found["lines"]]))


def _names_known_to(agents: list[str]) -> dict[str, str]:
    names: dict[str, str] = {}
    for agent in agents:
        with suppress(CounselError):  # it is down
            known = (person for person in ask(agent, "people", timeout=10) if person["name"] != person["id"])
            names |= {person["id"]: f"{person['name']} ({person['id']})" for person in known}
    return names


def _savings_of(name: str) -> Json | None:
    try:
        return dict(ask(name, "savings", timeout=10))
    except CounselError:  # it is down, or still runs an earlier version
        return None


def _ledger_of(name: str) -> list[Json]:
    from counsel.runtime.board import Board

    try:
        return list(ask(name, "spend", timeout=10))
    except NotRunning:
        paths = Paths.find()
    if os.path.isdir(paths.team) and not os.access(paths.team, os.R_OK):
        raise CounselError(f"{name} is not running, so only root can see its spend: sudo counselctl cost")
    return Board(paths).ledger(name)
