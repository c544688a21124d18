"""Draws the chat. In a pipe it is plain text, one message a line."""

import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from rich.console import Console
from rich.live import Live
from rich.panel import Panel
from rich.spinner import Spinner
from rich.terminal_theme import MONOKAI
from rich.text import Text

from counsel.core.envelope import shorten
from counsel.core.limits import MESSAGE_UNITS
from counsel.ctl.demo.markup import render
from counsel.ctl.output import plain

_WIDTH = 100
_MARGIN = 10
_COLOURS = {"lead": "bold magenta", "engineer": "bold yellow"}
_BUTTONS = {1: "blue", 3: "green", 4: "red"}  # by Discord's style


class Screen:
    def __init__(self, *, is_recorded: bool = False) -> None:
        self._console = console = Console(record=is_recorded, markup=False, highlight=False, emoji=False)
        console.width = min(console.width, _WIDTH) if console.is_terminal and not is_recorded else _WIDTH
        self._wraps = console.is_terminal or is_recorded
        self._is_after_gap = self._has_shown_buttons = False
        sys.stdout.reconfigure(errors="replace")  # type: ignore[union-attr]

    def banner(self, markup: str) -> None:
        if self._wraps:
            self._print(Panel(render(markup), title="Counsel demo", title_align="left", border_style="blue"))
        else:
            self._print(render(markup))

    def gap(self) -> None:
        if not self._is_after_gap:
            self._print(Text())
        self._is_after_gap = True

    def typed(self, prompt: str, line: str) -> None:
        self.gap()
        self._print(Text.assemble((prompt, "bold cyan"), (plain(shorten(line, MESSAGE_UNITS)), "bold")))

    def place(self, name: str) -> None:
        """What follows was said there."""
        rule = Text(f"{' ' * _MARGIN}── {plain(name)} ", "dim")
        rule.truncate(self._console.width - 2, overflow="ellipsis")
        self._print(rule.append("─" * (self._console.width - rule.cell_len if self._wraps else 2)))

    def message(self, author: str, body: Text) -> None:
        margin = Text(author.ljust(_MARGIN), _COLOURS.get(author, "bold"))
        lines = body.wrap(self._console, self._console.width - _MARGIN) if self._wraps else body.split()
        for line in lines:
            line.rstrip()
            self._print(Text.assemble(margin, line))
            margin = Text(" " * _MARGIN)

    def buttons(self, buttons: Sequence[tuple[str, int]]) -> None:
        """Each is a label and Discord's style."""
        drawn = (
            Text(f"[{number}] {plain(label)}", f"bold {_BUTTONS.get(style, '')}")
            for number, (label, style) in enumerate(buttons, 1)
        )
        how = [] if self._has_shown_buttons else [Text("← type a number", "dim")]
        self._has_shown_buttons = True
        self.message("", Text("   ").join([*drawn, *how]))

    def hint(self, markup: str) -> None:
        self.gap()
        self._print(render(markup), style="dim")

    def note(self, markup: str) -> None:
        """The demo's own answer to a line."""
        self.message("demo", render(markup))

    @contextmanager
    def busy(self, doing: Callable[[], str]) -> Iterator[None]:
        """A spinner, on a terminal only."""
        spinner = Spinner("dots", style="dim")

        def draw() -> Spinner:
            spinner.update(text=Text(doing(), "dim"))
            return spinner

        is_drawn = self._console.is_terminal and not self._console.record
        with Live(get_renderable=draw, console=self._console, transient=True) if is_drawn else nullcontext():
            yield

    def save(self, path: Path) -> None:
        picture = self._console.export_svg(title="make demo", theme=MONOKAI, unique_id="demo")
        # Without the web fonts, showing it fetches nothing.
        path.write_text(re.sub(r"\s*@font-face \{.*?\}", "", picture, flags=re.DOTALL), "utf-8")

    def _print(self, what: Text | Panel, style: str = "") -> None:
        self._console.print(what, style=style, soft_wrap=not self._wraps)
        self._is_after_gap = False
