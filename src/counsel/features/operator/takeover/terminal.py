"""One attached client, and the wakes that it has been sent.

Each wake gets a turn of its own, and stays claimed until the client answers it.
What is still claimed when the client goes is the service's again.
"""

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

from counsel.claude.spec import ToolResult
from counsel.claude.stream import PermissionRequest
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.envelope import attributes, escape, whole_text
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.runtime.callbacks import check_permission
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller
from counsel.runtime.turn import CallSite, Outcome, Turn
from counsel.store.inbox import Entry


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

    def push(self, session: Session, entry: Entry) -> None:
        runtime = self._runtime
        with runtime.db.transaction():
            turn = runtime.turn_book.new_turn(session, entry, by_terminal=True)
            runtime.turn_book.hand_over(turn, entry.wake.key, [entry])
        self.unanswered.append(turn)
        self._latest = turn
        wake = runtime.prompts.present(entry.wake)
        meta = attributes(wake, redelivered=entry.deliveries > 0)
        meta.pop("source", None)  # Claude Code puts the server's name there
        content = f"{wake.background}\n{escape(whole_text(wake))}".lstrip()
        self._items.put_nowait({"kind": "message", "content": content, "meta": meta})

    async def call(self, tool: str, arguments: Json) -> ToolResult:
        """A reply or reaction answers the message that it names, or else all that its chat has sent."""
        if isinstance(chat := arguments.get("chat_id"), str):
            with suppress(CounselError):  # the tool will say so
                chat = self._runtime.access.chat_id(chat)
        in_chat = [turn for turn in self.unanswered if turn.chat_id == chat]
        named_id = arguments.get("reply_to") or arguments.get("message_id")
        turns = [turn for turn in in_chat if named_id and turn.wakes[0].message_id == named_id] or in_chat
        if chat is None and self._latest:  # such as `finish_task`
            turns = [turn for turn in self.unanswered if turn.chat_id == self._latest.chat_id]
        turn = turns[-1] if turns else self._latest
        # Once Discord's text has reached the client, its calls are an agent's, not an operator's.
        result = await self._runtime.tools.call(tool, arguments, self._caller(turn))
        with self._runtime.db.transaction():
            for answered in turns if turn and not turn.answer.is_owed else ():
                self._runtime.inbox.settle(answered.unsettled, reason="answered from a terminal")
                self._end(answered, Outcome.DONE)
        return result

    def ask_permission(self, request_id: str, request: PermissionRequest) -> None:
        caller = self._caller(self._latest)
        site = CallSite(caller.session, caller.chat_id, by_terminal=True, asker=caller.asker)

        async def relay() -> None:
            decision = await check_permission(self._runtime.plugs, site, request)
            behavior = "allow" if decision and decision.allow else "deny"
            self._items.put_nowait({"kind": "verdict", "request_id": request_id, "behavior": behavior})

        self._approvals.add(task := self._runtime.jobs.background(relay()))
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
                self._end(turn, Outcome.STOPPED)

    def _caller(self, turn: Turn | None) -> Caller:
        return (
            Caller(turn.session, turn.chat_id, turn, asker=turn.asker) if turn else self._runtime.operator()
        )

    def _end(self, turn: Turn, outcome: Outcome) -> None:
        if turn in self.unanswered:
            self.unanswered.remove(turn)
            self._runtime.turn_book.end(turn, outcome)
