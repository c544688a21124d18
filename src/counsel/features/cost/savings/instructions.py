"""Puts the workspace's CLAUDE.md in the system prompt, without letting an edit break the prompt cache.

While the cache is warm, the prompt keeps the text that it has, and a change goes along with the next message.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Other
from counsel.core import clock
from counsel.core.audiences import TEAM, may_read
from counsel.core.envelope import note
from counsel.core.limits import CONFIG_BYTES
from counsel.core.sessions import Session
from counsel.core.types import Wake
from counsel.runtime import cache_records
from counsel.runtime.files import read_instructions
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStep
from counsel.runtime.turn import Outcome, Turn

PINNED = "pinned_instructions:"


@dataclass
class _Told:
    text: str | None = None


class Instructions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._version: object = None
        self._text = ""

    def add_to_prompt(self, spec: SessionSpec, session: Session) -> None:
        runtime, conversation = self._runtime, session.key
        if not self._is_for(session):
            return
        pinned = runtime.db.get(PINNED + conversation)
        is_warm = cache_records.load(runtime, conversation).is_warm(clock.now())
        if pinned is None or not is_warm or not runtime.sessions.history(session).session_id:
            text = self._read()
            current = {"in_prompt": text, "known": text}
            if pinned != current and session.is_chat:
                runtime.db.put(PINNED + conversation, current)
        else:
            text = pinned["in_prompt"]
        spec.prompt.append(text and f"# CLAUDE.md in your workspace\n\n{text}")

    async def tell_of_change(self, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
        pinned, told = self._runtime.db.get(PINNED + turn.conversation), turn.state(_Told)
        if pinned is None or turn.by_terminal or not self._is_for(turn.session):
            return []
        if (text := self._read()) == (pinned["known"] if told.text is None else told.text):
            return []
        told.text = text
        return [note(f"CLAUDE.md in your workspace has changed. All that it says now is:\n\n{text}")]

    def on_step(self, step: TurnStep) -> None:
        """A compaction may lose what was told, and little of the cache is left to break."""
        if isinstance(step.event, Other) and step.event.subtype == "compact_boundary":
            self._runtime.db.put(PINNED + step.turn.conversation, None)

    def on_turn_ended(self, event: TurnEnded) -> None:
        key, text = PINNED + event.turn.conversation, event.turn.state(_Told).text
        if text is not None and event.outcome is Outcome.DONE and (pinned := self._runtime.db.get(key)):
            self._runtime.db.put(key, {**pinned, "known": text})

    def _is_for(self, session: Session) -> bool:
        """With `trust_workspace`, Claude Code loads the file itself, but only in the team's workspace."""
        is_loaded = self._runtime.config.agent.trust_workspace and session.audience == TEAM
        return may_read(session.audience, TEAM) and not is_loaded

    def _read(self) -> str:
        """Every message comes this way, and checking where a path leads takes longer than a stat."""
        config = self._runtime.config
        path = config.dirs.workspace / "CLAUDE.md"
        try:
            found = path.stat()
        except OSError:
            return ""
        version = found.st_ino, found.st_ctime_ns, found.st_size, config.agent.sandbox
        if version != self._version:
            self._version, self._text = version, read_instructions(config, path, CONFIG_BYTES)
        return self._text
