"""Serves the control socket. Who is calling comes from the kernel, never from the request."""

import asyncio
import grp
import inspect
import logging
import os
import pwd
import socket
import struct
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from counsel.control.protocol import LONGEST_REQUEST, decode_request, encode, secret_file, short_address
from counsel.core.errors import CounselError
from counsel.core.log import log

Handler = Callable[..., Any]
"""Takes the request's params as keywords. It may be plain, async, or an async generator that streams."""

OPERATORS_GROUP = "counselctl"
DASHBOARD_USER = "counsel_web"


def is_operator(uid: int, *, system: bool) -> bool:
    """Under the system unit, no agent's shell or launcher is one, whatever groups it is in."""
    if uid == 0:
        return True
    if not system:
        return uid == os.getuid()
    try:
        user, group = pwd.getpwuid(uid), grp.getgrnam(OPERATORS_GROUP)
    except KeyError:
        return False
    is_agent = user.pw_name.startswith(("counsel-", "launch-"))
    return not is_agent and group.gr_gid in os.getgrouplist(user.pw_name, user.pw_gid)


def is_dashboard_call(user: str, method: str) -> bool:
    """The dashboard's user may call only what the dashboard feature offers to it."""
    return user == DASHBOARD_USER and method.startswith("dashboard_")


def _user_name(uid: int) -> str:
    try:
        return pwd.getpwuid(uid).pw_name
    except KeyError:
        return ""


def _check_params(method: str, handler: Handler, params: dict[str, Any]) -> None:
    signature = inspect.signature(handler)
    try:
        signature.bind(**params)
        for name in params.keys() & signature.parameters.keys():
            if (kind := signature.parameters[name].annotation) is not signature.empty:
                TypeAdapter(kind).validate_python(params[name])
    except (TypeError, ValidationError) as error:
        problem = str(error).splitlines()[0]
        raise CounselError(f"{method}: {problem}. After an upgrade, restart the agent.") from None


class ControlServer:
    def __init__(
        self,
        path: Path,
        find: Callable[[str], Handler | None],
        *,
        system: bool,
        also_allows: Callable[[str, str], bool] = is_dashboard_call,
        before_result: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """`also_allows(user, method)` lets a service's user, who is no operator, make some calls."""
        self._also_allows = also_allows
        self._before_result = before_result
        self._path = path
        self._find = find
        self._system = system
        self._secret = "" if system else os.urandom(16).hex()

    async def run(self) -> None:
        self._path.parent.mkdir(parents=True, exist_ok=True)
        self._path.unlink(missing_ok=True)
        if self._secret:
            secret_file(self._path).touch(0o600)
            secret_file(self._path).write_text(self._secret, "ascii")
        # From Python 3.13, close() unlinks the address, so that must still lead to the socket.
        with short_address(self._path) as address:
            server = await asyncio.start_unix_server(self._serve, address, limit=LONGEST_REQUEST)
            self._path.chmod(0o666 if self._system else 0o600)
            try:
                await asyncio.Event().wait()
            finally:
                server.close()
                self._path.unlink(missing_ok=True)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(ConnectionError, asyncio.CancelledError):
            try:
                method, params = await self._read_request(reader, writer)
                result = await self._answer(method, params, reader, writer)
                if self._before_result:
                    await self._before_result(method)
                writer.write(encode({"result": result}))
            except CounselError as error:
                writer.write(encode({"error": str(error)}))
            except UnicodeEncodeError:
                writer.write(
                    encode({"error": "An argument is not valid UTF-8. Check the terminal's locale."})
                )
            except ConnectionError:
                raise
            except Exception as error:
                log("control", "A control request failed", logging.ERROR, trace=True)
                writer.write(encode({"error": f"Internal error ({type(error).__name__}). See the journal."}))
        writer.close()

    async def _read_request(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> tuple[str, dict[str, Any]]:
        peer = writer.get_extra_info("socket").getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        _, uid, _ = struct.unpack("iII", peer)
        try:
            async with asyncio.timeout(10):
                line = await reader.readline()
        except (ValueError, TimeoutError):
            raise CounselError("Send one line of JSON, of at most 4 MiB, within 10 s.") from None
        if is_operator(uid, system=self._system):
            return decode_request(line, self._secret)
        with suppress(CounselError):
            method, params = decode_request(line)
            if self._system and self._also_allows(_user_name(uid), method):
                return method, params
        raise CounselError(f"Permission denied. Use sudo, or join the group {OPERATORS_GROUP}.")

    async def _answer(
        self, method: str, params: dict[str, Any], reader: asyncio.StreamReader, writer: asyncio.StreamWriter
    ) -> Any:
        if (handler := self._find(method)) is None:
            raise CounselError(f"This agent does not offer {method!r}. Is it switched off in its config?")
        _check_params(method, handler, params)
        answer = handler(**params)
        if not inspect.isasyncgen(answer):
            return await answer if inspect.isawaitable(answer) else answer

        # A stream may be quiet for hours, so its end cannot wait for the next write to fail.
        serving = asyncio.current_task()
        assert serving
        hang_up = asyncio.ensure_future(reader.read(1))
        hang_up.add_done_callback(lambda read: read.cancelled() or (read.exception(), serving.cancel()))
        try:
            async with aclosing(answer):
                async for item in answer:
                    writer.write(encode({"item": item}))
                    await writer.drain()
        finally:
            hang_up.cancel()
        return None
