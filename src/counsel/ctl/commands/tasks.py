from datetime import datetime
from typing import Any

import click

from counsel.control.client import NotRunning
from counsel.core.errors import CounselError
from counsel.core.tasks import ENDED, TaskRecord, merged, thread_in
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument(required=False)
@click.option("--all", "with_ended", is_flag=True, help="Also list the latest tasks that have ended.")
@click.option("--cancel", metavar="THREAD", help="Cancel the task with this thread id or link.")
@click.option("--extend", nargs=2, metavar="THREAD DEADLINE", help="Give a task a later deadline, like 2h.")
@click.option("--json", "as_json", is_flag=True, help="Print the tasks as a list.")
def command(
    name: str | None, with_ended: bool, cancel: str | None, extend: tuple[str, str] | None, as_json: bool
) -> None:
    """List, extend or cancel the tasks that agents have given each other.

    With NAME, it lists only those that this agent gave or was given.
    """
    from counsel.ctl.team import live_or_published

    if cancel is not None and extend:
        raise click.UsageError("Give either --cancel or --extend.")
    tasks = merged(record for agent in chosen(None) for record in live_or_published(agent, "tasks", []))
    if cancel is not None:
        say(_change(tasks, cancel, "task_cancel"))
        return
    if extend:
        say(_change(tasks, extend[0], "task_extend", deadline=extend[1]))
        return
    tasks = [task for task in tasks if name in (None, task["asker"], task["worker"])]
    tasks = [task for task in tasks if with_ended or task["state"] not in ENDED]
    if as_json:
        say_json(tasks)
    elif tasks:
        say_table(["THREAD", "FROM", "TO", "STATE", "DUE", "TASK", "WORK"], map(_row, tasks))
    else:
        say("There are no tasks." if with_ended else "No task is open.")


def _change(tasks: list[TaskRecord], thread: str, method: str, **params: Any) -> object:
    """The asker decides. While it is down, any other agent leaves the wish in the thread for it."""
    task = next((task for task in tasks if task["thread_id"] == thread_in(thread)), None)
    if task is None:
        raise CounselError("No task has that thread. See: counselctl tasks")
    for name in sorted(chosen(None), key=lambda name: name != task["asker"]):
        try:
            return ask(name, method, thread_id=task["thread_id"], **params)
        except NotRunning:
            continue
    raise CounselError("No agent is running. Start one, and try again.")


def _row(task: TaskRecord) -> list[str]:
    return [
        task["thread_id"],
        task["asker"],
        task["worker"],
        ": ".join(filter(None, (task["state"], task["note"][:40]))),
        f"{datetime.fromtimestamp(task['deadline']):%Y-%m-%d %H:%M}",
        task["task"][:50],
        task["pull_request"] or task["branch"] or "-",
    ]
