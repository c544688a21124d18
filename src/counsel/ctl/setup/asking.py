"""Questions for a person at a terminal. A script gets the proposal, or an error that names the flag."""

import sys
import time
from collections.abc import Callable, Mapping
from typing import TypeVar

import click

from counsel.core.durations import format_duration
from counsel.core.errors import ConfigError, CounselError
from counsel.ctl.output import console, plain, say

T = TypeVar("T")

_POLL_SECONDS = 1


class Asker:
    def __init__(self, yes: bool = False) -> None:
        self.is_interactive = sys.stdin.isatty() and not yes

    def confirm(self, question: str, default: bool = True) -> bool:
        return click.confirm(plain(question), default) if self.is_interactive else default

    def choose(self, question: str, choices: Mapping[str, str], default: str) -> str:
        """`choices` are names with a remark each. The answer is a name or its number."""
        if not self.is_interactive:
            return default
        names, width = list(choices), max(map(len, choices))
        by_answer = {_loosely(name): name for name in names} | {
            str(n): name for n, name in enumerate(names, 1)
        }
        say()
        for number, name in enumerate(names, 1):
            say(f"  {number:>2}. {name:<{width}}  {choices[name]}".rstrip())

        def pick(answer: str) -> str:
            if _loosely(answer) not in by_answer:
                raise ValueError("give a number or a name from the list")
            return by_answer[_loosely(answer)]

        return self.text(question, pick, plain(default))

    def text(self, question: str, read: Callable[[str], T], default: str | None = None) -> T:
        """Asks until `read` takes the answer."""
        while True:
            try:
                return read(click.prompt(question, default))
            except ValueError as error:
                say(f"Try again: {error}.")

    def hidden(self, question: str, read: Callable[[str], T]) -> T:
        """Asks without echo until `read` takes the answer, which may be empty."""
        while True:
            try:
                return read(click.prompt(f"{question} (hidden)", "", hide_input=True, show_default=False))
            except ConfigError as error:
                say(error)


def wait_for(what: str, look: Callable[[], T | None], seconds: float) -> T:
    deadline = time.monotonic() + seconds
    say(f"Waiting for {what}. Ctrl-C gives up.")
    with console(stderr=True).status("waiting"):
        while not (found := look()):
            if time.monotonic() >= deadline:
                raise CounselError(
                    f"Gave up waiting for {what} after {format_duration(seconds)}. Run the command again."
                )
            time.sleep(_POLL_SECONDS)
    return found


def _loosely(name: str) -> str:
    return plain(name).strip().lower().removeprefix("#")
