"""The prompt on a terminal. Until the first key is pressed, new messages can take its place."""

import os
import select
import shutil
import sys
import termios
import tty
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from rich.cells import cell_len

_CLEAR_LINE = "\r\x1b[K"
_LOOK_EVERY = 0.2


class Keyboard:
    def __init__(self, completions: Callable[[], list[str]]) -> None:
        self._prompt = ""
        self._can_draw = os.environ.get("TERM", "dumb") != "dumb"
        with suppress(ImportError):
            import readline

            def complete(_word: str, index: int) -> str | None:
                found = [line for line in completions() if line.startswith(readline.get_line_buffer())]
                return found[index] if index < len(found) else None

            readline.set_completer(complete)
            readline.set_completer_delims("")
            readline.parse_and_bind("tab: complete")

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Keys can be noticed one by one, and are kept for the next `read`."""
        before = termios.tcgetattr(sys.stdin)
        try:
            tty.setcbreak(sys.stdin, termios.TCSANOW)
            yield
        finally:
            with suppress(termios.error):  # the terminal was closed
                termios.tcsetattr(sys.stdin, termios.TCSANOW, before)

    def is_pressed(self, within: float = 0) -> bool:
        return bool(select.select([sys.stdin], [], [], within)[0])

    def wait_at(self, prompt: str, suggestion: str, *, until: Callable[[], bool]) -> bool:
        """Whether a key came first."""
        self._prompt = prompt
        with self.listening():
            shown = suggestion[: shutil.get_terminal_size().columns - len(prompt) - 1]
            self._draw(f"{prompt}\x1b[2m{shown}\x1b[0m\r{prompt}")
            if not self._can_draw:
                return True
            try:
                while not self.is_pressed(_LOOK_EVERY):
                    if until():
                        return False
                return True
            finally:
                self._draw(_CLEAR_LINE)

    def read(self) -> str | None:
        """None at the end of input. The line is wiped, for the screen to draw it in its own style."""
        try:
            line = input(self._prompt)
        except EOFError:
            self._draw(_CLEAR_LINE)
            return None
        rows = (cell_len(self._prompt + line) - 1) // shutil.get_terminal_size().columns + 1
        self._draw(f"\x1b[{rows}A\r\x1b[J")
        return line.encode(errors="replace").decode()

    def _draw(self, text: str) -> None:
        if self._can_draw:
            print(text, end="", flush=True)
