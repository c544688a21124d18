"""Runs a model in a process of its own, which starts at the first request and leaves when it is idle.

The launcher so never holds a model's memory, and a crash in a model's libraries does not take it along.
"""

import asyncio
import json
import os
import pkgutil
import socket
import subprocess
import sys
import threading
from collections.abc import Callable
from functools import cache
from multiprocessing.connection import Connection
from pathlib import Path

from counsel.core.errors import CounselError
from counsel.core.types import Json

# A request and its answer each have a JSON part and a binary part. A CounselError reaches the caller.
Handler = Callable[[Json, bytes], tuple[Json, bytes]]

IDLE_SECONDS = 120.0
# It gets no secret, and calls no server.
ENVIRONMENT = {
    "HF_HUB_OFFLINE": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "TOKENIZERS_PARALLELISM": "false",
    "OPENBLAS_NUM_THREADS": "1",
}
NICENESS = 10
_OUT_OF_MEMORY = "The local model ran out of memory. An owner can free some, or choose a smaller model."


class Worker:
    """One request runs at a time. `call` may be used from any thread, and `ask` from the event loop."""

    def __init__(self, loader: str, folder: Path, idle: float = IDLE_SECONDS) -> None:
        self._arguments = (loader, str(folder), str(idle))
        self._lock = threading.Lock()
        self._queue = asyncio.Lock()
        self._process: subprocess.Popen[bytes] | None = None
        self._connection: Connection | None = None

    @property
    def pid(self) -> int | None:
        """The id of its process, while there is one."""
        process = self._process
        return process.pid if process and process.returncode is None else None

    def call(self, request: Json, data: bytes = b"", *, timeout: float = 120) -> tuple[Json, bytes]:
        """Return the model's answer. The time limit includes loading the model."""
        with self._lock:
            # A process that leaves for idleness just as the request arrives is no failure.
            found = self._exchange(request, data, timeout) or self._exchange(request, data, timeout)
        if found is None:
            raise CounselError("The local model's process ended without an answer.")
        reply, payload = found
        if "error" in reply:
            raise CounselError(reply["error"])
        return reply["answer"], payload

    async def ask(self, request: Json, data: bytes = b"", *, timeout: float = 120) -> tuple[Json, bytes]:
        """Like `call`. Cancelling it ends the process, so that a launcher can stop at once."""
        async with self._queue:
            try:
                return await asyncio.to_thread(self.call, request, data, timeout=timeout)
            except asyncio.CancelledError:
                self.close()
                raise

    def close(self) -> None:
        """End the process now. The next request starts another."""
        if process := self._process:
            process.kill()
            process.wait()

    def _exchange(self, request: Json, data: bytes, timeout: float) -> tuple[Json, bytes] | None:
        if self.pid is None:
            self._start()
        process, connection = self._process, self._connection
        assert process and connection
        try:
            connection.send_bytes(json.dumps(request).encode())
            connection.send_bytes(data)
            if connection.poll(timeout):
                return json.loads(connection.recv_bytes()), connection.recv_bytes()
        except (EOFError, OSError):
            if status := process.wait():
                raise CounselError(
                    f"The local model's process ended with status {status}. The host may be short of memory."
                ) from None
            return None
        self.close()
        raise CounselError(f"The local model did not answer within {timeout:g} s.")

    def _start(self) -> None:
        ours, theirs = socket.socketpair()
        with ours, theirs:
            command = (sys.executable, "-I", "-m", __name__, *self._arguments)
            self._process = subprocess.Popen(
                command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL, env=ENVIRONMENT
            )
            self._connection = Connection(ours.detach())
        threading.Thread(target=self._process.wait, name="reaper", daemon=True).start()


def serve(connection: Connection, load: Callable[[], Handler], idle: float) -> None:
    """The worker's side. It returns when no request has come for `idle` seconds."""
    load_once = cache(load)
    while connection.poll(idle):
        answer_one(connection, load_once)


def answer_one(connection: Connection, load: Callable[[], Handler]) -> None:
    request, data = json.loads(connection.recv_bytes()), connection.recv_bytes()
    reply: Json
    try:
        answer, payload = load()(request, data)
        reply = {"answer": answer}
    except CounselError as error:
        reply, payload = {"error": str(error)}, b""
    except MemoryError:
        reply, payload = {"error": _OUT_OF_MEMORY}, b""
    except Exception as error:
        reply, payload = {"error": f"The local model failed ({type(error).__name__}: {error})."}, b""
    connection.send_bytes(json.dumps(reply).encode())
    connection.send_bytes(payload)


def _main(loader: str, folder: str, idle: str) -> None:
    os.nice(NICENESS)
    try:
        serve(Connection(0), lambda: pkgutil.resolve_name(loader)(Path(folder)), float(idle))
    except (EOFError, ConnectionError, KeyboardInterrupt):
        return  # its launcher has gone


if __name__ == "__main__":
    _main(*sys.argv[1:])
