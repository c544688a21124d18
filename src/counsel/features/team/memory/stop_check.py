"""stop-check: asks for a session note after `memory.note_interval` of work.

Only turns that use a tool for work count, with the short pauses between them. Nothing here starts a turn.
"""

from dataclasses import asdict, dataclass, field

from counsel.claude.hooks import added_context
from counsel.config.wording import wording
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.core.envelope import note
from counsel.core.types import Json
from counsel.features.team.memory import layout
from counsel.features.team.memory.service import EntryWritten
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStarted
from counsel.runtime.turn import CallSite, Turn

_LONGEST_PAUSE = 300.0
_KEY = "unnoted_work:"


@dataclass(frozen=True)
class Work:
    """What has been done since the last note."""

    seconds: float = 0.0
    until: float | None = None

    def plus(self, start: float, end: float) -> "Work":
        pause = 0.0 if self.until is None else min(_LONGEST_PAUSE, start - self.until)
        return Work(self.seconds + max(0.0, pause + end - start), end)


@dataclass
class _Stretch:
    """The part of a turn that no note covers."""

    since: float = field(default_factory=clock.now)
    steps_before: int = 0
    reminded_at: float = 0.0


class StopCheck:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def on_turn_started(self, event: TurnStarted) -> None:
        event.turn.state(_Stretch)

    def on_turn_ended(self, event: TurnEnded) -> None:
        if work := self._work(event.turn):
            self._runtime.db.put(_KEY + event.turn.conversation, asdict(work))

    def on_written(self, event: EntryWritten) -> None:
        if event.text and layout.is_note_file(event.file):
            self._begin_again(event.conversation, event.turn)

    async def on_stop(self, site: CallSite, event: Json) -> Json | None:
        config, turn = self._runtime.config, site.turn
        if not (config.agent.hooks.stop_check and turn) or event.get("stop_hook_active"):
            return None
        if (work := self._work(turn)) is None or work.seconds < config.agent.memory.note_interval:
            return None
        self._runtime.answering.finish(turn, event.get("last_assistant_message") or "")
        self._begin_again(turn.conversation, turn)  # an agent that declines is not asked at every turn
        reason = wording(config, "stop-check", worked=format_duration(work.seconds))
        return {"decision": "block", "reason": note(reason)}

    async def on_tool_used(self, site: CallSite, event: Json) -> Json | None:
        """A turn can run for hours without a stop."""
        config, turn, now = self._runtime.config, site.turn, clock.now()
        if not (config.agent.hooks.stop_check and turn) or event.get("agent_id"):
            return None
        stretch = turn.state(_Stretch)
        if now - max(stretch.since, stretch.reminded_at) < max(
            _LONGEST_PAUSE, config.agent.memory.note_interval
        ):
            return None
        stretch.reminded_at = now
        return added_context(
            event, note(wording(config, "note-due", worked=format_duration(now - stretch.since)))
        )

    def _work(self, turn: Turn) -> Work | None:
        """With this turn's. None if it has done nothing new."""
        stretch = turn.state(_Stretch)
        if self._steps(turn) <= stretch.steps_before:
            return None
        return Work(**self._runtime.db.get(_KEY + turn.conversation, {})).plus(stretch.since, clock.now())

    def _begin_again(self, conversation: str, turn: Turn | None) -> None:
        self._runtime.db.put(_KEY + conversation, None)
        if turn:
            stretch = turn.state(_Stretch)
            stretch.since, stretch.steps_before, stretch.reminded_at = clock.now(), self._steps(turn), 0.0

    def _steps(self, turn: Turn) -> int:
        return len(self._runtime.turn_log.steps([turn.id]))
