"""Keeps the bill and the wait low. docs/budgets.md describes it."""

from functools import partial
from pathlib import Path

from counsel.features.thrift import report, trimming, warm_up
from counsel.features.thrift.cache import Cache
from counsel.features.thrift.idle_compaction import TIMER, IdleCompaction
from counsel.features.thrift.instructions import Instructions
from counsel.features.thrift.recap import Recap
from counsel.runtime.events import EntryChanged, GatewayEvent, Ready, TurnEnded, TurnStarted, TurnStep
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    plugs, events = runtime.plugs, runtime.events
    runtime.db.migrate("thrift", Path(__file__).with_name("migrations"))
    plugs.session_setup.add("trimming", partial(trimming.trim, runtime), 112)
    plugs.control.add("savings", partial(report.savings, runtime))
    events.on(GatewayEvent, partial(warm_up.on_event, runtime))

    cache = Cache(runtime)
    plugs.session_setup.add("cache lifetime", cache.choose_lifetime, 122)
    events.on(TurnStep, cache.on_step)
    events.on(TurnEnded, cache.on_turn_ended)

    instructions = Instructions(runtime)
    plugs.session_setup.add("workspace instructions", instructions.add_to_prompt, 2)
    plugs.context.add("workspace instructions", instructions.tell_of_change, 32)
    events.on(TurnStep, instructions.on_step)
    events.on(TurnEnded, instructions.on_turn_ended)

    compaction = IdleCompaction(runtime)
    runtime.timers.on(TIMER, compaction.fall_due)
    events.on(Ready, compaction.drop_waiting)
    events.on(EntryChanged, compaction.on_entry_changed)
    events.on(TurnStarted, compaction.on_turn_started)
    events.on(TurnEnded, compaction.on_turn_ended)

    recap = Recap(runtime)
    plugs.context.add("last exchanges", recap.provide, 22)
    events.on(TurnEnded, recap.on_turn_ended)
