"""Talks to a launcher. It blocks, and imports little, so that `counselctl` starts fast."""

from __future__ import annotations

import json
import socket
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

from counsel.control.protocol import LONGEST_REQUEST, encode_request, short_address
from counsel.core.errors import CounselError
from counsel.core.starting import Mode, start_command

if TYPE_CHECKING:  # its dataclasses would slow the start of `counselctl call`
    from counsel.core.types import Json


class NotRunning(CounselError):
    pass


def request(path: Path, method: str, params: Json | None = None, *, timeout: float | None = 60) -> Any:
    for frame in _frames(path, method, params, timeout):
        if "result" in frame:
            return frame["result"]
    raise NotRunning(f"{path.parent.name} stopped before it answered. Try again.")


def stream(
    path: Path, method: str, params: Json | None = None, *, timeout: float | None = None
) -> Iterator[Any]:
    for frame in _frames(path, method, params, timeout):
        if "result" in frame:
            return
        yield frame["item"]
    raise NotRunning(f"{path.parent.name} stopped.")


def _frames(path: Path, method: str, params: Json | None, timeout: float | None) -> Iterator[Json]:
    name = path.parent.name
    try:
        if len(line := encode_request(path, method, params or {})) > LONGEST_REQUEST:
            raise CounselError(
                f"The request is larger than {LONGEST_REQUEST >> 20} MiB. Send less at a time."
            )
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(timeout)
            with short_address(path) as address:
                connection.connect(address)
            connection.sendall(line)
            with connection.makefile("rb") as answers:
                for frame in map(json.loads, answers):
                    if "error" in frame:
                        raise CounselError(frame["error"])
                    yield frame
    except (FileNotFoundError, ConnectionError):
        start = start_command(_mode_of(path), name)
        raise NotRunning(f"{name} is not running. Start it with: {start}") from None
    except PermissionError:
        raise CounselError(f"No permission to reach {name}. Use sudo.") from None
    except TimeoutError:
        raise CounselError(f"{name} did not answer in time. See: journalctl -u counsel@{name}") from None


def _mode_of(socket_path: Path) -> Mode:
    sockets = socket_path.parent.parent
    if sockets.name != "counsel":
        return "home"
    return "system" if sockets.parent == Path("/run") else "user"
