"""Events: `counselctl notify`, failed units, webhooks, followed repositories and watched bots."""

from collections.abc import Iterator
from pathlib import Path

from counsel.config.load import Config
from counsel.core import clock
from counsel.core.sessions import SessionKind
from counsel.core.types import Json
from counsel.features.triggers.events.arrivals import Arrivals
from counsel.features.triggers.events.collecting import Collector
from counsel.features.triggers.events.following import Following
from counsel.features.triggers.events.overview import Overview
from counsel.features.triggers.events.pacing import Pacing
from counsel.features.triggers.events.powers import Powers
from counsel.features.triggers.events.records import Records
from counsel.features.triggers.events.watching import Watching
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import (
    EntryChanged,
    HandedOver,
    MessageDeleted,
    Reloaded,
    SortingRecords,
    TurnEnded,
)

_PRUNING = "event-pruning"
_PRUNE_EVERY = 3600.0


def check(config: Config) -> Iterator[str]:
    for section, routes in (("webhooks", config.agent.webhooks), ("follow", config.agent.follow)):
        for name, route in routes.items():
            if config.secrets and route.secret not in config.secrets:
                yield (
                    f"{config.where(section, name, 'secret')}: no secret has that name. "
                    f"Store it with: counselctl set-secret SECRET {config.name}"
                )


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("events", Path(__file__).with_name("migrations"))
    plugs, records = runtime.plugs, Records(runtime.db)

    def plan_pruning() -> None:
        if runtime.timers.due_at(_PRUNING, "") is None:
            runtime.timers.set(_PRUNING, "", clock.now() + _PRUNE_EVERY)

    async def prune(_key: str, _data: Json) -> None:
        for event_id in records.prune():
            for session in runtime.sessions.table.named(SessionKind.EVENT, str(event_id)):
                runtime.sessions.delete(session)
        if not records.is_empty():
            runtime.timers.set(_PRUNING, "", clock.now() + _PRUNE_EVERY)

    arrivals = Arrivals(runtime, records, on_stored=plan_pruning)
    runtime.timers.on(_PRUNING, prune, needs_chat=False)

    collector, following = Collector(runtime, records, arrivals), Following(runtime, records, arrivals)
    plugs.services.add("event spool", collector.run)
    plugs.services.add("followed repositories", following.run)
    plugs.health_checks.add("followed repositories", following.health)
    runtime.signals.on(Reloaded, lambda _: collector.changed.set())
    runtime.signals.on(Reloaded, lambda _: following.reloaded.set())

    plugs.presenters.add("events", arrivals.present)
    runtime.signals.on(EntryChanged, collector.on_entry)

    watching = Watching(runtime, records, arrivals)
    plugs.routers.add("watch", watching.route)
    plugs.wake_filters.add("watch", watching.take)
    runtime.signals.on(MessageDeleted, watching.deleted)
    runtime.signals.on(SortingRecords, watching.sort)

    pacing = Pacing(runtime)
    plugs.admission.add(HoldKind.EVENT_TURNS, pacing.admit)
    runtime.signals.on(HandedOver, pacing.handed_over)
    runtime.signals.on(TurnEnded, pacing.turn_ended)

    powers = Powers(runtime, records)
    plugs.claude_hook("PreToolUse").add("event powers", powers.before_tool)
    plugs.report_allows.add("routes", powers.allowed_by_route)
    runtime.signals.on(TurnEnded, powers.turn_ended)

    overview = Overview(runtime, records, following.problems)
    runtime.tools.add(overview.event_payload, is_repeatable=True)
    plugs.control.add("event", overview.event)
    plugs.control.add("event_routes", overview.event_routes)
