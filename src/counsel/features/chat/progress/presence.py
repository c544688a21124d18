"""The line under the bot's name. Everyone in the server sees it, so it names no chat and no task."""

import asyncio
from typing import Literal

from counsel.chat import platform
from counsel.chat.incoming import CaughtUp
from counsel.runtime import signals
from counsel.runtime.board import BoardChanged
from counsel.runtime.refreshing import keep_fresh
from counsel.runtime.runtime import Runtime

_GATHER_SECONDS = 0.5  # a turn shorter than this shows no change
_UPDATE_SECONDS = 4.0  # with that, within Discord's five changes in twenty seconds

Look = tuple[Literal["online", "idle", "dnd"], str]


class Presence:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._shown: Look | None = None
        changes = (
            CaughtUp,
            signals.EntryChanged,
            signals.TurnStarted,
            signals.TurnEnded,
            BoardChanged,
        )
        keep_fresh(runtime, "presence", self._show, after=changes, gather=_GATHER_SECONDS, at_start=False)

    async def _show(self) -> None:
        adapter = self._runtime.chat.platform
        if isinstance(adapter, platform.Presence) and (look := self._look()) != self._shown:
            await adapter.set_presence(*look)
            self._shown = look
            await asyncio.sleep(_UPDATE_SECONDS)

    def _look(self) -> Look:
        now, conversations = self._runtime.reporter.status(), self._runtime.conversations.values()
        if any(c.turn and not c.turn.open_questions for c in conversations):
            return "online", "Working"
        if now.get("halted"):
            return "dnd", "Paused: the team is halted"
        if now.get("paused"):
            return "dnd", "Paused"
        if now.get("approvals"):
            return "idle", "Waiting for an answer"
        if now["state"] == "held":
            return "idle", "Waiting: messages are held"
        return "online", "Idle"
