"""Whoever loses access to the agent loses their work with it. Other features end theirs at `AccessLost`."""

from functools import partial
from pathlib import Path

from counsel.chat.incoming import CaughtUp, ViewersChanged
from counsel.features.chat.leaving.demotion import stop_work_with_lost_powers
from counsel.features.chat.leaving.watch import Watch
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, EntryChanged, Reloaded, Unpaired


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("leaving", Path(__file__).with_name("migrations"))
    watch = Watch(runtime)
    runtime.signals.on(EntryChanged, watch.on_entry)
    runtime.signals.on(AccessLost, watch.end_own_work)
    runtime.signals.on(Reloaded, partial(stop_work_with_lost_powers, runtime))
    for change in (Reloaded, CaughtUp, ViewersChanged, Unpaired):
        runtime.signals.on(change, watch.look_again)
    runtime.plugs.admission.add(HoldKind.ACCESS, watch.hold)
    runtime.plugs.services.add("leaving", watch.run)
    runtime.plugs.control.add("ended_work", watch.report)
