"""Events that wait on disk for their agent, which may be down. One file is one event.

A file holds a line of JSON and then the body. It gets its name only when all of it is on disk.
"""

import json
import os
import stat
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from counsel.core.disk import sync_folder
from counsel.core.errors import CounselError
from counsel.core.limits import MIB

LARGEST_BODY = 1 * MIB
MOST_PER_ROUTE = 2000
BYTES_PER_ROUTE = 100 * MIB
_BATCH_FILES = 50
_BATCH_BYTES = MIB // 2
_LONGEST_HEAD = 8192
_LAST_UNREADABLE = ".unreadable"


class SpoolFull(CounselError):
    pass


@dataclass(frozen=True)
class Spooled:
    route: str  # a webhook's name, or `notify` or `unit` among the notes
    delivery: str  # the same one again is the same event
    name: str  # the sender's name for this sort of event, or the unit's
    received_at: float
    body: bytes = field(repr=False)
    repeats_for: float = 0.0  # after so many seconds the same delivery is a new event; 0 is never


class Spool:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def add(self, event: Spooled, share: float = 1.0) -> None:
        """Return once the event would survive a power cut. It may use only `share` of its route's room."""
        self._require_room(event.route, share)
        head = {key: value for key, value in asdict(event).items() if key != "body"}
        name = f"{time.time_ns():020}-{os.urandom(4).hex()}.{event.route}"
        draft = self.folder / f".{name}"
        try:
            with draft.open("xb") as file:
                os.fchmod(file.fileno(), 0o644)  # the launcher is another user; the folder keeps others out
                file.write(json.dumps(head).encode() + b"\n" + event.body)
                file.flush()
                os.fsync(file.fileno())
            draft.rename(self.folder / name)
        finally:
            draft.unlink(missing_ok=True)
        sync_folder(self.folder)

    def waiting(self) -> list[Path]:
        """Oldest first."""
        return sorted(self.folder.glob("[!.]*"))

    def batches(self) -> Iterator[list[Path]]:
        """What waits, in portions small enough to parse without holding up the launcher."""
        batch: list[Path] = []
        size = 0
        for path in self.waiting():
            with suppress(FileNotFoundError):  # an operator has just removed it
                size += path.lstat().st_size
                batch.append(path)
            if len(batch) == _BATCH_FILES or size >= _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        if batch:
            yield batch

    def read(self, path: Path) -> Spooled:
        """Another user wrote the file, so nothing about it is assumed."""
        try:
            return self._parse(path)
        except (OSError, ValueError, RecursionError) as error:
            raise CounselError(f"It cannot be read ({error}), and is kept as {_LAST_UNREADABLE}.") from None

    def _parse(self, path: Path) -> Spooled:
        with open(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file:
            if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
                raise ValueError("it is not a file")
            head, body = json.loads(file.readline(_LONGEST_HEAD)), file.read(LARGEST_BODY + 1)
        match head:
            case {
                "route": str(route),
                "delivery": str(delivery),
                "name": str(name),
                "received_at": float(received_at) | int(received_at),
                "repeats_for": float(repeats_for) | int(repeats_for),
            } if len(body) <= LARGEST_BODY:
                return Spooled(route, delivery, name, received_at, body, repeats_for)
        raise ValueError("it is not an event")

    def set_aside(self, path: Path) -> Path:
        """The last such file is kept for whoever wants to look."""
        return path.replace(self.folder / _LAST_UNREADABLE)

    def _require_room(self, route: str, share: float) -> None:
        sizes = []
        with os.scandir(self.folder) as entries:
            for entry in entries:
                with suppress(FileNotFoundError):  # the launcher has just taken it
                    if entry.name.endswith(f".{route}"):
                        sizes.append(entry.stat(follow_symlinks=False).st_size)
        if len(sizes) >= MOST_PER_ROUTE * share or sum(sizes) >= BYTES_PER_ROUTE * share:
            raise SpoolFull(
                f"{len(sizes)} such events are waiting already. See `counselctl status`, and send it again."
            )
