"""Ways to time a bridge and to weigh its processes."""

import os
import queue
import socket
import statistics
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from counsel.testing import LocalDiscord
from counsel.testing.processes import descendants


class Stopwatch:
    """Times a message to its echo, inside the local Discord."""

    def __init__(self, discord: LocalDiscord) -> None:
        self._chat = discord
        self._waiting: dict[str, queue.SimpleQueue[float]] = {}
        with discord.backend() as backend:
            backend.subscribers.insert(0, self._on_event)

    def round_trip(self, chat_id: str, text: str) -> float:
        return self.time(text, lambda: self._chat.say(chat_id, text))

    def time(self, text: str, cause: Callable[[], object]) -> float:
        answered = self._waiting[f"echo: {text}"] = queue.SimpleQueue()
        began = time.perf_counter()
        cause()
        return answered.get(timeout=120) - began

    def _on_event(self, event: str, data: dict) -> None:
        if event == "MESSAGE_CREATE" and (answered := self._waiting.pop(data["content"], None)):
            answered.put(time.perf_counter())


class Supervisor:
    """Takes a service's notifications, as systemd does."""

    def __init__(self) -> None:
        self._socket = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
        self._socket.bind("")
        self._ready: queue.SimpleQueue[float] = queue.SimpleQueue()
        self.env = {
            "NOTIFY_SOCKET": "@" + self._socket.getsockname()[1:].decode(),
            "WATCHDOG_USEC": "60000000",
        }
        threading.Thread(target=self._listen, daemon=True).start()

    def time_to_ready(self, start: Callable[[], object]) -> float:
        began = time.perf_counter()
        start()
        return self._ready.get(timeout=120) - began

    def _listen(self) -> None:
        while True:
            if self._socket.recv(4096) == b"READY=1":
                self._ready.put(time.perf_counter())


def percentile(values: Sequence[float], rank: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[rank - 1]


def mebibytes(pid: int, field: str = "Rss", *, with_descendants: bool = True) -> float:
    total = 0
    for each in (pid, *(descendants(pid) if with_descendants else ())):
        try:
            lines = Path(f"/proc/{each}/smaps_rollup").read_text().splitlines()
        except (FileNotFoundError, ProcessLookupError):
            continue
        total += sum(int(line.split()[1]) for line in lines if line.startswith(f"{field}:"))
    return total / 1024


def cpu_seconds(pid: int) -> float:
    return (
        sum(int(stat.read_text().split()[0]) for stat in Path(f"/proc/{pid}/task").glob("*/schedstat")) / 1e9
    )


def open_files(pid: int) -> int:
    return len(os.listdir(f"/proc/{pid}/fd"))
