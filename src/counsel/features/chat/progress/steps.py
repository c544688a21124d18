"""Follows a turn's events, and words how far it has come."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

from counsel.claude import stream as claude
from counsel.core.costs import dollars
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.types import Json

# Never `command`, `url` or `pattern`: any of them can hold a password that nobody has declared a secret.
_TELLING_ARGUMENTS = ("description", "file_path", "notebook_path")
_MARKS = {"completed": "✅", "in_progress": "▶️"}
_MOST_TO_DOS = 8
_CREATED = re.compile(r"Task #(\w+)")


@dataclass
class Steps:
    running: dict[str, claude.ToolUsed] = field(default_factory=dict)
    to_dos: dict[str, Json] = field(default_factory=dict)  # `subject` and `status`, by id
    is_compacting: bool = False

    def follow(self, event: claude.Event) -> None:
        match event:
            case claude.ToolUsed(tool_id):
                self.running[tool_id] = event
            case claude.ToolFinished(tool_id, is_error, text):
                if (call := self.running.pop(tool_id, None)) and not is_error:
                    self._update_to_dos(call, text)
            case claude.Other("status", data):
                self.is_compacting = data.get("status") == "compacting"

    def render(self, seconds: float, usd: float, mask: Callable[[str], str], *, is_waiting: bool) -> str:
        def quoted(text: object, length: int) -> str:
            # Masked before it is cut, or part of a secret would be left.
            one_line = " ".join(mask(str(text)).replace("`", "'").split())
            return f"`{shorten(one_line, length)}`".encode(errors="replace").decode()

        step = "Compacting the conversation" if self.is_compacting else "Thinking"
        if call := next(reversed(self.running.values()), None):
            detail = next(filter(None, map(call.input.get, _TELLING_ARGUMENTS)), None)
            step = quoted(f"{call.name.rpartition('__')[2]}{f': {detail}' if detail else ''}", 150)
        state = "Waiting for an answer" if is_waiting else "Working"
        lines = [f"**{state}** · {format_duration(seconds)} · {dollars(usd)}", step]
        items = list(self.to_dos.values())
        first_open = next((n for n, item in enumerate(items) if item["status"] != "completed"), len(items))
        start = max(0, min(first_open - 1, len(items) - _MOST_TO_DOS))
        for item in items[start : start + _MOST_TO_DOS]:
            lines.append(f"{_MARKS.get(item['status'], '⬜')} {quoted(item['subject'], 80)}")
        if len(items) > _MOST_TO_DOS:
            lines.append(f"-# {sum(item['status'] == 'completed' for item in items)} of {len(items)} done")
        return "\n".join(lines)

    def _update_to_dos(self, call: claude.ToolUsed, result: str) -> None:
        """Claude Code has two kinds of to-do tool. It has checked their arguments by now."""
        given = call.input
        if call.name == "TodoWrite" and not call.by_subagent:
            listed = enumerate(given["todos"])
            self.to_dos = {
                str(n): {"subject": item["content"], "status": item["status"]} for n, item in listed
            }
        elif call.name == "TaskCreate" and (created := _CREATED.match(result)):
            self.to_dos[created[1]] = {"subject": given["subject"], "status": "pending"}
        elif call.name == "TaskUpdate" and (task_id := str(given.get("taskId"))) in self.to_dos:
            self.to_dos[task_id] |= {key: given[key] for key in ("subject", "status") if key in given}
            if given.get("status") == "deleted":
                del self.to_dos[task_id]
