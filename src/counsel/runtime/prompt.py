"""What the model is given: once for each process, and with each message."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from counsel.claude.spec import MCP_PREFIX, SessionSpec
from counsel.config.load import Config, read_persona, read_team_instructions
from counsel.core import clock, markup
from counsel.core.envelope import envelope, note, shorten
from counsel.core.errors import ConfigError
from counsel.core.sessions import Session
from counsel.core.types import Json, Wake
from counsel.runtime.background_work import REPORT_HOOK
from counsel.runtime.history import History
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.plugs import Plugs
from counsel.runtime.problems import Problems
from counsel.runtime.tools import ToolTable
from counsel.runtime.turn import Turn
from counsel.shell.environment import environment
from counsel.store.inbox import Entry
from counsel.store.outbox import Outbox
from counsel.store.turns import TurnLog

_ETIQUETTE = Path(__file__).with_name("etiquette.md").read_text("utf-8")
# Claude Code's own schedules would be lost whenever its process goes to sleep.
_DISABLED_TOOLS: tuple[str, ...] = ("CronCreate", "CronDelete", "CronList", "ScheduleWakeup")
# Counsel's `worktree` takes their place, and knows the branch's pull request.
_DISABLED_TOOLS += ("EnterWorktree", "ExitWorktree")
_MOST_RECALLED = 40
_LONG_WAIT = 120.0


@dataclass(kw_only=True)
class Prompts:
    config: Callable[[], Config]
    tools: ToolTable
    outbox: Outbox
    turn_log: TurnLog
    plugs: Plugs
    notes: ModelNotes
    problems: Problems
    _operators_words: list[str] = field(default_factory=list)
    _team_environment: tuple[Config, dict[str, str]] | None = None

    def spec(self, session: Session) -> SessionSpec:
        """The prompt and the tools are the same for every session, so that all share one cached prefix."""
        config = self.config().for_audience(session.audience)
        agent, tools = config.agent, self.tools.offered()
        try:
            self._operators_words = [
                read_persona(config.paths, agent.persona),
                read_team_instructions(config.paths),
            ]
        except ConfigError as error:
            self.problems.report(f"Keeping the earlier persona and instructions: {error}")
        spec = SessionSpec(
            prompt=[
                _ETIQUETTE.format(name=config.name, platform=config.team.platform_name).strip(),
                *self._operators_words,
            ],
            model=agent.model,
            env=dict(self._environment(session)),
            tools=[tool.spec for tool in tools],
            allow=[*agent.permissions.allow, *(MCP_PREFIX + t.name for t in tools if not t.needs_approval)],
            ask=list(agent.permissions.ask),
            deny=list(agent.permissions.deny),
            hook_events=sorted({*self.plugs.claude_hook_events, REPORT_HOOK}),
            disabled_tools=list(_DISABLED_TOOLS),
            settings={
                "cleanupPeriodDays": 400,  # or an agent that slept for a month would lose its transcript
                "includeGitInstructions": False,  # they forbid a push that nobody asked for in so many words
            },
            restart_on=[agent.sandbox, agent.git, agent.claude_path, agent.trust_workspace],
        )
        for plug in self.plugs.session_setup:
            with plug as adjust:
                adjust(spec, session)
        return spec

    def _environment(self, session: Session) -> dict[str, str]:
        """The team's changes only with the config. A private one also depends on what is on the disk."""
        config = self.config()
        if session.audience.is_private:
            return environment(config.for_audience(session.audience))
        if self._team_environment is None or self._team_environment[0] is not config:
            self._team_environment = config, environment(config)
        return self._team_environment[1]

    def present(self, wake: Wake) -> Wake:
        for plug in self.plugs.presenters:
            with plug as change:
                wake = change(wake)
        return replace(wake, meta={**wake.meta, "local_time": _local_time(self.config())})

    async def message(self, turn: Turn, entries: Sequence[Entry], history: History) -> list[Json]:
        """Build the user message for these claimed entries: first the context, and then their envelopes."""
        wakes = [self._with_times(self.present(entry.wake)) for entry in entries]
        parts: list[str | Json] = []
        for plug in self.plugs.context:
            with plug as provide:
                parts += await provide(turn, wakes)
        parts += map(note, self.notes.take(turn.conversation))
        if history.replaces_a_refused_one:
            parts.append(note("The API refused your earlier history, so this session is new. Say so."))
        if any(entry.deliveries > 1 for entry in entries):
            parts.append(note(self._what_was_done(turn)))
        platform, pairs = self.config().team.platform, zip(wakes, entries, strict=True)
        envelopes = (envelope(wake, platform, redelivered=entry.deliveries > 1) for wake, entry in pairs)
        parts.append("\n".join(envelopes))
        return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts if part]

    def _with_times(self, wake: Wake) -> Wake:
        """Give every time in the team's zone. A message that has waited long also says when it was sent."""
        zone, now = self.config().zone, clock.now()
        times = {"time": f"{datetime.fromtimestamp(now, zone):%a %Y-%m-%d %H:%M %z}"}
        if wake.sent_at and now - wake.sent_at > _LONG_WAIT:
            times["sent"] = f"{datetime.fromtimestamp(wake.sent_at, zone):%a %Y-%m-%d %H:%M %z}"
        return replace(wake, text=markup.with_plain_times(wake.text, zone), meta=wake.meta | times)

    def _what_was_done(self, turn: Turn) -> str:
        posts = self.outbox.of_turns(turn.earlier_tries)
        sent = [f"- to {p.chat_id}: {shorten(p.text, 300)}" for p in posts if p.state != "refused"]
        ran = [f"- {step}" for step in self.turn_log.steps(turn.earlier_tries)]
        return "\n".join(
            [
                "Your earlier turn for the messages marked redelivered was cut off. Finish what is left, "
                "and repeat nothing. Only what is listed as sent has reached people. If nothing is left, "
                "end without text.",
                "Already sent:",
                *(sent[-_MOST_RECALLED:] or ["nothing"]),
                "Already run, or begun:",
                *(ran[-_MOST_RECALLED:] or ["nothing"]),
            ]
        )


def _local_time(config: Config) -> str:
    return f"{datetime.fromtimestamp(clock.now(), config.zone):%a %Y-%m-%d %H:%M %z} ({config.zone})"
