"""The latest of what the agent heard, did and said. No reader can slow it.

Each line that belongs to a turn also goes to the history on disk.
"""

import asyncio
import json
from collections import deque
from collections.abc import AsyncIterator

from counsel.claude import stream as claude
from counsel.claude.spec import MCP_PREFIX
from counsel.control.records import TranscriptLine
from counsel.core import clock
from counsel.core.envelope import shorten
from counsel.core.types import NOTICE_MARK, Wake
from counsel.features.operator.console.history import ERASE_TIMER, TurnHistory
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ChunkSettled, HandedOver, MessageDeleted, TurnEnded, TurnStep

_LINES_KEPT = 300
_LONGEST_LINE = 4000


class Transcript:
    def __init__(self, runtime: Runtime, history: TurnHistory) -> None:
        self._runtime = runtime
        self._history = history
        self._lines: deque[TranscriptLine] = deque(maxlen=_LINES_KEPT)
        self._count = 0
        self._grew = asyncio.Event()
        self._is_closed = False
        runtime.signals.on(HandedOver, self._heard)
        runtime.signals.on(TurnStep, self._stepped)
        runtime.signals.on(ChunkSettled, self._posted)
        runtime.signals.on(TurnEnded, self._ended)
        runtime.signals.on(MessageDeleted, self._deleted)
        runtime.timers.on(ERASE_TIMER, history.erase_removed, needs_chat=False)
        runtime.plugs.services.add("transcript", self._close_with_the_runtime)

    async def follow(self, lines: int | None = None) -> AsyncIterator[TranscriptLine]:
        """That many of the latest lines, or all that are kept, and then each new one."""
        position = self._count - min(len(self._lines), _LINES_KEPT if lines is None else lines)
        while not self._is_closed:
            behind = self._count - position
            if (lost := behind - len(self._lines)) > 0:
                position += lost
                yield self._line("gap", "", f"{lost} lines went by faster than they were read")
            elif behind:
                position += 1
                yield self._lines[-behind]
            else:
                self._grew.clear()
                await self._grew.wait()

    def _heard(self, event: HandedOver) -> None:
        for wake in (entry.wake for entry in event.entries):
            author = wake.meta.get("user", wake.source.cause)
            self._add(event.turn.id, "message", wake.chat_id, _as_heard(wake), author)

    def _deleted(self, event: MessageDeleted) -> None:
        if entry := event.entry:
            wake = entry.wake
            text = self._line("message", wake.chat_id, _as_heard(wake))["text"]
            self._history.remove_message(entry.id, {text, wake.text[:_LONGEST_LINE]})
            for line in self._lines:
                if (line["kind"], line["chat_id"], line["text"]) == ("message", wake.chat_id, text):
                    line["text"] = "(deleted)"

    def _stepped(self, step: TurnStep) -> None:
        turn_id, chat_id = step.turn.id, step.turn.chat_id
        match step.event:
            case claude.Said(text):
                self._add(turn_id, "text", chat_id, text)
            case claude.ToolUsed(_, name, arguments):
                shown = json.dumps(self._runtime.redactor.mask_json(arguments), ensure_ascii=False)
                self._add(turn_id, "tool", chat_id, shown, name.removeprefix(MCP_PREFIX))
            case claude.ToolFinished(_, is_error, text):
                self._add(turn_id, "error" if is_error else "result", chat_id, text)
            case claude.Other("compact_boundary"):
                self._add(turn_id, "notice", chat_id, "The conversation was compacted.")

    def _posted(self, event: ChunkSettled) -> None:
        chunk, text = event.chunk, event.chunk.text
        turn_id = self._runtime.outbox.turn_of(chunk)
        if chunk.state == "refused":
            self._add(turn_id, "error", chunk.chat_id, f"Not posted. {chunk.error}")
        else:
            kind = "notice" if text.startswith(NOTICE_MARK) else "reply"
            self._add(turn_id, kind, chunk.chat_id, text.removeprefix(NOTICE_MARK))
            for file in self._runtime.local_messages.files_of(chunk.message_id or ""):
                self._add(turn_id, "file", chunk.chat_id, file.id, file.name)

    def _ended(self, event: TurnEnded) -> None:
        turn, fault = event.turn, event.fault
        why = f" ({fault.kind}: {fault.detail})" if fault else ""
        self._add(
            turn.id if fault else None,
            "turn",
            turn.chat_id,
            f"{turn.id} {event.outcome}{why}, ${turn.cost_usd:.4f}",
        )

    def _add(self, turn_id: int | None, kind: str, chat_id: str, text: str, name: str = "") -> None:
        line = self._line(kind, chat_id, text, name)
        self._lines.append(line)
        self._count += 1
        self._grew.set()
        if turn_id is not None:
            self._history.add(turn_id, line)

    def _line(self, kind: str, chat_id: str, text: str, name: str = "") -> TranscriptLine:
        runtime = self._runtime
        channel, text = runtime.chat.directory.channel_name(chat_id), runtime.redactor.mask(text)
        return {
            "at": clock.now(),
            "agent": runtime.config.name,
            "kind": kind,
            "chat_id": chat_id,
            "chat": f"#{channel}" if channel else chat_id,
            "name": name,
            "text": text if kind == "reply" else shorten(text, _LONGEST_LINE),  # the dashboard shows it whole
        }

    async def _close_with_the_runtime(self) -> None:
        """After a fault of the disk the launcher builds a new runtime, and readers must turn to that."""
        try:
            await asyncio.Event().wait()
        finally:
            self._is_closed = True
            self._grew.set()


def _as_heard(wake: Wake) -> str:
    return " ".join([wake.text, *(f"[{file.name}]" for file in wake.attachments)])
