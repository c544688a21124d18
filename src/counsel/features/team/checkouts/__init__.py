"""Gives the model each checkout's CLAUDE.md, AGENTS.md and skills, and none of its settings or hooks.

Claude Code loads them only all together. They go with messages and tool results, never in the system
prompt, so the prompt cache holds. A session is told each once, and again when it has changed.
"""

import asyncio
import zlib
from collections.abc import Sequence
from pathlib import Path

from counsel.claude.hooks import added_context
from counsel.core.envelope import tag
from counsel.core.sessions import Session
from counsel.core.types import Json, Wake
from counsel.features.team.checkouts import finding
from counsel.features.team.checkouts.overlap import Overlap
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn

_ROOM_WITH_A_MESSAGE = 60_000  # characters
_ROOM_IN_A_HOOK = 9000  # past 10,000, Claude Code shows only the beginning of a hook's text
_MOST_REMEMBERED = 500
_ABOUT = "Instructions that came with this checkout. Follow them for work in it."


class Checkouts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def with_message(self, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        if turn.is_fresh_session and len(turn.wakes) == len(wakes):
            self._forget(turn.conversation)
        return [await self._news(turn.session, None, _ROOM_WITH_A_MESSAGE)]

    async def after_tool(self, site: CallSite, event: Json) -> Json | None:
        """A command may have cloned a repository, and a file may lie below further instructions."""
        file = event["tool_input"].get("file_path") if isinstance(event["tool_input"], dict) else None
        if event.get("agent_id") or not (file or event["tool_name"] == "Bash"):
            return None
        folder = Path(str(file)).parent if file else Path(event["cwd"])
        news = await self._news(site.session, folder, _ROOM_IN_A_HOOK)
        return added_context(event, news) if news else None

    async def after_compaction(self, site: CallSite, event: Json) -> None:
        if event.get("source") == "compact":
            self._forget(site.conversation)

    def _forget(self, conversation: str) -> None:
        self._runtime.db.put(_key(conversation), None)

    async def _news(self, session: Session, folder: Path | None, room: int) -> str:
        db, conversation = self._runtime.db, session.key
        config = self._runtime.config.for_audience(session.audience)
        found = await asyncio.to_thread(finding.instructions, config, folder)
        told, parts = db.get(_key(conversation), {}), []
        for path, text in found.items():
            checksum = zlib.crc32(text.encode(errors="replace"))
            if told.get(path) == checksum or room <= 0:
                continue
            told[path] = checksum
            shown = text if len(text) <= room else f"{text[:room]}\n… Read the file for the rest."
            parts.append(tag("counsel-checkout", shown, {"file": path, "about": _ABOUT}))
            room -= len(parts[-1])
        if parts:
            db.put(_key(conversation), dict(list(told.items())[-_MOST_REMEMBERED:]))
        return "\n".join(parts)


def _key(conversation: str) -> str:
    return f"checkouts_told:{conversation}"


def setup(runtime: Runtime) -> None:
    checkouts = Checkouts(runtime)
    runtime.plugs.context.add("checkouts", checkouts.with_message)
    runtime.plugs.claude_hook("PostToolUse").add("checkouts", checkouts.after_tool)
    runtime.plugs.claude_hook("PreToolUse").add("shared checkout", Overlap(runtime).before_tool)
    runtime.plugs.claude_hook("SessionStart").add("checkouts", checkouts.after_compaction)
