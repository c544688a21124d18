"""The launcher's side of `counselctl mcp NAME --channel`: a terminal gets the wakes in place of Claude."""

import asyncio
import json
import math
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatchcase

from counsel.claude.events import PermissionRequest
from counsel.claude.spec import MCP_PREFIX, MCP_SERVER
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Hold, Json, Wake
from counsel.features.channel.terminal import Terminal
from counsel.runtime.events import Reloaded
from counsel.runtime.runtime import Runtime
from counsel.runtime.timers import wait_for_event
from counsel.store.inbox import State

_TAKEN = Hold("a terminal has taken over")
_MOST_UNANSWERED = 1000
_LOOK_AGAIN = 30.0


class Channel:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._terminal: Terminal | None = None
        self.may_have_work = asyncio.Event()

    def admit(self, _wake: Wake) -> Hold | None:
        """The turn loop asks whenever a wake may have become able to run, which is when we look too."""
        if self._terminal is None:
            return None
        self.may_have_work.set()
        return _TAKEN

    def status(self) -> Json | None:
        terminal = self._terminal
        return {"since": terminal.since, "unanswered": len(terminal.unanswered)} if terminal else None

    async def attach(self) -> AsyncIterator[Json]:
        runtime = self._runtime
        if self._terminal:
            raise CounselError(f"Another terminal has taken over {runtime.config.name}. Close it first.")
        terminal = self._terminal = Terminal(runtime)
        # As one of the runtime's tasks, it ends before the database closes.
        serving = runtime.spawn(self._serve(terminal))
        try:
            async for item in terminal.items():
                yield item
        finally:
            serving.cancel()

    async def call(self, terminal_id: str, tool: str, arguments: Json) -> Json:
        terminal = self._attached(terminal_id)
        rules = self._runtime.config.agent.permissions.deny
        if any(rule == f"mcp__{MCP_SERVER}" or fnmatchcase(MCP_PREFIX + tool, rule) for rule in rules):
            raise CounselError(f"This agent's permissions.deny refuses {tool}.")
        return asdict(await terminal.call(tool, arguments))

    def permission(
        self, terminal_id: str, request_id: str, tool_name: str, description: str, input_preview: str
    ) -> None:
        arguments: Json = {"input": input_preview}
        with suppress(ValueError, TypeError):  # a long preview is cut short, and then is not JSON
            arguments = {**json.loads(input_preview)}
        request = PermissionRequest(tool_name, arguments, reason=description)
        self._attached(terminal_id).ask_permission(request_id, request)

    def _attached(self, terminal_id: str) -> Terminal:
        if self._terminal is None or self._terminal.id != terminal_id:
            raise CounselError("The agent has restarted, and this terminal is not attached again yet. Retry.")
        return self._terminal

    async def _serve(self, terminal: Terminal) -> None:
        runtime = self._runtime
        log("channel", "A terminal has taken over")
        for conversation in runtime.conversations.values():
            conversation.sleep_when_idle()
        try:
            while True:
                self.may_have_work.clear()
                wait = await self._send_waiting(terminal)
                terminal.tell_who_waits()
                await wait_for_event(self.may_have_work, wait)
        finally:
            self._terminal = None
            terminal.close()
            log("channel", "The terminal has left")
            runtime.poke()

    async def _send_waiting(self, terminal: Terminal) -> float:
        """Returns how long to wait before looking again, if nothing else happens."""
        runtime, wait = self._runtime, _LOOK_AGAIN
        for key in [entry.wake.key for entry in runtime.inbox.in_state(State.WAITING)]:
            is_full = len(terminal.unanswered) >= _MOST_UNANSWERED
            if is_full or runtime.intake.is_catching_up or runtime.is_stopping:
                break
            entry = runtime.inbox.get(key)  # it may have been edited or deleted during the last push
            if entry is None or entry.state is not State.WAITING or entry.wake.is_command:
                continue
            if hold := self._other_hold(entry.wake):
                runtime.tell_held(entry.wake.chat_id, hold)
                wait = min(wait, (hold.until or math.inf) - clock.now())
            else:
                await terminal.push(entry)
                runtime.conversation(entry.wake.conversation).poke()
        return max(0.01, wait)

    def _other_hold(self, wake: Wake) -> Hold | None:
        """Every hold stands but that for an outage of the service's own Claude."""
        ignored = (self.admit, self._runtime.outage.check)
        holds = (check(wake) for check in self._runtime.admission if check not in ignored)
        return next(filter(None, holds), None)


def setup(runtime: Runtime) -> None:
    channel = Channel(runtime)
    runtime.admission.insert(0, channel.admit)
    runtime.events.on(Reloaded, lambda _: channel.may_have_work.set())
    runtime.status_fields["channel"] = channel.status
    runtime.control.update(
        channel_attach=channel.attach, channel_call=channel.call, channel_permission=channel.permission
    )
