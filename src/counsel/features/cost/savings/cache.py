"""Follows each conversation's use of the prompt cache, and chooses the cache's lifetime."""

from dataclasses import dataclass

from counsel.claude import stream as claude
from counsel.claude.spec import SessionSpec
from counsel.config.credentials import ANTHROPIC_KEY
from counsel.core import caching, clock
from counsel.core.limits import DAY, KEEP_RECORDS
from counsel.core.sessions import Session
from counsel.runtime import cache_records
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded, TurnStep
from counsel.runtime.turn import Turn
from counsel.shell.environment import cloud_of

_VARIABLE = "CLAUDE_CODE_PROMPT_CACHE_TTL"


@dataclass
class _Request:
    """The latest that was reported. It is the agent's own, and no subagent's, if the agent acts next."""

    usage: claude.Usage | None = None
    began: float = 0.0
    is_counted: bool = False


class Cache:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def choose_lifetime(self, spec: SessionSpec, session: Session) -> None:
        config = self._runtime.config
        if config.agent.cache != "auto":
            spec.env.setdefault(_VARIABLE, config.agent.cache)
        # A subscription gets an hour by itself, and a cloud provider may not offer it for the model.
        elif ANTHROPIC_KEY in config.secrets and not cloud_of(spec.env):
            record = cache_records.load(self._runtime, session.key)
            goes_on = record.returns or session.is_chat
            spec.env.setdefault(_VARIABLE, "1h" if record.prefers_long and goes_on else "5m")

    def on_step(self, step: TurnStep) -> None:
        turn, request = step.turn, step.turn.state(_Request)
        match step.event:
            case claude.Usage(request_id) as usage:
                if request.usage is None or request.usage.request_id != request_id:
                    request.usage, request.began, request.is_counted = usage, clock.now(), False
            case claude.StoppedWriting() | claude.ToolUsed(parent=None):
                if request.usage and not request.is_counted and caching.is_cached(request.usage.tokens):
                    request.is_counted = True
                    self._count(turn, request.usage, request.began)
            case claude.Other("compact_boundary"):
                record = cache_records.load(self._runtime, turn.conversation)
                cache_records.save(self._runtime, turn.conversation, caching.after_compaction(record))

    def on_turn_ended(self, event: TurnEnded) -> None:
        self._runtime.db.execute("DELETE FROM cache_days WHERE day < ?", (clock.now() - KEEP_RECORDS) // DAY)

    def _count(self, turn: Turn, usage: claude.Usage, began: float) -> None:
        runtime, day = self._runtime, int(began // DAY)
        record = cache_records.load(runtime, turn.conversation)
        with runtime.db.transaction():
            cache_records.save(
                runtime, turn.conversation, caching.after_request(record, usage.model, usage.tokens, began)
            )
            runtime.db.execute(
                "INSERT INTO cache_days VALUES (?1, ?2, ?3)"
                " ON CONFLICT DO UPDATE SET tokens = tokens + ?2, from_cache = from_cache + ?3",
                *(day, caching.size_of(usage.tokens), usage.tokens.get("cache_read_input_tokens") or 0),
            )
