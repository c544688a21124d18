import sys
from pathlib import Path
from typing import Any

import click

from counsel.config.files import read_source
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, ask
from counsel.ctl.output import say, say_json, say_table, warn

_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
_yes = click.option("--yes", is_flag=True, help="Confirm, as an owner, whatever is destructive in it.")
_why = click.option("--why", default="", metavar="TEXT", help="The reason, for the history and the audit.")
_limit = click.option("--limit", default=50, show_default=True, help="How many, newest first.")


def _ask(name: str, verb: str, /, **arguments: Any) -> Any:
    return ask(name, "registry", timeout=300, verb=verb, arguments=arguments)


def _save(name: str, verb: str, yes: bool, /, **arguments: Any) -> None:
    result = _ask(name, verb, confirmed=yes, **arguments)
    if dangers := result.get("needs_confirmation"):
        warn(
            "\n".join(
                ["This is destructive. Once saved, and without asking again:", *(f"  {d}" for d in dangers)]
            )
        )
        if not (sys.stdin.isatty() and click.confirm("Save it?", err=True)):
            raise CounselError("Nothing was saved. To confirm it as an owner, run this again with --yes.")
        result = _ask(name, verb, confirmed=True, **arguments)
    for ref, version in result["saved"].items():
        times = result["next"].get(ref)
        say(f"Saved {ref}, version {version}." + (f" Next: {', '.join(times)}." if times else ""))
    for ref in result["deleted"]:
        say(f"Deleted {ref}.")
    if result["unchanged"]:
        say(f"{result['unchanged']} unchanged.")
    if "warning" in result:
        warn(result["warning"])


def _table(rows: list[Json], columns: list[str], as_json: bool, otherwise: str) -> None:
    if as_json:
        say_json(rows)
    elif rows:
        say_table(
            [column.upper() for column in columns], ([row.get(c) or "-" for c in columns] for row in rows)
        )
    else:
        say(otherwise)


@click.group()
def command() -> None:
    """Read and change a running agent's buttons, forms, triggers and schedules."""


@command.command("list")
@agent_argument()
@_json
def list_(name: str, as_json: bool) -> None:
    """List the entries."""
    rows = _ask(name, "read", what="list", limit=100_000)["entries"]
    for row in () if as_json else rows:
        notes = [flag for flag in ("disabled", "destructive") if row.get(flag)]
        row["notes"] = "; ".join([*notes, *(f"next {time}" for time in row.get("next", ())[:1])])
    _table(rows, ["ref", "version", "is", "action", "notes"], as_json, f"{name}'s registry is empty.")


@command.command()
@agent_argument()
@click.argument("key")
@_json
def show(name: str, key: str, as_json: bool) -> None:
    """Print one entry. KEY may have its section in front, as in actions/greet."""
    import yaml

    found = _ask(name, "read", what="show", key=key)
    if as_json:
        say_json(found)
    else:
        say(yaml.safe_dump(found, sort_keys=False, allow_unicode=True, width=110).rstrip())


@command.command()
@agent_argument()
@click.argument("part", default="")
def export(name: str, part: str) -> None:
    """Print all entries, or those whose SECTION/KEY holds PART, as YAML that `import` takes."""
    say(_ask(name, "read", what="export", key=part).rstrip())


@command.command("import")
@agent_argument()
@click.argument("file", type=click.Path(path_type=Path))
@_why
@_yes
def import_(name: str, file: Path, why: str, yes: bool) -> None:
    """Add or replace the entries in a YAML file, all or none. FILE may be - for standard input."""
    source = read_source(Path("/dev/stdin") if str(file) == "-" else file)
    _save(name, "import", yes, source=source, name=str(file), why=why)


@command.command()
@agent_argument()
@click.argument("recipe")
@click.option("--channel", metavar="ID", help="Where it goes. Default: the home channel.")
@_yes
def recipe(name: str, recipe: str, channel: str | None, yes: bool) -> None:
    """Install a ready-made flow: application, role_picker, standup, tickets or welcome."""
    _save(name, "recipe", yes, recipe=recipe)
    arguments = {"action": f"{recipe}_setup", "channel_id": channel, "why": f"the recipe {recipe}"}
    result = ask(name, "call", tool="registry_run", arguments=arguments)
    if result["is_error"]:
        raise CounselError(f"{result['text']}\nThe entries are saved. Put that right, and run this again.")
    say(f"Ran {recipe}_setup.")


@command.command()
@agent_argument()
@click.argument("keys", nargs=-1, required=True)
@_why
def delete(name: str, keys: tuple[str, ...], why: str) -> None:
    """Delete entries, all or none. `rollback` brings one back."""
    _save(name, "delete", False, keys=keys, why=why)


@command.command()
@agent_argument()
@click.argument("key")
@_json
def history(name: str, key: str, as_json: bool) -> None:
    """List an entry's versions. With --json, each has its content."""
    rows = _ask(name, "read", what="history", key=key, limit=1000)
    rows = [{**row, "change": "saved" if row["entry"] else "deleted"} for row in rows]
    _table(rows, ["version", "at", "change", "who", "why"], as_json, "")


@command.command()
@agent_argument()
@click.argument("key")
@click.argument("version", type=int, required=False)
@_yes
def rollback(name: str, key: str, version: int | None, yes: bool) -> None:
    """Save an earlier version of an entry as its newest. Default: the one before."""
    _save(name, "rollback", yes, key=key, version=version)


@command.command()
@agent_argument()
@click.argument("about", default="")
@_limit
@_json
def audit(name: str, about: str, limit: int, as_json: bool) -> None:
    """List changes and runs, or those whose who or what holds ABOUT. With --json, runs have their steps."""
    rows = _ask(name, "read", what="audit", key=about, limit=limit)
    _table(rows, ["id", "at", "who", "what", "why", "outcome"], as_json, "Nothing is on record.")


@command.command()
@agent_argument()
@_limit
@_json
def snapshots(name: str, limit: int, as_json: bool) -> None:
    """List the snapshots that were stored before changes to channels and roles."""
    rows = _ask(name, "read", what="snapshots", limit=limit)
    _table(rows, ["id", "at", "before_what"], as_json, "There are no snapshots.")


@command.command()
@agent_argument()
@click.argument("token")
@click.option("--reject", is_flag=True, help="Refuse the plan instead.")
def confirm(name: str, token: str, reject: bool) -> None:
    """Confirm a plan as an owner, so that `apply` accepts its token."""
    say(_ask(name, "answer", token=token, confirmed=not reject))
    say("Rejected." if reject else "Confirmed. `apply` can now carry it out.")
