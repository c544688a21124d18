"""Keeps what the API counted for the latest request, so that `doctor --live` can see a cache hit."""

from counsel.claude.stream import Usage
from counsel.control.records import LastRequest
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnStep


def setup(runtime: Runtime) -> None:
    latest = LastRequest()

    def on_step(step: TurnStep) -> None:
        if isinstance(step.event, Usage):
            latest.update({"model": step.event.model, "tokens": step.event.tokens})

    runtime.signals.on(TurnStep, on_step)
    runtime.plugs.control.add("last_request", lambda: latest)
