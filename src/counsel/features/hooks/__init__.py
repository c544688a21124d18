"""The six built-in hooks, and the operator's own. docs/hooks.md describes them."""

from collections.abc import Iterator
from functools import partial

from counsel.config.load import Config
from counsel.features.hooks import commands, compaction, failures, injection, wording
from counsel.features.hooks.notes import StopCheck
from counsel.features.memory.service import EntryWritten
from counsel.runtime.events import TurnEnded, TurnStarted, TurnStep
from counsel.runtime.runtime import ClaudeHook, Runtime


def setup(runtime: Runtime) -> None:
    stop_check = StopCheck(runtime)
    hooks: dict[str, list[ClaudeHook]] = {
        "SessionStart": [partial(injection.post_compact, runtime)],
        "PreCompact": [partial(compaction.pre_compact, runtime)],
        "PostToolUse": [failures.on_success, stop_check.on_tool_used],
        "PostToolUseFailure": [partial(failures.on_failure, runtime)],
        "Stop": [stop_check.on_stop],
    }
    for event, handlers in hooks.items():
        runtime.claude_hooks.setdefault(event, []).extend(handlers)
    runtime.context.append(partial(injection.session_start, runtime))
    runtime.session_setup.append(partial(commands.add_to_session, runtime))
    runtime.events.on(TurnStarted, stop_check.on_turn_started)
    runtime.events.on(TurnEnded, stop_check.on_turn_ended)
    runtime.events.on(EntryWritten, stop_check.on_written)
    runtime.events.on(TurnStep, partial(compaction.log_compact, runtime))
    runtime.events.on(TurnStep, commands.log_failure)
    runtime.status_fields["compactions"] = lambda: runtime.db.get(compaction.COUNT, 0)
    runtime.status_fields["last_compaction_at"] = lambda: runtime.db.get(compaction.BEGUN_AT)


def check(config: Config) -> Iterator[str]:
    return wording.problems(config)
