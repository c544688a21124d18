"""A person merges: the proxy holds what would change the default branch of a followed repository."""

from pathlib import Path

from counsel.features.team.merges.cards import PREFIX
from counsel.features.team.merges.checkpoint import Checkpoint
from counsel.features.team.merges.holds import TIMER, Holds
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("merges", Path(__file__).with_name("migrations"))
    holds = Holds(runtime)
    runtime.plugs.outgoing.add("merges", Checkpoint(runtime, holds).check)
    runtime.plugs.awaiting.add("merges", holds.is_awaited_in)
    runtime.timers.on(TIMER, holds.fall_due)
    runtime.signals.on(AccessLost, holds.access_lost)
    # Approvers need not be listed people, so the handler checks for itself.
    runtime.interactions.component(PREFIX, holds.clicked, who=Who.ANYONE)
