"""Tells a session when it starts to change a checkout in which another one is working."""

import re
import time
from dataclasses import dataclass, field
from pathlib import Path

from counsel.claude.hooks import added_context
from counsel.core.envelope import note
from counsel.core.types import Json
from counsel.runtime.checkouts import EDITORS, named_by
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn

_CHANGES_COUNT_FOR = 1800.0  # seconds; work goes on over several turns
# A guess. A miss only costs the warning, and a false hit one sentence.
_WRITES = re.compile(
    r"(?<![0-9&>])>>?(?!>|&| ?/dev/null)|\bsed +-\w*i|(?<![\w-])(?:rm|mv|cp|touch|tee|patch)\s"
    r"|\bgit\b[^|;&]*\s(?:add|am|apply|checkout|cherry-pick|clean|commit|merge|pull|rebase|reset|restore"
    r"|stash|switch)\b"
)
_WARNING = (
    "Your session in the chat {chat_id} is working in the checkout {checkout} too, so you would change each "
    "other's files and branch. Get a checkout of your own with the `worktree` tool, and work there."
)


@dataclass
class _Use:
    chat_id: str
    turn: Turn | None
    changed_at: float | None

    @property
    def is_current(self) -> bool:
        is_running = self.turn is not None and self.turn.outcome is None
        return is_running or (
            self.changed_at is not None and time.monotonic() < self.changed_at + _CHANGES_COUNT_FOR
        )


@dataclass
class _Warned:
    checkouts: set[Path] = field(default_factory=set)


class Overlap:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._uses: dict[tuple[Path, str], _Use] = {}  # by checkout and conversation

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        if event["tool_name"] not in (*EDITORS, "Bash"):
            return None
        is_change = event["tool_name"] in EDITORS or _WRITES.search(str(event["tool_input"].get("command")))
        workspace = self._runtime.config.for_audience(site.session.audience).dirs.workspace
        self._uses = {key: use for key, use in self._uses.items() if use.is_current}
        warnings, warned = [], site.turn.state(_Warned).checkouts if site.turn else set()
        for checkout in named_by(event, [workspace]):
            own = self._uses.pop((checkout, site.conversation), None)
            other = next((use for (place, _), use in self._uses.items() if place == checkout), None)
            if other and is_change and checkout not in warned:
                warned.add(checkout)
                warnings.append(_WARNING.format(chat_id=other.chat_id, checkout=checkout))
            changed_at = time.monotonic() if is_change else own.changed_at if own else None
            self._uses[checkout, site.conversation] = _Use(site.chat_id, site.turn, changed_at)
        return added_context(event, note("\n".join(warnings))) if warnings else None
