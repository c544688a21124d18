"""The record of who asked, which tools ran, who approved, and who changed access, budgets or memory."""

from functools import partial
from typing import cast

from counsel.control.audit import AuditRecord
from counsel.features.operator.audit.recorder import PRUNE_TIMER, Recorder
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, HandedOver, PersonErased, Reloaded
from counsel.store.audit import AuditLog


def setup(runtime: Runtime) -> None:
    record, plugs = AuditLog(runtime.db), runtime.plugs
    recorder = Recorder(runtime, record)

    def latest(
        person: str | None = None, since: float = 0, before: int | None = None, limit: int = 200
    ) -> list[AuditRecord]:
        """Newest first. `before` is a row's id, for the next page."""
        return cast(list[AuditRecord], record.latest(person, since, before, limit))

    runtime.signals.on(Acted, recorder.on_acted)
    runtime.signals.on(HandedOver, recorder.on_handed_over)
    runtime.signals.on(Reloaded, recorder.compare_settings)
    runtime.signals.on(PersonErased, lambda event: record.erase(event.person_id, event.dm_ids))
    runtime.timers.on(PRUNE_TIMER, recorder.prune, needs_chat=False)
    plugs.services.add("audit", recorder.start)
    plugs.claude_hook("PreToolUse").add("audit", recorder.before_call)
    plugs.claude_hook("PostToolUse").add("audit", partial(recorder.after_call, "ran"))
    plugs.claude_hook("PostToolUseFailure").add("audit", partial(recorder.after_call, "failed"))
    plugs.control.add("audit", latest)
    plugs.control.add("expect_config_change", recorder.expect_change)
