"""Starts jobs on the shell's side. Nothing that comes back is trusted."""

import asyncio
import os
import shutil
import socket
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Protocol

from counsel.config.load import Config
from counsel.core.audiences import TEAM
from counsel.core.errors import CounselError
from counsel.core.limits import MIB, SHELL_TASKS
from counsel.core.types import Json
from counsel.shell import environment, listening, opener, protocol, sandbox, unit
from counsel.shell.environment import short_links
from counsel.shell.errors import ShellUnavailable as ShellUnavailable
from counsel.shell.running import running

KILLED = 137  # also the code of a job whose side went away without a word
_CONNECT_SECONDS = 20
_CONNECT_TRIES = 8
_STOP_SECONDS = 5
_LONGEST_COMPLAINT = 64 * 1024


class Port(Protocol):
    """The proxy, as one job has it. A job without one cannot reach the model, nor leave its own network."""

    @property
    def forwarded(self) -> list[tuple[str, int]]:
        """Addresses in the shell's network at which to listen, besides the proxy's own."""

    async def open(self, listeners: Sequence[socket.socket]) -> Json:
        """Serve these. Returns what to add to the job's arguments."""

    async def close(self) -> None: ...


@dataclass(frozen=True)
class Finished:
    code: int
    stdout: bytes
    stderr: bytes


def file_job(config: Config, action: str, **arguments: object) -> Json:
    """A job that runs Counsel's own code, such as one of the actions of `shell.files`."""
    return _job(config, action, arguments, ())


def command_job(
    config: Config, command: Sequence[str | Path], env: Mapping[str, str], read: Iterable[Path] = ()
) -> Json:
    """`read` is what Landlock must grant besides the usual."""
    dirs, settings = config.dirs, environment.settings_files(config)
    arguments: Json = {"command": list(map(str, command)), "env": env, "settings": settings}
    # The launcher measures only now and then, so the kernel stops the fastest way past the bound.
    if (granted := config.agent.sandbox).disk and not granted.write:
        arguments["largest_file"] = granted.disk
    if environment.uses_sign_in(config):
        is_private = config.audience.is_private
        arguments["sign_in"] = {"home": str(dirs.home), "folder": str(dirs.sign_in), "is_private": is_private}
    return _job(config, "run", arguments, read)


async def pass_on_sign_in(config: Config) -> None:
    """Before a private audience's Claude starts. Any job of the team's does it, so this one is empty."""
    if config.audience.is_private and environment.uses_sign_in(config):
        team = config.for_audience(TEAM)
        await run(team, command_job(team, ["/bin/true"], {}))


def _job(config: Config, action: str, arguments: Json, read: Iterable[Path]) -> Json:
    landlock, has_sign_in = None, "sign_in" in arguments or not config.audience.is_private
    if sandbox.uses_landlock(config):
        granted = sandbox.grants(config, read, [config.dirs.sign_in] * has_sign_in)
        landlock = {"read": list(map(str, granted.read)), "write": list(map(str, granted.write))}
    return {
        "action": action,
        "arguments": arguments,
        "cwd": str(config.dirs.workspace),
        "folders": list(map(str, (config.dirs.root, *config.dirs.writable))),
        "links": short_links(config),
        "landlock": landlock,
    }


class Process:
    """A job that runs on the shell's side."""

    def __init__(
        self, connection: socket.socket, child: asyncio.subprocess.Process | None, held: AsyncExitStack
    ) -> None:
        self._held = held  # for as long as it runs
        self._connection = connection
        self._child = child
        self._ended = asyncio.ensure_future(self._follow())
        self.on_limit: Callable[[str], None] = lambda _limit: None

    @classmethod
    async def start(
        cls, config: Config, job: Json, streams: Sequence[int], port: Port | None = None
    ) -> "Process":
        """`streams` are its stdin, stdout and stderr. They stay the caller's to close."""
        isolated = config.agent.network.is_isolated and job["action"] in ("run", "call")
        connection, child = await _connect(config, isolated=isolated)
        async with AsyncExitStack() as held:
            held.enter_context(connection)
            if port or isolated:
                listeners = await listening.obtain(config, connection, port.forwarded if port else [], held)
            try:
                if port:
                    held.push_async_callback(port.close)
                    added = await port.open(listeners)
                    added["env"] = job["arguments"]["env"] | added["env"]
                    job = job | {"arguments": job["arguments"] | added}
                protocol.send(connection, {"job": job}, streams)
            except OSError as error:
                raise ShellUnavailable(f"The shell did not take the job: {error.strerror}.") from None
            process = cls(connection, child, held.pop_all())
        if job["action"] == "run":
            running.add(process._ended, config.audience, process.kill)
        return process

    async def wait(self) -> int:
        """Its exit code, once all that it started has ended too."""
        return await asyncio.shield(self._ended)

    def stop(self) -> None:
        """End it and all that it started, within about a second."""
        if not self._ended.done():
            with suppress(OSError):
                protocol.send(self._connection, {"stop": True})
            # A shell's side that has been frozen must not hold up the launcher.
            asyncio.get_running_loop().call_later(_STOP_SECONDS, self._hang_up)

    def kill(self) -> None:
        """As `stop`, but with no time in which to save anything."""
        with suppress(OSError):
            protocol.send(self._connection, {"kill": True})
        self.stop()

    def _hang_up(self) -> None:
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_RDWR)

    async def _follow(self) -> int:
        code = KILLED
        async with self._held:
            while message := await _receive(self._connection):
                if message.get("limit") in ("memory", "tasks"):
                    self.on_limit(message["limit"])
                elif isinstance(message.get("exit"), int):
                    code = message["exit"]
        if self._child:
            with suppress(TimeoutError):
                async with asyncio.timeout(_STOP_SECONDS):
                    await self._child.wait()
        return code


@dataclass(frozen=True)
class Piped:
    """A job with a pipe for each of its streams."""

    process: Process
    stdin: asyncio.StreamWriter
    stdout: asyncio.StreamReader
    stderr: asyncio.StreamReader
    _transports: Sequence[asyncio.BaseTransport]

    @classmethod
    async def start(
        cls, config: Config, job: Json, longest_line: int = MIB, port: Port | None = None
    ) -> "Piped":
        loop = asyncio.get_running_loop()
        (their_in, our_in), (our_out, their_out), (our_error, their_error) = (os.pipe() for _ in range(3))
        try:
            for end in (their_in, their_out, their_error):
                os.fchmod(end, 0o666)  # or another user could not open it again as /dev/stdout
            process = await Process.start(config, job, (their_in, their_out, their_error), port)
        except BaseException:
            for end in (our_in, our_out, our_error):
                os.close(end)
            raise
        finally:
            for end in (their_in, their_out, their_error):
                os.close(end)
        stdout, out_pipe = await _reader(our_out, longest_line)
        stderr, error_pipe = await _reader(our_error, _LONGEST_COMPLAINT)
        in_pipe, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), os.fdopen(our_in, "wb", 0)
        )
        stdin = asyncio.StreamWriter(in_pipe, flow, None, loop)
        return cls(process, stdin, stdout, stderr, (in_pipe, out_pipe, error_pipe))

    def close(self) -> None:
        self.process.stop()
        for transport in self._transports:
            transport.close()


async def run(
    config: Config, job: Json, stdin: bytes = b"", *, most: int = MIB, port: Port | None = None
) -> Finished:
    """Only the first `most` bytes of its stdout are kept. Cancelling this ends the job."""
    piped = await Piped.start(config, job, port=port)
    try:
        piped.stdin.write(stdin)
        piped.stdin.close()
        stdout, stderr = await asyncio.gather(
            _read_start(piped.stdout, most), _read_start(piped.stderr, _LONGEST_COMPLAINT)
        )
        return Finished(await piped.process.wait(), stdout, stderr)
    finally:
        piped.close()


async def run_into(config: Config, job: Json, stdin: str, file: BinaryIO) -> None:
    """For output of any size. The job gets a pipe, and never the file."""
    piped = await Piped.start(config, job)
    try:
        piped.stdin.write(stdin.encode())
        piped.stdin.close()
        complaint = asyncio.ensure_future(_read_start(piped.stderr, _LONGEST_COMPLAINT))
        while piece := await piped.stdout.read(MIB):
            file.write(piece)
        file.flush()
        if await piped.process.wait():
            raise CounselError(f"A job of the shell failed: {(await complaint).decode(errors='replace')}")
    finally:
        piped.close()


async def _read_start(stream: asyncio.StreamReader, most: int) -> bytes:
    kept = bytearray()
    while piece := await stream.read(MIB):
        kept += piece[: most - len(kept)]
    return bytes(kept)


async def _reader(descriptor: int, limit: int) -> tuple[asyncio.StreamReader, asyncio.BaseTransport]:
    reader = asyncio.StreamReader(limit)
    transport, _ = await asyncio.get_running_loop().connect_read_pipe(
        lambda: asyncio.StreamReaderProtocol(reader), os.fdopen(descriptor, "rb", 0)
    )
    return reader, transport


async def _receive(connection: socket.socket) -> Json:
    try:
        return protocol.decode(await asyncio.get_running_loop().sock_recv(connection, 4096))
    except OSError:
        return {}


async def check_isolation(config: Config) -> None:
    """Raises ShellUnavailable if the shell does not get the network of its own that the config asks for."""
    async with AsyncExitStack() as held:
        connection, child = await _connect(config, isolated=True)
        if child:
            held.push_async_callback(child.wait)
        held.enter_context(connection)
        await listening.obtain(config, connection, [], held)


async def _connect(
    config: Config, *, isolated: bool
) -> tuple[socket.socket, asyncio.subprocess.Process | None]:
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            if config.paths.mode == "system":
                return await _connect_to_unit(config), None
            return await _start_as_child(config, isolated=isolated)
    except OSError as error:
        reason = error.strerror or "it does not answer"
        raise ShellUnavailable(f"The shell did not start: {reason}. See: counselctl doctor") from None


async def _connect_to_unit(config: Config) -> socket.socket:
    """A unit that is just ending drops the connection, and one with older settings is asked to end."""
    name, greeting = config.name, dict[str, object]()
    for attempt in range(_CONNECT_TRIES):
        if config.audience.is_private and (attempt or not unit.socket_path(config).exists()):
            await _open_private_socket(config)
        connection = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK)
        try:
            connection.connect(str(unit.socket_path(config)))
            greeting = await _receive(connection)
            if greeting.get("unit") == unit.digest(config):
                return connection.dup()
            if greeting:
                protocol.send(connection, {"retire": True})
        finally:
            connection.close()
        await asyncio.sleep(0.02 * 2**attempt)
    if greeting:
        raise ShellUnavailable(
            f"The shell's unit does not have the config's grants. Run: systemctl reload counsel@{name}"
        )
    raise ShellUnavailable(f"The shell's unit did not start. See: journalctl -u {unit.name_of(config)}")


async def _open_private_socket(config: Config) -> None:
    """Only root can make a private audience's folders and start its socket. See `shell/opener.py`."""
    for mounted in (config.dirs.own_sessions, config.dirs.skills):  # the unit would pass over a missing one
        mounted.mkdir(parents=True, exist_ok=True)
    if reason := await _ask_opener(config, "open"):
        raise ShellUnavailable(f"The private shell did not start ({reason}). See: counselctl doctor")


async def remove_private_folders(config: Config) -> None:
    """They must be empty. The audience's next job makes them again."""
    if config.paths.mode != "system":
        opener.remove_folders(str(config.dirs.shell_root))
        for link in short_links(config):
            Path(link).unlink(missing_ok=True)
    elif reason := await _ask_opener(config, "close"):
        raise ShellUnavailable(f"The folders of a private chat were not removed ({reason}).")
    shutil.rmtree(config.dirs.own_sessions, ignore_errors=True)


async def _ask_opener(config: Config, action: str) -> str | None:
    """Returns why it failed, if it did."""
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET | socket.SOCK_NONBLOCK) as connection:
        connection.connect(str(unit.opener_path(config.name)))
        protocol.send(connection, {action: config.audience.key})
        answer = await _receive(connection)
    return None if answer.get("opened") else answer.get("failed", "no answer")


async def _start_as_child(
    config: Config, *, isolated: bool
) -> tuple[socket.socket, asyncio.subprocess.Process]:
    command, env = [sys.executable, "-I", "-m", "counsel.shell.server"], {}
    if isolated:
        command += ["--isolate", *["--keep-bus"] * sandbox.reaches_the_bus(config)]
    if config.paths.mode == "user" and (memory := config.agent.sandbox.memory):
        limits = (f"MemoryMax={memory}", "MemorySwapMax=0", f"TasksMax={SHELL_TASKS}")
        scope = ["systemd-run", "--user", "--scope", "--quiet", "--collect", "--slice=counsel.slice"]
        command = [*scope, *(f"--property={limit}" for limit in limits), *command, "--limits"]
        env = {"XDG_RUNTIME_DIR": str(config.paths.sockets.parent)}
    ours, theirs = socket.socketpair(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    with theirs:
        # In a session of its own, since Ctrl-C is for the launcher, which then stops the job in order.
        child = await asyncio.create_subprocess_exec(
            *command, stdin=theirs.fileno(), env=env, start_new_session=True
        )
    ours.setblocking(False)
    return ours, child
