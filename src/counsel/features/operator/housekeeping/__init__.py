"""Once a day, deletes the records, sessions and files that have grown old, so that a year of use fits."""

from pathlib import Path

from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.types import Json
from counsel.features.operator.housekeeping import records, shells
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Ready

_TIMER = "housekeeping"


def setup(runtime: Runtime) -> None:
    def plan(_: object = None) -> None:
        due, tomorrow = runtime.timers.due_at(_TIMER, ""), clock.now() + DAY
        if due is None or due > tomorrow:
            runtime.timers.set(_TIMER, "", tomorrow)

    async def tidy(_key: str, _data: Json) -> None:
        now = clock.now()
        deleted = records.prune(runtime, now)
        if not runtime.upgrade.is_due:  # until then, no transcript is known to be a session's
            await shells.tidy(runtime, now, {session.audience for session in deleted})
        runtime.timers.set(_TIMER, "", now + DAY)

    runtime.db.migrate("housekeeping", Path(__file__).with_name("migrations"))
    runtime.timers.on(_TIMER, tidy, needs_chat=False)
    runtime.signals.on(Ready, plan)
