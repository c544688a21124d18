"""Questions from a shell. Each has a chat of its own, and is not kept once nobody waits for it."""

import asyncio
import base64
import secrets
from collections import deque
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace

from counsel.chat.local import SHELL
from counsel.core.components import Button, rows
from counsel.core.errors import CounselError
from counsel.core.limits import TEXT_PER_TURN
from counsel.core.log import log
from counsel.core.types import NOTICE_MARK, Json, Post, Wake
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ChunkSettled, TurnEnded
from counsel.runtime.timers import wait_for_event
from counsel.runtime.turn import Outcome
from counsel.store.inbox import State
from counsel.store.outbox import Chunk

_LOOK_FOR_HOLDS_EVERY = 1.0
_BRIEF = (HoldKind.AUDIENCE, HoldKind.NO_PLACE)  # holds that end by themselves


@dataclass
class _Open:
    key: str
    unsent: deque[Json] = field(default_factory=deque)
    changed: asyncio.Event = field(default_factory=asyncio.Event)
    is_answered: bool = False
    fault: str = ""


class Questions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._open: dict[str, _Open] = {}
        runtime.signals.on(TurnEnded, self._turn_ended)
        runtime.signals.on(ChunkSettled, self._chunk_settled)
        runtime.plugs.services.add("leftover questions", self._withdraw_leftovers)

    async def ask(self, text: str) -> AsyncIterator[Json]:
        """Yield each {"answer"}, {"file", "data"} and {"notice"} of the turn. Raise if no answer comes."""
        _check_length(text)
        chat_id = f"{SHELL}:{secrets.token_hex(6)}"
        self._check_can_run(Wake(chat_id, chat_id, text))
        key = self._runtime.chat.local.write(chat_id, text, "operator").id
        question = self._open[chat_id] = _Open(key)
        try:
            while question.unsent or not self._is_over(question):
                if question.unsent:
                    yield question.unsent.popleft()
                else:
                    question.changed.clear()
                    await wait_for_event(question.changed, _LOOK_FOR_HOLDS_EVERY)
        finally:
            del self._open[chat_id]
            self._withdraw(key)

    def _is_over(self, question: _Open) -> bool:
        runtime, name = self._runtime, self._runtime.config.name
        entry = runtime.inbox.get(question.key)
        assert entry
        if entry.state is State.WAITING:
            self._check_can_run(entry.wake)
        if entry.state in (State.WAITING, State.CLAIMED) or runtime.outbox.next_for(entry.wake.chat_id):
            return False
        if question.fault:
            raise CounselError(f"{name}'s turn failed ({question.fault}). See: counselctl doctor {name}")
        if entry.state is not State.DONE:
            raise CounselError(f"{name} did not finish: {entry.reason}. Ask again.")
        if not question.is_answered:
            raise CounselError(f"{name} ended its turn without an answer.")
        return True

    def _check_can_run(self, wake: Wake) -> None:
        runtime, name = self._runtime, self._runtime.config.name
        session = runtime.sessions.for_operator()
        if hold := runtime.wakes.admit(replace(wake, conversation=session.key), but=_BRIEF):
            raise CounselError(
                f"{name} cannot answer now: {hold.reason}. The question is not kept. "
                f"See: counselctl status {name}"
            )

    def _turn_ended(self, event: TurnEnded) -> None:
        if (question := self._open.get(event.turn.chat_id)) is None:
            return
        if event.fault:
            cause = f"{event.fault.kind.replace('_', ' ')}: {event.fault.detail}".rstrip(": ")
            question.fault = self._runtime.redactor.mask(cause)
        if event.outcome is not Outcome.DONE:
            self._withdraw(question.key)
        question.changed.set()

    def _chunk_settled(self, event: ChunkSettled) -> None:
        if event.chunk.chat_id.startswith(f"{SHELL}:"):
            # The notice of a hold promises an answer later, which a question from a shell does not get.
            if not (event.key or "").startswith("hold:"):
                self._show(event.chunk)
            if question := self._open.get(event.chunk.chat_id):
                question.changed.set()

    def _show(self, chunk: Chunk) -> None:
        runtime, text, notices = self._runtime, chunk.text, []
        stored = runtime.local_messages
        files = tuple(
            filter(None, (stored.file(file.id) for file in stored.files_of(chunk.message_id or "")))
        )
        if buttons := rows(*(Button(**fields) for fields in chunk.body.get("buttons", ()))):
            home, key = runtime.config.agent.home_channel, f"{SHELL}:{chunk.id}"
            post = Post(home, text, files=files, components=buttons, key=key)
            runtime.delivery.post(post, is_notice=text.startswith(NOTICE_MARK))
            notices = ["That has buttons, so it is posted in the home channel too."]
        if (question := self._open.get(chunk.chat_id)) is None:
            log("ask", f"Said after its `counselctl ask` had ended: {text}", chat_id=chunk.chat_id)
            return
        if text.startswith(NOTICE_MARK):
            notices.insert(0, text.removeprefix(NOTICE_MARK))
        else:
            question.is_answered = True
            question.unsent.append({"answer": text})
        question.unsent.extend({"file": f.name, "data": base64.b64encode(f.data).decode()} for f in files)
        question.unsent.extend({"notice": notice} for notice in notices)

    def _withdraw(self, key: str) -> None:
        entry = self._runtime.inbox.get(key)
        if entry and entry.state is State.WAITING:
            self._runtime.inbox.drop([entry], entry.reason or "its `counselctl ask` has ended")
            self._runtime.poke()

    async def _withdraw_leftovers(self) -> None:
        """Whoever asked the last launcher saw it fail, and may well ask again."""
        for entry in self._runtime.inbox.in_state(State.WAITING):
            if entry.wake.key.startswith(f"{SHELL}:") and entry.wake.chat_id not in self._open:
                self._withdraw(entry.wake.key)


def _check_length(text: str) -> None:
    if not text.strip():
        raise CounselError("The question is empty. Give it as TEXT, or as - and on stdin.")
    if len(text) > TEXT_PER_TURN:
        raise CounselError(
            f"The question is over the limit of {TEXT_PER_TURN:,} characters. "
            "Put the text in the agent's workspace, and name the file."
        )
