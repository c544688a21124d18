"""One attached client, and the wakes that it has been sent.

Each wake gets a turn of its own, and stays claimed until the client answers it.
What is still claimed when the client goes is the service's again.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from typing import Any

from counsel.claude.events import PermissionRequest
from counsel.claude.spec import ToolResult
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.envelope import attributes, escape
from counsel.core.types import Json
from counsel.features.approvals import ask_approver
from counsel.runtime.events import HandedOver
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller
from counsel.runtime.turn import Turn
from counsel.store.inbox import Entry

CAUSE = "terminal"


class Terminal:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._items: asyncio.Queue[Json | None] = asyncio.Queue()
        self._approvals: set[asyncio.Future[Any]] = set()
        self._latest: Turn | None = None
        self.id = secrets.token_hex(8)
        self.since = clock.now()
        self.unanswered: list[Turn] = []

    async def items(self) -> AsyncIterator[Json]:
        yield {"kind": "attached", "id": self.id}
        while item := await self._items.get():
            yield item

    async def push(self, entry: Entry) -> None:
        runtime, wake = self._runtime, entry.wake
        with runtime.db.transaction():
            turn = Turn(
                runtime.turns.begin(wake.conversation, wake.chat_id, CAUSE),
                wake.conversation,
                wake.chat_id,
                wake.cause,
                addressed=wake.addressed,
                wakes=[wake],
                earlier_tries={row["id"] for row in runtime.turns.that_handled([entry.id])},
            )
            turn.pending[wake.key] = runtime.inbox.claim([entry], turn.id)
        self.unanswered.append(turn)
        self._latest = turn
        runtime.events.emit(HandedOver(turn, tuple(turn.unsettled)))
        [wake] = await runtime.prompts.prepare([wake])
        meta = attributes(wake, redelivered=entry.deliveries > 0)
        del meta["source"]  # Claude Code puts the server's name there
        self._items.put_nowait({"kind": "message", "content": escape(wake.text), "meta": meta})

    async def call(self, tool: str, arguments: Json) -> ToolResult:
        """A reply or reaction answers the message that it names, or else all that its chat has sent."""
        in_chat = [turn for turn in self.unanswered if turn.chat_id == arguments.get("chat_id")]
        named_id = arguments.get("reply_to") or arguments.get("message_id")
        turns = [turn for turn in in_chat if named_id and turn.wakes[0].message_id == named_id] or in_chat
        turn = turns[-1] if turns else self._latest
        # Once Discord's text has reached the client, its calls are an agent's, not an operator's.
        result = await self._runtime.tools.call(tool, arguments, Caller(turn, is_operator=turn is None))
        with self._runtime.db.transaction():
            for answered in turns if turn and turn.has_answered else ():
                self._runtime.inbox.settle(answered.unsettled, reason="answered from a terminal")
                self._end(answered, "done")
        return result

    def ask_permission(self, request_id: str, request: PermissionRequest) -> None:
        chat_id = self._latest.chat_id if self._latest else self._runtime.config.agent.home_channel

        async def relay() -> None:
            decision = await ask_approver(self._runtime, request, chat_id)
            behavior = "allow" if decision.allow else "deny"
            self._items.put_nowait({"kind": "verdict", "request_id": request_id, "behavior": behavior})

        self._approvals.add(task := self._runtime.background(relay()))
        task.add_done_callback(self._approvals.discard)

    def tell_who_waits(self) -> None:
        """The client may have dropped a message, which the protocol would not tell."""
        runtime, limit = self._runtime, self._runtime.config.agent.stall_timeout
        text = (
            f"Somebody has taken my place from a terminal, and has not answered for "
            f"{format_duration(limit)}. I will answer once they leave."
        )
        for turn in self.unanswered:
            if turn.addressed and clock.now() - max(self.since, turn.unsettled[0].created_at) >= limit:
                key = f"terminal:{self.id}:{turn.chat_id}"
                runtime.delivery.notice(turn.chat_id, text, key=key, reply_to=turn.wakes[0].message_id)

    def close(self) -> None:
        self._items.put_nowait(None)
        for approval in tuple(self._approvals):
            approval.cancel()
        with self._runtime.db.transaction():
            for turn in tuple(self.unanswered):
                self._runtime.inbox.release(turn.unsettled, "a terminal left it unanswered")
                self._end(turn, "stopped")

    def _end(self, turn: Turn, outcome: str) -> None:
        if turn in self.unanswered:
            self.unanswered.remove(turn)
        self._runtime.turns.end(turn.id, outcome)
