"""Runs a model in one process for the whole host. Whichever launcher first needs it starts that process.

The process leaves when it is idle, or when the launcher that started it ends. The others then start another.
"""

import fcntl
import hmac
import json
import os
import pkgutil
import secrets
import select
import socket
import subprocess
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.models.worker import ENVIRONMENT, NICENESS, Handler, answer_one

IDLE_SECONDS = 900.0
_TRIES = 3
_KEY_BYTES = 32


class SharedWorker:
    """`call` may be used from several threads at once.

    `address` is a path in a folder that every launcher can write and no shell can read.
    """

    def __init__(self, loader: str, folder: Path, address: Path, idle: float = IDLE_SECONDS) -> None:
        self._arguments = (loader, str(folder), str(idle))
        self._address = address
        self._process: subprocess.Popen[bytes] | None = None
        self._closings = 0

    @property
    def pid(self) -> int | None:
        """The id of its process, while there is one that this worker started."""
        process = self._process
        return process.pid if process and process.returncode is None else None

    def call(self, request: Json, data: bytes = b"", *, timeout: float = 120) -> tuple[Json, bytes]:
        """Return the model's answer. The time limit includes loading the model."""
        closings = self._closings
        for _ in range(_TRIES):
            connection, key = self._connect()
            with connection, suppress(EOFError, ConnectionError):
                for part in (key, json.dumps(request).encode(), data):
                    connection.send_bytes(part)
                if not connection.poll(timeout):
                    self.close()
                    raise CounselError(f"The local model did not answer within {timeout:g} s.")
                reply, payload = json.loads(connection.recv_bytes()), connection.recv_bytes()
                if "error" in reply:
                    raise CounselError(reply["error"])
                return reply["answer"], payload
            if self._closings != closings:
                break
        raise CounselError("The local model's process ended with no answer. The host may be short of memory.")

    def close(self) -> None:
        """End the process now, if this worker started it."""
        self._closings += 1
        if process := self._process:
            process.kill()
            process.wait()

    def _connect(self) -> tuple[Connection, bytes]:
        """The key keeps out a shell under Landlock, which can reach a socket but not read this folder."""
        self._address.parent.mkdir(parents=True, exist_ok=True)
        with locked(self._address.with_suffix(".key")) as key_file, self._short_address() as address:
            if len(key := os.pread(key_file, _KEY_BYTES, 0)) < _KEY_BYTES:
                os.pwrite(key_file, key := secrets.token_bytes(_KEY_BYTES), 0)
                self._address.unlink(missing_ok=True)  # a process with an earlier key is of no use
            with socket.socket(socket.AF_UNIX) as client:
                if client.connect_ex(address):
                    self._start(address, key)
                    client.connect(address)
                return Connection(client.detach()), key

    @contextmanager
    def _short_address(self) -> Iterator[str]:
        """A socket's path may have only 107 bytes."""
        folder = os.open(self._address.parent, os.O_PATH)
        try:
            yield f"/proc/self/fd/{folder}/{self._address.name}"
        finally:
            os.close(folder)

    def _start(self, address: str, key: bytes) -> None:
        """The socket listens before the process runs, so that callers simply queue."""
        self._address.unlink(missing_ok=True)
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address)
            self._address.chmod(0o660)
            listener.listen()
            command = (sys.executable, "-I", "-m", __name__, *self._arguments, str(listener.fileno()))
            self._process = process = subprocess.Popen(
                command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                bufsize=0,
                env=ENVIRONMENT,
                pass_fds=[listener.fileno()],
            )
        assert process.stdin
        process.stdin.write(key)
        threading.Thread(target=_reap, args=[process], name="reaper", daemon=True).start()


@contextmanager
def locked(path: Path) -> Iterator[int]:
    """Hold a file that every launcher may lock, and yield its descriptor."""
    file = os.open(path, os.O_RDWR | os.O_CREAT, 0o660)
    try:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield file
    finally:
        os.close(file)


def _reap(process: "subprocess.Popen[bytes]") -> None:
    process.wait()
    assert process.stdin
    process.stdin.close()


def _main(loader: str, folder: str, idle: str, descriptor: str) -> None:
    os.nice(NICENESS)
    listener, key, loading = socket.socket(fileno=int(descriptor)), os.read(0, _KEY_BYTES), threading.Lock()
    load_once = cache(lambda: pkgutil.resolve_name(loader)(Path(folder)))

    def load() -> Handler:
        with loading:
            handler: Handler = load_once()
        return handler

    def serve(connection: Connection) -> None:
        with connection, suppress(EOFError, OSError):
            if connection.poll(10) and hmac.compare_digest(connection.recv_bytes(_KEY_BYTES), key):
                answer_one(connection, load)

    # Standard input becomes readable when the launcher that holds its other end is gone.
    while (ready := select.select([listener.fileno(), 0], [], [], float(idle))[0]) and 0 not in ready:
        threading.Thread(target=serve, args=[Connection(listener.accept()[0].detach())], daemon=True).start()
    os._exit(0)


if __name__ == "__main__":
    with suppress(KeyboardInterrupt):
        _main(*sys.argv[1:])
