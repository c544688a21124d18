import base64
import re
import signal
import sys
import tempfile
from pathlib import Path
from typing import NoReturn

import click

from counsel.core.durations import format_duration, parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.ctl.agents import agent_argument, follow
from counsel.ctl.output import say, warn

_LONE_DASH = re.compile(r"(?<!\S)-(?= *$)", re.MULTILINE)


class TimedOut(CounselError):
    exit_code = 124  # as timeout(1)


@click.command()
@agent_argument()
@click.argument("words", metavar="TEXT", nargs=-1, required=True)
@click.option(
    "--timeout",
    metavar="DURATION",
    type=parse_duration,
    help="Give up after this long, such as 90s or 5m, and exit 124. Default: wait for the turn's end.",
)
def command(name: str, words: tuple[str, ...], timeout: float | None) -> None:
    """Ask an agent something, and print its answer.

    A - as an argument, or as the last word of TEXT or of one of its lines, stands for stdin.
    The agent has its usual history, and the exchange does not appear in
    chat. Exits 1, with the reason on stderr, if the agent is held, fails or gives no answer.
    """
    text = " ".join(_stdin() if word == "-" else word for word in words)
    if "-" not in words and (dash := _LONE_DASH.search(text)) and not sys.stdin.isatty():
        text = text[: dash.start()] + (_stdin() or "-") + text[dash.end() :]

    def give_up(*_: object) -> NoReturn:
        raise TimedOut(
            f"{name} has not finished after {format_duration(timeout or 0)}. "
            f"A turn that has begun goes on; see: counselctl watch {name}"
        )

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, min(timeout or 0, 2**30))
    for item in follow(name, "ask", text=text):
        if "answer" in item:
            say(item["answer"])
        elif "file" in item:
            saved = Path(tempfile.mkdtemp(prefix="counsel-ask-"), Path(item["file"]).name)
            saved.write_bytes(base64.b64decode(item["data"]))
            warn(f"The attached file is saved as {saved}")
        else:
            warn(item["notice"])
    signal.setitimer(signal.ITIMER_REAL, 0)


def _stdin() -> str:
    """No more is read than it takes to be over the limit."""
    data = sys.stdin.buffer.read(MIB)
    encoding = "utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
    return "\n".join(data.decode(encoding, "replace").splitlines())
