"""One request on each connection, in lines of JSON.

    → {"method": "status", "params": {}, "secret": "…"}
    ← {"result": …}  or  {"error": "…"}

A streaming method sends any number of {"item": …} first, and runs until either side closes.

In the user and foreground modes a shell has the operator's uid, and Landlock does not stop `connect`. There a
request must bring the secret that lies beside the socket, where Landlock does stop a shell from reading.
"""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from hmac import compare_digest
from pathlib import Path
from typing import TYPE_CHECKING

from counsel.core.errors import CounselError
from counsel.core.limits import MIB

if TYPE_CHECKING:
    from counsel.core.types import Json

LONGEST_REQUEST = 4 * MIB


def encode(frame: Json) -> bytes:
    return json.dumps(frame).encode() + b"\n"


def secret_file(socket_path: Path) -> Path:
    return socket_path.with_suffix(".secret")


def encode_request(socket_path: Path, method: str, params: Json) -> bytes:
    request = {"method": method, "params": params}
    with suppress(FileNotFoundError):
        request["secret"] = secret_file(socket_path).read_text("ascii")
    return encode(request)


def decode_request(line: bytes, secret: str = "") -> tuple[str, Json]:
    try:
        request = json.loads(line)
    except (ValueError, RecursionError):
        raise CounselError("The request is not JSON. Use counselctl to talk to this socket.") from None
    match request:
        case {"method": str(method), "params": dict(params)}:
            if secret and not compare_digest(ascii(request.get("secret")), ascii(secret)):
                raise CounselError("Permission denied. An agent's shell cannot use counselctl.")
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
