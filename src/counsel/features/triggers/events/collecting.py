"""Takes events from the spool. A file goes only after its record is stored, and a repeat changes nothing."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from counsel.core import digests
from counsel.core.digests import Digest
from counsel.core.envelope import shorten
from counsel.core.payloads import mismatch, parse_payload
from counsel.features.triggers.events.arrivals import Arrivals, RouteFull
from counsel.features.triggers.events.folder_watch import watching
from counsel.features.triggers.events.records import NOTIFY, UNIT, Arrival, Records
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged
from counsel.runtime.timers import wait_for_event
from counsel.store.spool import Spool, Spooled

LONGEST_NOTE = 8000  # characters that the model gets without asking for the payload
_LOOK_EVERY = 60.0
_POLL_EVERY = 1.0


class _UnknownRoute(Exception):
    """The listener reads the config first. Such an event stays in the spool until the agent is reloaded."""


class Collector:
    def __init__(self, runtime: Runtime, records: Records, arrivals: Arrivals) -> None:
        self._records = records
        self._runtime = runtime
        self._arrivals = arrivals
        self._full: set[str] = set()  # routes whose events stay in the spool, which then refuses more
        self.changed = asyncio.Event()

    def on_entry(self, event: EntryChanged) -> None:
        if self._records.close_if_settled(event.entry) and self._full:
            self.changed.set()

    async def run(self) -> None:
        config = self._runtime.config
        folders, changed = config.paths.spool(config.name), self.changed
        for folder in (folders.notes, folders.hooks):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        with watching((folders.notes, folders.hooks), changed.set) as is_watching:
            while True:
                changed.clear()
                self._full.clear()
                await self._empty(Spool(folders.notes), _from_note)
                await self._empty(Spool(folders.hooks), self._from_hook)
                await wait_for_event(changed, _LOOK_EVERY if is_watching else _POLL_EVERY)

    async def _empty(self, spool: Spool, understand: Callable[[Spooled], Arrival]) -> None:
        for files in spool.batches():
            taken = [path for path in files if self._take(spool, path, understand)]
            await self._runtime.db.synced()  # the senders were told that these are safe
            for path in taken:
                path.unlink(missing_ok=True)
            await asyncio.sleep(0)

    def _take(self, spool: Spool, path: Path, understand: Callable[[Spooled], Arrival]) -> bool:
        if (route := str(path.with_stem("route"))) in self._full:
            return False
        try:
            arrival = understand(spool.read(path))
            with self._runtime.db.transaction():
                if not arrival.passed_over:
                    self._records.forget_if_passed_over(arrival.route, arrival.delivery)
                self._arrivals.take(arrival)
        except RouteFull:
            self._full.add(route)
            return False
        except _UnknownRoute:
            return False
        except Exception as error:
            if not self._runtime.problems.absorbs(f"Taking the event {path}", error):
                raise
            spool.set_aside(path)
            return False
        return True

    def _from_hook(self, event: Spooled) -> Arrival:
        route = self._runtime.config.agent.webhooks.get(event.route)
        if route is None:
            raise _UnknownRoute
        payload = parse_payload(route.kind, event.body)
        return Arrival(
            f"webhook:{event.route}",
            event.delivery,
            digests.digest(route.kind, event.name, payload),
            payload,
            event.received_at,
            event.repeats_for,
            passed_over=mismatch(route.when, event.name, payload),
        )


def _from_note(event: Spooled) -> Arrival:
    text = event.body.decode(errors="replace")
    if event.route == UNIT:
        route, digest = UNIT, Digest(shorten(text, LONGEST_NOTE), likeness=event.name)
    else:
        route, digest = NOTIFY, digests.of_text(text, LONGEST_NOTE)
    return Arrival(route, event.delivery, digest, {"text": text}, event.received_at)
