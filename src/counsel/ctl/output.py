"""What `counselctl` shows. Much of it was written by a model or a stranger, so escapes are stripped."""

import json
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING

import click

if TYPE_CHECKING:
    from rich.console import Console

_ESCAPES = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]")


def plain(text: object) -> str:
    return _ESCAPES.sub("", str(text))


def say(text: object = "") -> None:
    click.echo(plain(text))


def warn(text: object) -> None:
    click.echo(plain(text), err=True)


def say_json(value: object) -> None:
    click.echo(json.dumps(value, indent=2))


def console(*, stderr: bool = False) -> "Console":
    """It takes no markup. It honours NO_COLOR, and neither colours nor wraps in a pipe."""
    from rich.console import Console

    width = None if (sys.stderr if stderr else sys.stdout).isatty() else 10_000
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, width=width)


def say_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A cell is any value, or a pair of a value and a rich style."""
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        cells = (cell if isinstance(cell, tuple) else (cell, "") for cell in row)
        table.add_row(*(Text(" ".join(plain(value).split()), style) for value, style in cells))
    console().print(table)


@contextmanager
def byte_counter(label: str) -> Iterator[Callable[[int], None]]:
    """Shows long work on a terminal, and nothing in a pipe. Call what it yields with each amount done."""
    if not sys.stderr.isatty():
        yield lambda _: None
        return
    from rich.progress import FileSizeColumn, Progress, SpinnerColumn

    columns = SpinnerColumn(), label, FileSizeColumn()
    with Progress(*columns, console=console(stderr=True), transient=True) as progress:
        task = progress.add_task(label, total=None)
        yield lambda amount: progress.advance(task, amount)
