"""Asks the agent for a lesson after it was stopped, or after a hard task. Nothing here starts a turn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from counsel.claude.stream import ToolFinished
from counsel.config.wording import wording
from counsel.core import clock
from counsel.core.envelope import note
from counsel.core.sources import Source
from counsel.core.types import Json, Wake
from counsel.features.team.memory import layout
from counsel.features.team.memory.service import EntryWritten
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStep
from counsel.runtime.turn import CallSite, Outcome, Turn

_MANY_CALLS = 25
_MANY_FAILURES = 3


@dataclass
class Effort:
    """A turn's tool calls, without those of its subagents."""

    calls: int = 0
    failures: int = 0
    last_has_failed: bool = False
    has_reflected: bool = False

    @property
    def was_hard(self) -> bool:
        """It was long, or it got past several failures."""
        return self.calls >= _MANY_CALLS or (self.failures >= _MANY_FAILURES and not self.last_has_failed)


class Reflection:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stopped_in: set[str] = set()  # the chats whose last turn was stopped

    def on_step(self, step: TurnStep) -> None:
        if isinstance(step.event, ToolFinished) and not step.event.parent:
            effort = step.turn.state(Effort)
            effort.calls += 1
            effort.failures += step.event.is_error
            effort.last_has_failed = step.event.is_error

    def on_written(self, event: EntryWritten) -> None:
        if event.turn and event.file == layout.reflections(self._runtime.config.name):
            event.turn.state(Effort).has_reflected = True

    def on_turn_ended(self, event: TurnEnded) -> None:
        self._stopped_in.discard(event.turn.chat_id)
        if event.outcome is Outcome.STOPPED:
            self._stopped_in.add(event.turn.chat_id)

    async def after_stop(self, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        """What a person says after stopping a turn is likely a correction."""
        is_likely = turn.chat_id in self._stopped_in and any(wake.source is Source.PERSON for wake in wakes)
        if is_likely and self._take_turn("correction"):
            return [note(wording(self._runtime.config, "reflect-correction"))]
        return []

    async def after_hard_task(self, site: CallSite, event: Json) -> Json | None:
        config, turn = self._runtime.config, site.turn
        if not (config.agent.hooks.stop_check and turn) or event.get("stop_hook_active"):
            return None
        effort = turn.state(Effort)
        if effort.has_reflected or not effort.was_hard or not self._take_turn("task"):
            return None
        self._runtime.answering.finish(turn, event.get("last_assistant_message") or "")
        return {"decision": "block", "reason": note(wording(config, "reflect-task"))}

    def _take_turn(self, occasion: Literal["correction", "task"]) -> bool:
        """Whether it may ask now. If so, that is noted. A clock that went back does not put it off."""
        every, key = self._runtime.config.agent.memory.reflect_every, f"reflection_after_{occasion}"
        if not every or abs(clock.now() - self._runtime.db.get(key, 0)) < every:
            return False
        self._runtime.db.put(key, clock.now())
        return True
