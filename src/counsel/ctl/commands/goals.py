from typing import Any

import click

from counsel.control.goals import GoalRecord
from counsel.core.costs import dollars
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table


@click.command()
@agent_argument()
@click.option("--create", metavar="KEY", help="Set a goal with this key, or change it.")
@click.option("--prompt", metavar="TEXT", help="What the agent is to achieve.")
@click.option("--check", metavar="COMMAND", help="A shell command that exits 0 when the goal is met.")
@click.option("--every", metavar="DURATION", help="The time between rounds, and between checks with --keep.")
@click.option("--usd", type=float, help="The budget in dollars. Default: 5.")
@click.option(
    "--keep", is_flag=True, default=None, help="Keep checking, and work again when the check fails."
)
@click.option("--cancel", metavar="KEY", help="Cancel this goal, and stop its work.")
@click.option("--continue", "resume", metavar="KEY", help="Continue a goal that is stuck or spent.")
@click.option("--json", "as_json", is_flag=True, help="Print the goals as a list, with their rounds.")
def command(
    name: str, create: str | None, cancel: str | None, resume: str | None, as_json: bool, **flags: Any
) -> None:
    """List, set, cancel or continue an agent's goals.

    To set one, give --create and --prompt, and usually --check.
    """
    arguments = {flag: value for flag, value in flags.items() if value is not None}
    is_setting = create is not None or bool(arguments)
    if is_setting + (cancel is not None) + (resume is not None) > 1:
        raise CounselError("Give only one of --create, --cancel and --continue.")
    said = ""
    if cancel is not None:
        said = ask(name, "goal_cancel", key=cancel)
    elif resume is not None:
        said = ask(name, "goal_continue", key=resume)
    elif is_setting:
        said = _set(name, create, arguments)
    if as_json:
        say_json(ask(name, "goals"))
    elif said:
        say(said)
    else:
        _list(name, ask(name, "goals"))


def _set(name: str, key: str | None, arguments: dict[str, Any]) -> str:
    if key is None or "prompt" not in arguments:
        raise CounselError("To set a goal, give both --create KEY and --prompt TEXT.")
    result = ask(name, "call", tool="goal_set", arguments={"key": key, **arguments})
    if result["is_error"]:
        raise CounselError(result["text"])
    return str(result["text"])


def _list(name: str, goals: list[GoalRecord]) -> None:
    if not goals:
        say(f"{name} has no goals.")
        return
    rows = (
        (
            goal["key"],
            goal["state"],
            str(goal["rounds"][-1]["number"] if goal["rounds"] else 0),
            f"{dollars(goal['spent_usd'])} of {dollars(goal['budget_usd'])}",
            goal["asker_name"],
            goal["note"] or "-",
        )
        for goal in goals
    )
    say_table(["KEY", "STATE", "ROUNDS", "SPENT", "ASKER", "NOTE"], rows)
