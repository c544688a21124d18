import sys
from collections.abc import Iterator
from datetime import datetime

import click

from counsel.config.paths import Paths
from counsel.core.durations import format_duration
from counsel.core.sizes import format_size
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, chosen, status_of
from counsel.ctl.output import say, say_json, say_table

_SHOWN_ANYWAY = ("name", "state", "doing", "healthy", "problems", "queue", "oldest_waiting_seconds")
_HEADINGS = ("AGENT", "STATE", "DOING", "QUEUE", "TODAY", "MONTH", "DISK", "LAST ERROR")


@click.command()
@agent_argument(required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each agent.")
def command(name: str | None, as_json: bool) -> None:
    """Show what each agent is doing, and what it has spent.

    With NAME, it shows all that the agent reports, such as its tasks and MCP servers.
    Exits 0 if all are healthy, and 1 if one is stopped, deaf, stuck or failing.
    """
    from concurrent.futures import ThreadPoolExecutor

    with ThreadPoolExecutor(16) as pool:  # so that launchers that hang cost one timeout in all
        agents = list(pool.map(_status, chosen(name)))
    if as_json:
        say_json(agents)
    else:
        say_table(_HEADINGS, map(_row, agents))
        if name and (more := {key: value for key, value in agents[0].items() if key not in _SHOWN_ANYWAY}):
            say("\n".join(["", *_outline(more)]))
        for agent in agents:
            for problem in agent["problems"]:
                say(f"{agent['name']}: {problem}")
    sys.exit(0 if all(agent["healthy"] for agent in agents) else 1)


def _status(name: str) -> Json:
    if (status := status_of(name))["state"] != "stopped":
        return status
    from counsel.ctl.doctor.stopped import what_is_known

    return status | what_is_known(Paths.find(), name)


def _row(agent: Json) -> list[object]:
    oldest, spend, error = agent.get("oldest_waiting_seconds"), agent.get("spend"), agent.get("last_error")
    return [
        agent["name"],
        (agent["state"], "green" if agent["healthy"] else "red"),
        agent.get("doing") or "-",
        f"{agent['queue']}, oldest {format_duration(oldest)}" if oldest is not None else "-",
        *(f"${spend[key]:.2f}" if spend else "-" for key in ("today_usd", "month_usd")),
        _disk(agent.get("disk") or {}),
        f"{_value('at', error['at'])} {error['text'][:80]}" if error else "-",
    ]


def _disk(use: Json) -> str:
    if use.get("used_bytes") is None:
        return "-"
    return " of ".join(format_size(use[key]) for key in ("used_bytes", "limit_bytes") if use[key] is not None)


def _outline(fields: Json) -> Iterator[str]:
    """Features add fields of their own, so this goes by shape alone."""
    for key, value in fields.items():
        label = key.replace("_", " ")
        if value in (None, [], {}):
            yield f"{label}: none"
        elif isinstance(value, list):
            yield f"{label}:"
            yield from (f"  {_value(key, item)}" for item in value)
        elif isinstance(value, dict) and all(isinstance(item, dict) for item in value.values()):
            yield f"{label}:"
            yield from (f"  {name}: {_value(name, item)}" for name, item in value.items())
        else:
            yield f"{label}: {_value(key, value)}"


def _value(key: str, value: object) -> str:
    match value:
        case dict():
            shown = ((name, item) for name, item in value.items() if item not in (None, ""))
            return (
                ", ".join(
                    f"{name.removesuffix('_bytes').replace('_', ' ')} {_value(name, item)}"
                    for name, item in shown
                )
                or "-"
            )
        case bool():
            return "yes" if value else "no"
        case float() | int() if key.rpartition("_")[2] == "at":
            return f"{datetime.fromtimestamp(value):%Y-%m-%d %H:%M}"
        case int() if key.endswith("_bytes"):
            return format_size(value)
        case float():
            return f"{value:.2f}"
    return " ".join(str(value).split())
