"""The one part of Counsel that a launcher can ask to do something as root. Only its launcher can connect.

It makes the folders of one private audience, and starts the socket of that audience's shell unit. It also
undoes that once the folders are empty.

All that it takes from the launcher is the audience's key. That is
the id of a chat, with `guest-` in front for a paired person.
"""

import json
import os
import pwd
import re
import select
import socket
import subprocess
import sys
from contextlib import suppress

_AUDIENCE = re.compile(r"(guest-)?([0-9A-Z]{1,21})")
_STAYS_SECONDS = 5


def open_for(name: str, key: str) -> None:
    if not (found := _AUDIENCE.fullmatch(key)):
        raise ValueError("that is no audience")
    make_folders(name, found[2])
    unit = f"counsel-{'guest' if found[1] else 'private'}-{name}@{found[2]}.socket"
    subprocess.run(["systemctl", "start", "--job-mode=ignore-dependencies", unit], check=True)


def close_for(name: str, key: str) -> None:
    """Only folders that are empty can be removed this way."""
    if not (found := _AUDIENCE.fullmatch(key)):
        raise ValueError("that is no audience")
    units = (f"counsel-{kind}-{name}@{found[2]}.*" for kind in ("guest", "private"))
    subprocess.run(["systemctl", "stop", "--job-mode=ignore-dependencies", *units], check=True)
    remove_folders(f"/var/lib/counsel/agents/{name}/audiences/{found[2]}")


def remove_folders(root: str) -> None:
    for part in ("workspace", "home", "tmp", ""):
        with suppress(FileNotFoundError):
            os.rmdir(f"{root}/{part}")


def make_folders(name: str, chat_id: str) -> None:
    shell, root = pwd.getpwnam(f"counsel-{name}"), f"/var/lib/counsel/agents/{name}/audiences/{chat_id}"
    # Only root can write in the folders above these, so none of them can be a link.
    _folder(root, 0o750, 0, shell.pw_gid)
    for part in ("home", "workspace", "tmp"):
        _folder(f"{root}/{part}", 0o770, shell.pw_uid, shell.pw_gid)


def _folder(path: str, mode: int, user: int, group: int) -> None:
    os.makedirs(path, 0o700, exist_ok=True)
    os.chown(path, user, group)
    os.chmod(path, mode)


def main() -> None:
    name, listener = sys.argv[1], socket.socket(fileno=0)
    while select.select([listener], [], [], _STAYS_SECONDS)[0]:
        connection, _ = listener.accept()
        with connection:
            connection.settimeout(_STAYS_SECONDS)
            try:
                [(action, key)] = json.loads(connection.recv(256)).items()
                {"open": open_for, "close": close_for}[action](name, key)
                answer: dict[str, object] = {"opened": True}
            except Exception as error:
                answer = {"failed": str(error)}
            with suppress(OSError):
                connection.send(json.dumps(answer).encode())
