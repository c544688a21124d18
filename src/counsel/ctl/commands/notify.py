import os
import sys

import click

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl.agents import agent_argument
from counsel.ctl.output import say

_LONGEST_KEY = 200


@click.command()
@agent_argument(required=False)
@click.argument("words", metavar="[TEXT]", nargs=-1)
@click.option("--key", help="Names the event. Another with the same key within 30 days is ignored.")
@click.option("--unit", help="Send this unit's status and last log lines, in place of TEXT.")
def command(name: str | None, words: tuple[str, ...], key: str | None, unit: str | None) -> None:
    """Tell an agent of an event, which it handles and reports in chat.

    The event is on disk when this exits, so it waits through downtime and holds. With no TEXT, or for
    a - among its words, stdin is read. With --unit, NAME defaults to `events.unit_agent`.
    """
    from counsel.core import clock
    from counsel.ctl import failed_unit, host
    from counsel.store.spool import LARGEST_BODY, Spool, Spooled

    paths = Paths.find()
    if key is not None and not (0 < len(key) <= _LONGEST_KEY and key.isprintable()):
        raise CounselError(f"A key has 1 to {_LONGEST_KEY} printable characters.")
    if unit and words:
        raise click.UsageError("--unit does not go with TEXT.")
    if unit:
        name = name or failed_unit.chosen_agent(paths)
        text, run = failed_unit.describe(paths, unit)
        key = key or run
    elif name is None:
        raise click.UsageError("Name the agent: counselctl notify NAME TEXT")
    else:
        given = words or (() if sys.stdin.isatty() else ("-",))
        text = " ".join(_stdin(LARGEST_BODY) if word == "-" else word for word in given)
    body = text.strip().encode(errors="replace")
    if not body:
        raise CounselError("There is no text. Give it after the agent's name, or pipe it in.")
    if len(body) > LARGEST_BODY:
        raise CounselError(
            f"The text is over the limit of {LARGEST_BODY // 1024} KiB. Send its end, with tail."
        )
    spool, key = Spool(paths.spool(name).notes), key or f"note-{os.urandom(6).hex()}"
    if not spool.folder.is_dir():
        host.prepare_spool(paths, name)
    spool.add(Spooled("unit" if unit else "notify", key, unit or "", clock.now(), body))
    say(f"Stored for {name} as {key}.")


def _stdin(limit: int) -> str:
    """No more is read than it takes to be over the limit."""
    data = sys.stdin.buffer.read(limit + 1)
    if len(data) > limit:
        raise CounselError(f"The text is over the limit of {limit // 1024} KiB. Send its end, with tail.")
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return "\n".join(data.decode(encoding, "replace").splitlines())
