"""The launcher's side of `counselctl mcp NAME --channel`: a terminal gets the team's wakes.

It has one context for all of them, so the agent's own Claude goes on answering private chats.
"""

import asyncio
import json
import math
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import asdict
from fnmatch import fnmatchcase

from counsel.chat.incoming import CaughtUp
from counsel.claude.spec import MCP_PREFIX, MCP_SERVER
from counsel.claude.stream import PermissionRequest
from counsel.control.records import FeatureStatus
from counsel.core import clock
from counsel.core.audiences import TEAM, may_read
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.sources import Source
from counsel.core.types import Hold, Json, Wake
from counsel.features.operator.takeover.terminal import Terminal
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded
from counsel.runtime.timers import wait_for_event
from counsel.store.inbox import State

_TAKEN = Hold("a terminal has taken over")
_OF_OUR_OWN_CLAUDE = (
    HoldKind.TAKEOVER,
    HoldKind.OUTAGE,
    HoldKind.NO_PLACE,
)  # holds that do not bind a terminal
_MOST_UNANSWERED = 1000
_LOOK_AGAIN = 30.0


class Takeover:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._terminal: Terminal | None = None
        self.may_have_work = asyncio.Event()

    def admit(self, wake: Wake) -> Hold | None:
        """The turn loop asks whenever a wake may have become able to run, which is when we look too."""
        if self._terminal is None or self._runtime.audiences.of(wake.chat_id).is_private:
            return None
        self.may_have_work.set()
        return _TAKEN

    def status(self) -> FeatureStatus:
        terminal = self._terminal
        return {
            "channel": {"since": terminal.since, "unanswered": len(terminal.unanswered)} if terminal else None
        }

    async def attach(self) -> AsyncIterator[Json]:
        runtime = self._runtime
        if self._terminal:
            raise CounselError(f"Another terminal has taken over {runtime.config.name}. Close it first.")
        terminal = self._terminal = Terminal(runtime)
        # As one of the runtime's tasks, it ends before the database closes.
        serving = runtime.jobs.spawn(self._serve(terminal))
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
                wait = self._send_waiting(terminal)
                terminal.tell_who_waits()
                await wait_for_event(self.may_have_work, wait)
        finally:
            self._terminal = None
            terminal.close()
            log("channel", "The terminal has left")
            runtime.poke()

    def _send_waiting(self, terminal: Terminal) -> float:
        """Returns how long to wait before looking again, if nothing else happens."""
        runtime, wait = self._runtime, _LOOK_AGAIN
        for entry in runtime.inbox.in_state(State.WAITING):
            is_full = len(terminal.unanswered) >= _MOST_UNANSWERED
            if is_full:
                break
            session = runtime.sessions.get(entry.wake.conversation)
            if session is None or not may_read(TEAM, session.audience):
                continue
            if entry.wake.is_command or entry.wake.source is Source.BACKGROUND:
                continue
            if hold := runtime.wakes.admit(entry.wake, but=_OF_OUR_OWN_CLAUDE):
                runtime.wakes.tell_held(entry.wake.chat_id, hold)
                wait = min(wait, (hold.until or math.inf) - clock.now())
            elif runtime.preparation.is_ready(entry.wake):
                terminal.push(session, entry)
                runtime.conversation(session).poke()
        return max(0.01, wait)


def setup(runtime: Runtime) -> None:
    takeover, plugs = Takeover(runtime), runtime.plugs
    plugs.admission.add(HoldKind.TAKEOVER, takeover.admit)
    for kind in (Reloaded, CaughtUp):
        runtime.signals.on(kind, lambda _: takeover.may_have_work.set())
    plugs.status.add("takeover", takeover.status)
    plugs.control.add("channel_attach", takeover.attach)
    plugs.control.add("channel_call", takeover.call)
    plugs.control.add("channel_permission", takeover.permission)
