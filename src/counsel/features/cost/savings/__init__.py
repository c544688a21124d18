"""Keeps the bill and the wait low. docs/budgets.md describes it."""

from functools import partial
from pathlib import Path

from counsel.chat.incoming import PersonTyping
from counsel.features.cost.savings import report, trimming, warm_up
from counsel.features.cost.savings.cache import Cache
from counsel.features.cost.savings.idle_compaction import TIMER, IdleCompaction
from counsel.features.cost.savings.instructions import Instructions
from counsel.features.cost.savings.recap import Recap
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, Ready, TurnEnded, TurnStarted, TurnStep


def setup(runtime: Runtime) -> None:
    plugs, signals = runtime.plugs, runtime.signals
    runtime.db.migrate("thrift", Path(__file__).with_name("migrations"))
    plugs.session_setup.add("trimming", partial(trimming.trim, runtime))
    plugs.control.add("savings", partial(report.savings, runtime))
    signals.on(PersonTyping, partial(warm_up.on_typing, runtime))

    cache = Cache(runtime)
    plugs.session_setup.add("cache lifetime", cache.choose_lifetime)
    signals.on(TurnStep, cache.on_step)
    signals.on(TurnEnded, cache.on_turn_ended)

    instructions = Instructions(runtime)
    plugs.session_setup.add("workspace instructions", instructions.add_to_prompt)
    plugs.context.add("workspace instructions", instructions.tell_of_change)
    signals.on(TurnStep, instructions.on_step)
    signals.on(TurnEnded, instructions.on_turn_ended)

    compaction = IdleCompaction(runtime)
    runtime.timers.on(TIMER, compaction.fall_due)
    signals.on(Ready, compaction.drop_waiting)
    signals.on(EntryChanged, compaction.on_entry_changed)
    signals.on(TurnStarted, compaction.on_turn_started)
    signals.on(TurnEnded, compaction.on_turn_ended)

    recap = Recap(runtime)
    plugs.context.add("last exchanges", recap.provide)
    signals.on(TurnEnded, recap.on_turn_ended)
