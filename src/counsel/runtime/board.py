"""What the launchers of one host share, in state/team/. They cannot use each other's control sockets.

NAME.json  is written only by NAME's launcher, whole, and outlives it.
NAME.days  has NAME's spend on earlier days. It is apart because the cards are read for every turn.
NAME.handoffs  says whose work each of NAME's latest hand-offs is.
NAME.bell  is a pipe that NAME's launcher listens on. A byte tells it to look at the board again.
HALT.json  exists for as long as the team is halted.

Root uses this folder too, and launchers can write it, so no link in it is followed.
"""

import asyncio
import json
import logging
import os
import stat
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from counsel.config.paths import Paths
from counsel.control.records import SpendRow
from counsel.core import clock
from counsel.core.askers import UNKNOWN
from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Json

_HALT = "HALT.json"
_CAREFULLY = os.O_NOFOLLOW | os.O_NONBLOCK


class BoardChanged:
    """The signal that something on the board has changed, such as a halt or an open request."""


class Board:
    def __init__(self, paths: Paths) -> None:
        self._folder = paths.team

    def card(self, name: str) -> Json:
        """What an agent last published, by section."""
        return _read(self._folder / f"{name}.json")

    def cards(self) -> dict[str, Json]:
        """Return every agent's card by name.

        A removed agent's card is included, since its spend still counts.
        """
        return {path.stem: _read(path) for path in sorted(self._folder.glob("[a-z]*.json"))}

    def publish(self, name: str, section: str, value: object) -> None:
        card = self.card(name)
        if card.get(section) != value:
            self._copy(f"{name}.json", {**card, section: value})

    def publish_days(self, name: str, rows: list[SpendRow]) -> None:
        self._copy(f"{name}.days", {"spend": rows})

    def publish_handoffs(self, name: str, handoffs: Json) -> None:
        self._copy(f"{name}.handoffs", handoffs)

    def handoffs(self, name: str) -> Json:
        return _read(self._folder / f"{name}.handoffs")

    def ledger(self, name: str) -> list[Json]:
        """All rows of an agent's spend, without the card's sum for the month."""
        rows = [*_read(self._folder / f"{name}.days").get("spend", ()), *self.card(name).get("spend", ())]
        whole = ({"asker": UNKNOWN.id, **row} for row in rows if "cause" in row)
        return list({(row["day"], row["cause"], row["asker"]): row for row in whole}.values())

    def halted(self) -> Json | None:
        """Who halted the team and when. A file that cannot be read halts it all the same."""
        path = self._folder / _HALT
        return {"by": "an operator", "at": 0} | _read(path) if os.path.lexists(path) else None

    def halt(self, by: str) -> None:
        try:
            if not self.halted():
                self._folder.mkdir(mode=0o750, parents=True, exist_ok=True)
                _write(self._folder / _HALT, {"by": by, "at": clock.now()})
                sync_folder(self._folder)  # even an empty file halts the team
        except OSError as error:
            raise CounselError(
                f"Cannot write to {self._folder}: {error.strerror}. "
                "Stop the team with: sudo systemctl stop counsel.target"
            ) from None
        self.ring()

    def resume(self) -> bool:
        """False if the team was not halted."""
        try:
            (self._folder / _HALT).unlink()
            sync_folder(self._folder)
        except FileNotFoundError:
            return False
        except OSError as error:
            raise CounselError(
                f"Cannot write to {self._folder}: {error.strerror}. Run: sudo counselctl resume"
            ) from None
        self.ring()
        return True

    def ring(self) -> None:
        for bell in self._folder.glob("*.bell"):
            _ring(bell, b"!")

    def is_running(self, name: str) -> bool:
        return _ring(self._folder / f"{name}.bell", b"")

    async def listen(self, name: str, on_ring: Callable[[], None]) -> None:
        """Call `on_ring` at the start, and whenever this agent's bell is rung, until cancelled."""
        path, loop, has_rung = self._folder / f"{name}.bell", asyncio.get_running_loop(), asyncio.Event()
        # A launcher that was killed leaves its bell, and the draft of any file that it was writing.
        for leftover in (path, *self._folder.glob(f".{name}.*")):
            leftover.unlink(missing_ok=True)
        os.mkfifo(path, 0o600)
        # Open for writing too, or the pipe would read as ended between rings.
        bell = os.open(path, os.O_RDWR | _CAREFULLY)
        try:
            os.fchmod(bell, 0o660)
            loop.add_reader(bell, has_rung.set)
            while True:
                on_ring()
                await has_rung.wait()
                has_rung.clear()
                with suppress(BlockingIOError):
                    os.read(bell, 65536)
        finally:
            loop.remove_reader(bell)
            os.close(bell)
            path.unlink(missing_ok=True)

    def _copy(self, file_name: str, value: Json) -> None:
        """Write a file of the board. A failure is only logged, because the database has the same facts."""
        try:
            _write(self._folder / file_name, value)
        except OSError as error:
            log("fault", f"Cannot write to {self._folder}: {error.strerror}", logging.WARNING)


def _read(path: Path) -> Json:
    try:
        with open(path, "rb", opener=lambda name, flags: os.open(name, flags | _CAREFULLY)) as file:
            found = json.loads(file.read() or b"")
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def _write(path: Path, value: Json) -> None:
    descriptor, draft = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
    try:
        with open(descriptor, "w", encoding="utf-8") as file:
            os.fchmod(descriptor, 0o640)
            file.write(json.dumps(value))
        os.replace(draft, path)
    except OSError:
        os.unlink(draft)
        raise


def _ring(path: Path, sound: bytes) -> bool:
    """Write to a bell, and return whether a launcher listens to it.

    A pipe without a reader refuses to open.
    """
    try:
        bell = os.open(path, os.O_WRONLY | _CAREFULLY)
    except OSError:
        return False
    try:
        if is_pipe := stat.S_ISFIFO(os.fstat(bell).st_mode):
            with suppress(BlockingIOError, BrokenPipeError):
                os.write(bell, sound)
        return is_pipe
    finally:
        os.close(bell)
