import sys

import click

from counsel.control.client import NotRunning
from counsel.core.durations import format_duration
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument(required=False)
@click.option("--json", "as_json", is_flag=True, help="Print a list with one object for each agent.")
def command(name: str | None, as_json: bool) -> None:
    """Show what each agent is doing.

    Exits 0 if all are healthy, and 1 if one is stopped, deaf, stuck or failing.
    """
    agents = [_status(agent) for agent in chosen(name)]
    if as_json:
        say_json(agents)
    else:
        say_table(["AGENT", "STATE", "DOING", "QUEUE", "LAST ERROR"], map(_row, agents))
        for agent in agents:
            for problem in agent["problems"]:
                say(f"{agent['name']}: {problem}")
    sys.exit(0 if all(agent["healthy"] for agent in agents) else 1)


def _status(name: str) -> Json:
    try:
        return dict(ask(name, "status", timeout=5))
    except CounselError as error:
        state = "stopped" if isinstance(error, NotRunning) else "unknown"
        return {"name": name, "state": state, "healthy": False, "problems": [str(error)]}


def _row(agent: Json) -> list[object]:
    oldest = agent.get("oldest_waiting_seconds")
    return [
        agent["name"],
        (agent["state"], "green" if agent["healthy"] else "red"),
        agent.get("doing") or "-",
        f"{agent['queue']}, oldest {format_duration(oldest)}" if oldest is not None else "-",
        (agent.get("last_error") or {}).get("text", "-")[:80],
    ]
