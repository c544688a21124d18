"""The operator's own hooks, and the built-in ones that need no memory. docs/hooks.md describes them."""

from collections.abc import Iterator
from functools import partial

from counsel.config import wording
from counsel.config.load import Config
from counsel.control.records import FeatureStatus
from counsel.features.sandbox.hooks import commands, compaction, failed_compactions, failures
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep


def setup(runtime: Runtime) -> None:
    def status() -> FeatureStatus:
        get = runtime.db.get
        return {"compactions": get(compaction.COUNT, 0), "last_compaction_at": get(compaction.BEGUN_AT)}

    plugs = runtime.plugs
    plugs.claude_hook("PreCompact").add("pre-compact", partial(compaction.pre_compact, runtime))
    plugs.claude_hook("PostToolUse").add("diminishing-returns", failures.on_success)
    plugs.claude_hook("PostToolUseFailure").add("diminishing-returns", partial(failures.on_failure, runtime))
    plugs.session_setup.add("own hooks", partial(commands.add_to_session, runtime))
    plugs.status.add("compactions", status)
    runtime.signals.on(TurnStep, partial(compaction.log_compact, runtime))
    runtime.signals.on(TurnStep, partial(failed_compactions.follow, runtime))
    runtime.signals.on(TurnStep, commands.log_failure)


def check(config: Config) -> Iterator[str]:
    return wording.problems(config)
