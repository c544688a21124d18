from __future__ import annotations

from contextlib import closing, suppress
from datetime import datetime
from typing import Any

import click

from counsel.config.paths import Paths
from counsel.control.client import NotRunning
from counsel.core import clock
from counsel.core.durations import parse_duration
from counsel.ctl.agents import agent_argument, ask, chosen
from counsel.ctl.output import say, say_json, say_table

_SHOWN = 200
_ALL = 1 << 40


@click.command()
@agent_argument(required=False)
@click.option("--person", metavar="NAME|ID", help="Only what this person did, and changes to their access.")
@click.option("--since", type=parse_duration, metavar="DURATION", help="Only the latest, such as 7d.")
@click.option(
    "--limit",
    type=click.IntRange(1, _ALL),
    metavar="N",
    help=f"Only the latest N. Default: {_SHOWN} in a table, and all in JSON.",
)
@click.option("--json", "as_json", is_flag=True, help="Print a list of records.")
def command(
    name: str | None, person: str | None, since: float | None, limit: int | None, as_json: bool
) -> None:
    """List who asked for, approved, stopped or changed what.

    It covers one agent or all, oldest first, and also works while an agent is stopped.
    """
    from counsel.ctl.setup.allowing import person_id

    limit, names = limit or (_ALL if as_json else _SHOWN), chosen(name)
    wanted = {"person": person and person_id(person), "since": clock.now() - since if since else 0}
    found = [{"agent": one, **row} for one in names for row in reversed(_of(one, limit=limit + 1, **wanted))]
    records = sorted(found, key=lambda record: record["at"])[-limit:]
    if as_json:
        say_json(records)
    elif not records:
        say("Nothing is on record.")
    else:
        say_table(("time", "agent", "who", "did", "chat", "turn", "detail"), map(_cells, records))
        if len(found) > limit:
            say(f"These are the latest {limit}. See more with --limit or --json.")


def _of(name: str, **wanted: Any) -> list[Any]:
    with suppress(NotRunning):
        return list(ask(name, "audit", **wanted))

    from counsel.ctl import host
    from counsel.store.audit import AuditLog
    from counsel.store.database import Database

    paths = Paths.find()

    def read() -> list[Any]:
        if not (path := paths.agent(name).database).exists():
            return []
        with closing(Database(path)) as db:
            return AuditLog(db).latest(before=None, **wanted)

    return list(host.call_as(paths, name, read, launcher=True)) if paths.agent(name).root.exists() else []


def _cells(record: dict[str, Any]) -> tuple[object, ...]:
    name, id_, did = record["by_name"], record["by_id"], record["action"]
    if record["tool"]:
        did += (
            f" {record['tool']}" + {"ran": "", "failed": " (failed)", "": " (no result)"}[record["outcome"]]
        )
    return (
        f"{datetime.fromtimestamp(record['at']):%Y-%m-%d %H:%M:%S}",
        record["agent"],
        f"{name} ({id_})" if name and id_ not in name else name or id_,
        did,
        record["chat_id"],
        record["turn"] or "",
        record["detail"] or (record["message_id"] and f"message {record['message_id']}"),
    )
