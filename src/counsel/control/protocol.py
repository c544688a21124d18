"""One request on each connection, in lines of JSON.

    → {"method": "status", "params": {}}
    ← {"result": …}  or  {"error": "…"}

A streaming method sends any number of {"item": …} first, and runs until either side closes.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from counsel.core.errors import CounselError
from counsel.core.limits import MIB

if TYPE_CHECKING:
    from counsel.core.types import Json

LONGEST_REQUEST = 4 * MIB


def encode(frame: Json) -> bytes:
    return json.dumps(frame).encode() + b"\n"


def decode_request(line: bytes) -> tuple[str, Json]:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        raise CounselError("The request is not JSON. Use counselctl to talk to this socket.") from None
    match request:
        case {"method": str(method), "params": dict(params)}:
            return method, params
    raise CounselError('A request is {"method": "…", "params": {…}}.')


@contextmanager
def short_address(path: Path) -> Iterator[str]:
    """A socket's address holds 108 bytes, and COUNSEL_HOME may be longer."""
    folder = os.open(path.parent, os.O_PATH | os.O_DIRECTORY)
    try:
        yield f"/proc/self/fd/{folder}/{path.name}"
    finally:
        os.close(folder)
