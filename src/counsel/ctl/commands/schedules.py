import click

from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument()
@click.option("--cancel", metavar="KEY", help="Cancel this schedule, and its run if one still waits.")
@click.option("--json", "as_json", is_flag=True, help="Print the schedules as a list.")
def command(name: str, cancel: str | None, as_json: bool) -> None:
    """List or cancel the wakes that an agent has scheduled."""
    if cancel:
        say(ask(name, "schedule_cancel", key=cancel))
        return
    schedules = ask(name, "schedules")
    if as_json:
        say_json(schedules)
    elif not schedules:
        say(f"{name} has no schedules.")
    else:
        rows = (
            (s["key"], s["when"], next(iter(s["next"]), "-"), s["last_outcome"] or "-", s["prompt"][:50])
            for s in schedules
        )
        say_table(["KEY", "WHEN", "NEXT", "LAST RUN", "PROMPT"], rows)
