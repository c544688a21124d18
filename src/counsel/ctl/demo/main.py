"""The demo from its first line to its last."""

import signal
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from pathlib import Path

import landlockpy

from counsel.core.errors import CounselError
from counsel.ctl.demo import wording
from counsel.ctl.demo.chat import Chat
from counsel.ctl.demo.keyboard import Keyboard
from counsel.ctl.demo.screen import Screen
from counsel.ctl.demo.stage import LIVE_BUDGET_USD, key_from_environment, running_team
from counsel.testing.dashboard import Dashboard


def run(*, live: bool, tour: bool, svg: Path | None, sandbox: bool, platform: str) -> None:
    key = key_from_environment() if live else None
    if sandbox and live and not landlockpy.supported():
        raise CounselError(
            "This kernel has no Landlock, so the model's shell cannot be confined. "
            "Leave out --live, or accept the risk with --no-sandbox."
        )
    sandbox = sandbox and landlockpy.supported()
    for ending in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(ending, lambda number, _: sys.exit(128 + number))

    screen = Screen(is_recorded=svg is not None)
    model = wording.LIVE.format(budget=LIVE_BUDGET_USD) if live else wording.SCRIPTED
    intro = wording.INTRO.format(platform=platform.capitalize())
    screen.banner("\n".join([intro, model, *([] if sandbox else [wording.NO_SANDBOX])]))
    with (
        suppress(KeyboardInterrupt),
        running_team(screen, key, sandbox=sandbox, platform=platform) as team,
        nullcontext() if tour else Dashboard(team) as dashboard,
    ):
        if dashboard:
            screen.hint(wording.DASHBOARD.format(link=dashboard.link(team.chat.owner, "owner")))
        chat = Chat(team, screen)
        if tour:
            _play(chat, screen, iter(wording.TOUR))
        elif sys.stdin.isatty() and sys.stdout.isatty():
            _converse(chat, screen)
        else:
            _play(chat, screen, (line.decode("utf-8-sig", "replace") for line in sys.stdin.buffer))
    if svg:
        screen.save(svg)
    screen.hint(wording.GOODBYE)


def _play(chat: Chat, screen: Screen, lines: Iterator[str]) -> None:
    """Each line waits for all that the one before it set off."""
    for line in filter(None, map(str.strip, lines)):
        screen.typed(chat.prompt, line)
        if not chat.take(line):
            return
        chat.follow()


def _converse(chat: Chat, screen: Screen) -> None:
    keyboard = Keyboard(chat.completions)
    tour = [line for line in (*wording.TOUR, "/help") if line != wording.TOUR_CLICK]  # Enter approves nothing
    screen.hint(wording.FIRST_HINT)
    while True:
        suggestion = tour[0] if tour and not chat.awaits_click else ""
        screen.gap()
        while not keyboard.wait_at(chat.prompt, suggestion, until=chat.has_news):
            chat.show_news()
            screen.gap()
        if (line := keyboard.read()) is None:
            return
        if not (line := line.strip() or suggestion):
            continue
        screen.typed(chat.prompt, line)
        tour = [step for step in tour if step != line]
        if not chat.take(line):
            return
        with keyboard.listening():
            chat.follow(until=keyboard.is_pressed)
