"""One Claude Code process."""

import asyncio
import logging
from collections import deque
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import Path

import claude_agent_sdk as sdk

from counsel.claude.options import build_job, build_options
from counsel.claude.spec import Callbacks, Resume, SessionSpec
from counsel.claude.stream import Event, Exited
from counsel.claude.translate import Translator
from counsel.claude.transport import ShellTransport
from counsel.config.load import Config
from counsel.core.faults import Fault, Kind
from counsel.core.log import log
from counsel.core.types import Json
from counsel.shell import client
from counsel.shell.client import KILLED


class StartFailed(Exception):
    pass


class TranscriptMissing(StartFailed):
    pass


class Claude:
    def __init__(self, config: Config, spec: SessionSpec, callbacks: Callbacks, folder: Path) -> None:
        self.spec = spec
        self._stderr: deque[str] = deque(maxlen=5)
        self._config = config
        self._folder = folder
        self._closing = False
        self._disconnect: asyncio.Future[None] | None = None
        self._transport = ShellTransport(config, self._on_stderr, callbacks.limit_reached)
        self._client = sdk.ClaudeSDKClient(build_options(spec, callbacks), self._transport)

    async def start(self, resume: Resume) -> None:
        self._transport.job = build_job(self._config, self.spec, self._folder, resume)
        self._transport.port = self.spec.new_port() if self.spec.new_port else None
        try:
            await client.pass_on_sign_in(self._config)
            await self._client.connect()
        except Exception as error:  # the SDK raises a bare Exception on a timeout
            await self.close(force=True)
            detail = "\n".join([str(error), *self._stderr])
            raise (TranscriptMissing if "No conversation found" in detail else StartFailed)(detail) from None

    async def events(self) -> AsyncIterator[Event]:
        """Until the process ends. One reader must always run: background tasks start turns of their own."""
        translator, messages = Translator(), self._client.receive_messages()
        while True:
            try:
                translated = list(translator.translate(await anext(messages)))
            except Exception as error:  # output that cannot be read ends Claude, and never the launcher
                fault = self._fault_of(error)
                break
            for event in translated:
                for observe in self.spec.observers:
                    observe(event)
                if not self._closing:
                    yield event
        if not self._closing:
            yield Exited(fault)

    async def send(self, uuid: str, content: list[Json] | str) -> None:
        """Blocks are users' text and stay text. A plain string is a command of Counsel's own."""

        async def one() -> AsyncIterator[Json]:
            message = {"role": "user", "content": content}
            composed = {} if isinstance(content, str) else {"client_composed": True}
            yield {"type": "user", "uuid": uuid, "message": message, "parent_tool_use_id": None, **composed}

        with suppress(sdk.ClaudeSDKError):  # the process is gone, and `events` reports it
            await self._client.query(one())

    async def interrupt(self) -> None:
        """Give up the running request. A result follows, and background work goes on."""
        with suppress(Exception):  # the process is gone, for which the SDK raises a bare Exception
            await self._client.interrupt()

    async def mcp_status(self) -> list[Json]:
        return [dict(server) for server in (await self._client.get_mcp_status())["mcpServers"]]

    def abort(self) -> None:
        """End the process and all that it started, within about a second. No more events follow."""
        self._closing = True
        self._transport.abort()

    async def close(self, *, force: bool = False) -> None:
        self._closing = True
        if force:
            self.abort()
        # A close that was cancelled goes on, and the SDK fails if a second one overlaps it.
        self._disconnect = self._disconnect or asyncio.ensure_future(self._client.disconnect())
        try:
            await asyncio.shield(self._disconnect)
        finally:
            self.abort()

    def _fault_of(self, error: Exception) -> Fault:
        code = getattr(error, "exit_code", None)
        has_ended = code is not None or isinstance(error, StopAsyncIteration)
        cause = f"exit code {code or 0}" if has_ended else f"its output could not be read: {error!r:.300}"
        return Fault(Kind.KILLED if code == KILLED else Kind.CRASH, " ".join([cause, *self._stderr]))

    def _on_stderr(self, line: str) -> None:
        self._stderr.append(line[:500])
        if not self._config.audience.is_private:
            log("claude", line[:2000], logging.DEBUG)
