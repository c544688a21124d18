import json
import threading
import time
from contextlib import suppress
from datetime import datetime
from queue import Queue

import click

from counsel.control.client import NotRunning
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.agents import agent_argument, ask, chosen, follow
from counsel.ctl.output import console, plain, warn

_STYLES = {"message": "bold cyan", "reply": "bold green", "tool": "yellow", "error": "red", "notice": "blue"}
_BRIEF_KINDS = ("tool", "result")
_BRIEF_LENGTH = 200
_RETRY_SECONDS = 0.5


@click.command()
@agent_argument(required=False)
@click.option(
    "-n",
    "--lines",
    type=click.IntRange(0),
    default=20,
    help="Begin with this many earlier lines of each agent.",
)
@click.option("--full", is_flag=True, help="Do not cut tool calls and their results to one line.")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object on each line.")
def command(name: str | None, lines: int, full: bool, as_json: bool) -> None:
    """Follow the live transcript: messages, tool calls and replies.

    Without NAME it follows the whole team. It goes on through restarts, until Ctrl-C.
    """
    names = chosen(name)
    stopped = list(filter(None, map(_why_not_running, names)))
    if len(stopped) == len(names):
        raise CounselError("\n".join(stopped))
    for problem in stopped:
        warn(problem)
    arrived: Queue[Json] = Queue(100)
    for agent in names:
        threading.Thread(target=_relay, args=(agent, lines, arrived), daemon=True).start()
    with suppress(KeyboardInterrupt):
        while line := arrived.get():
            if as_json:
                click.echo(json.dumps(line))
            else:
                _show(line, max(map(len, names)), full)


def _why_not_running(name: str) -> str | None:
    try:
        ask(name, "status", timeout=5)
    except NotRunning as error:
        return str(error)
    return None


def _relay(name: str, lines: int | None, arrived: "Queue[Json]") -> None:
    while True:
        with suppress(CounselError):
            for line in follow(name, "watch", lines=lines):
                arrived.put(line)
        lines = None  # all that the next launcher has is new
        time.sleep(_RETRY_SECONDS)


def _show(line: Json, name_width: int, full: bool) -> None:
    from rich.text import Text

    kind, text = line["kind"], plain(line["text"])
    if kind in _BRIEF_KINDS and not full:
        text = " ".join(text.split())
        text = text if len(text) <= _BRIEF_LENGTH else text[:_BRIEF_LENGTH] + "…"
    place = line["chat"] if kind in ("message", "reply", "notice") else ""
    label = plain(" ".join(filter(None, (kind, place, line["name"]))))
    start = f"{datetime.fromtimestamp(line['at']):%H:%M:%S} {line['agent']:{name_width}} "
    # The indent keeps what somebody wrote from passing for a line of the transcript.
    shown = Text.assemble(
        (start, "dim"), (label, _STYLES.get(kind, "dim")), ": ", text.replace("\n", "\n    ")
    )
    console().print(shown, soft_wrap=True)
