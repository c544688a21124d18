"""The program on the shell's side. It runs jobs for whoever connects, and exits when nobody is left.

Its stdin is a socket: one that listens, from counsel-shell@.socket, or the one connection to the
launcher that started it as a child. With `--limits` its control group is its own, and it reports on that.
With `--isolate` it leaves the host's network first, and `--keep-bus` then leaves D-Bus in its reach.
"""

import os
import select
import signal
import socket
import sys
import time
from contextlib import suppress
from typing import Any

from counsel.shell import cgroup, job, network, protocol

_TICK_SECONDS = 1.0
_KEEPER_ENDS_WITHIN = 2.0
_FIRST_CLIENT_WITHIN = 2.0


class Client:
    def __init__(self, connection: socket.socket) -> None:
        self.connection: socket.socket | None = connection
        self.keeper: int | None = None
        self.kill_at: float | None = None

    def tell(self, **message: Any) -> None:
        if self.connection:
            with suppress(OSError):
                protocol.send(self.connection, message)

    def stop(self) -> None:
        if self.keeper and self.kill_at is None:
            self.kill_at = time.monotonic() + _KEEPER_ENDS_WITHIN
            for number in (signal.SIGTERM, signal.SIGCONT):
                os.kill(self.keeper, number)

    def hang_up(self) -> None:
        if self.connection:
            self.connection.close()
            self.connection = None
        self.stop()


class Server:
    def __init__(self, given: socket.socket, *, watches_limits: bool) -> None:
        is_listening = given.getsockopt(socket.SOL_SOCKET, socket.SO_ACCEPTCONN)
        self._listener = given if is_listening else None
        self._clients: list[Client] = []
        self._stay_until = time.monotonic() + _FIRST_CLIENT_WITHIN
        self._limit_counts = cgroup.limit_counts() if watches_limits else {}
        self._signals, wake_up = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        signal.set_wakeup_fd(wake_up, warn_on_full_buffer=False)
        signal.signal(signal.SIGCHLD, lambda *_: None)
        if not is_listening:
            self._greet(given)

    def run(self) -> None:
        while self._clients or time.monotonic() < self._stay_until:
            connections = {client.connection: client for client in self._clients if client.connection}
            watched: list[Any] = [self._signals, *connections, *filter(None, [self._listener])]
            for ready in select.select(watched, [], [], _TICK_SECONDS)[0]:
                if ready in connections:
                    self._serve(connections[ready], ready)
                elif self._listener and ready is self._listener:
                    self._greet(ready.accept()[0])
                elif ready == self._signals:
                    os.read(self._signals, 4096)
            self._report_limits()  # before an exit is reported, since a limit may be its cause
            self._reap()
            self._clients = [client for client in self._clients if client.connection or client.keeper]
            _feed_watchdog()

    def _greet(self, connection: socket.socket) -> None:
        connection.setblocking(False)
        self._clients.append(client := Client(connection))
        self._stay_until = 0
        client.tell(unit=os.environ.get(protocol.UNIT_DIGEST, ""))

    def _serve(self, client: Client, connection: socket.socket) -> None:
        try:
            packet, streams, _, _ = socket.recv_fds(connection, protocol.LARGEST_PACKET, 3)
        except OSError:
            packet, streams = b"", []
        message = protocol.decode(packet)
        if "job" in message and len(streams) == 3 and client.keeper is None:
            try:
                client.keeper = job.start(message["job"], streams)
            except OSError:  # no process is left to fork
                client.tell(exit=protocol.CANNOT_START)
                client.hang_up()
        elif "listen" in message:
            _hand_over_listeners(connection, message["listen"])
        elif "stop" in message:
            client.stop()
        elif "kill" in message:
            client.stop()
            if client.keeper:
                os.kill(client.keeper, signal.SIGALRM)  # which ends the keeper's grace
        elif "retire" in message:
            self._listener = None
            for other in self._clients:
                other.hang_up()
        else:
            client.hang_up()
        for stream in streams:
            os.close(stream)

    def _reap(self) -> None:
        keepers = {client.keeper: client for client in self._clients if client.keeper}
        with suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if client := keepers.pop(ended[0], None):
                    client.keeper = None
                    client.tell(exit=job.exit_code(ended[1]))
                    client.hang_up()
        # A job shares its keeper's uid, so it can stop or kill it. What it leaves then becomes ours.
        now = time.monotonic()
        job.kill_children(but=[pid for pid, client in keepers.items() if now <= (client.kill_at or now)])

    def _report_limits(self) -> None:
        if not self._limit_counts:
            return
        before, self._limit_counts = self._limit_counts, cgroup.limit_counts()
        for limit, count in self._limit_counts.items():
            for client in self._clients if count > before.get(limit, count) else ():
                client.tell(limit=limit)


def _hand_over_listeners(connection: socket.socket, forwarded: list[tuple[str, int]]) -> None:
    try:
        listeners = network.listen(forwarded)
    except OSError as error:
        with suppress(OSError):
            protocol.send(connection, {"failed": error.strerror})
        return
    with suppress(OSError):
        protocol.send(connection, {"listening": True}, [listener.fileno() for listener in listeners])
    for listener in listeners:
        listener.close()


def _feed_watchdog() -> None:
    """If a job freezes this process, systemd ends the whole unit."""
    if address := os.environ.get("NOTIFY_SOCKET"):
        with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
            systemd.sendto(b"WATCHDOG=1", socket.MSG_DONTWAIT, address)


def main() -> None:
    if "--isolate" in sys.argv:
        try:
            network.isolate(keeps_bus="--keep-bus" in sys.argv)
        except OSError as error:
            sys.exit(f"The shell cannot have a network of its own: {error.strerror}")
    job.prctl(job.SET_DUMPABLE, 0, 0, 0, 0)  # so that no job can trace it
    job.prctl(job.SET_NAME, b"counsel-shell", 0, 0, 0)  # so that `pkill python` spares it
    job.prctl(job.SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    given = socket.socket(fileno=os.dup(0))
    Server(given, watches_limits="--limits" in sys.argv).run()


if __name__ == "__main__":
    main()
