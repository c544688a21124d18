"""What the two sides say to each other: JSON, one packet for each message, one job for each connection.

    ← {"unit": DIGEST}       the settings that the shell's unit was started with
    → {"listen": ADDRESSES}  make the proxy's port, and one at each of these, in the shell's network
    ← {"listening": true}    with those sockets; or {"failed": REASON}
    → {"job": JOB}           with three descriptors: its stdin, stdout and stderr
    → {"stop": true}         end the job and all that it started; hanging up does the same
    → {"kill": true}         the same, without a second's grace
    → {"retire": true}       end every job and exit, so that the unit starts again with new settings
    ← {"limit": "memory"}    or "tasks": the unit has run into that limit
    ← {"exit": CODE}         the job and all that it started have ended

A JOB has an `action` with its `arguments`, the `cwd`, the `folders` to make if they are missing, and
`landlock`, which is null or has the paths to `read` and to `write`.
"""

import json
import socket
from collections.abc import Sequence
from typing import Any

LARGEST_PACKET = 200_000  # just under the kernel's default socket buffer
UNIT_DIGEST = "COUNSEL_UNIT_DIGEST"
CANNOT_START = 127
MOST_LISTENERS = 64


def send(connection: socket.socket, message: dict[str, Any], descriptors: Sequence[int] = ()) -> None:
    socket.send_fds(connection, [json.dumps(message).encode()], descriptors)


def decode(packet: bytes) -> dict[str, Any]:
    """Empty for a hang-up, and for anything else that is no message."""
    try:
        message = json.loads(packet)
    except (ValueError, RecursionError):
        return {}
    return message if isinstance(message, dict) else {}
