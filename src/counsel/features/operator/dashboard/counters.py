"""Totals that only grow, kept in the database so that a restart does not reset them.

Every label comes from a fixed set in Counsel's own code.
"""

import json
import time
from collections import defaultdict

from counsel.core.routing import Action
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import (
    ChunkSettled,
    EntryChanged,
    HostRefused,
    MessageSeen,
    Spent,
    TokensUsed,
    TurnEnded,
)
from counsel.store.inbox import State

DURATION_BOUNDS = (1, 5, 15, 60, 300, 900, 3600)

Series = tuple[list[str], float]  # the values of its labels, and its own


class Counters:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        runtime.signals.on(TurnEnded, self._turn_ended)
        runtime.signals.on(EntryChanged, self._entry_changed)
        runtime.signals.on(MessageSeen, self._message_seen)
        runtime.signals.on(ChunkSettled, self._chunk_settled)
        runtime.signals.on(Spent, self._spent)
        runtime.signals.on(TokensUsed, lambda used: self._add("tokens", max(0, used.count), used.kind))
        runtime.signals.on(HostRefused, lambda _: self._add("refusals", 1, "host"))
        # The runtime has yet to close the turns that the last launcher left open, and sends no event then.
        for cause in runtime.turn_log.causes_of_unfinished():
            self._add("turns", 1, cause, "cut off")

    def read(self) -> dict[str, list[Series]]:
        found = defaultdict(list)
        for name, labels, value in self._db.all("SELECT * FROM counters"):
            found[name].append((json.loads(labels), value))
        # Every bucket is there from the start, or a quantile would be taken over some of them.
        counts = {labels[0]: value for labels, value in found["turn_durations"]}
        bounds = [*map(str, DURATION_BOUNDS), "+Inf"]
        found["turn_durations"] = [([bound], counts.get(bound, 0)) for bound in bounds]
        return dict(found)

    def _turn_ended(self, event: TurnEnded) -> None:
        seconds = time.monotonic() - event.turn.started
        with self._db.transaction():
            self._add("turns", 1, event.turn.source.cause, event.outcome)
            self._add("turn_seconds", seconds)
            self._add("turn_durations", 1, next((str(b) for b in DURATION_BOUNDS if seconds <= b), "+Inf"))

    def _entry_changed(self, event: EntryChanged) -> None:
        if event.entry.state in (State.DONE, State.FAILED, State.DROPPED):
            self._add("wakes", 1, event.entry.wake.source.cause, event.entry.state)

    def _message_seen(self, event: MessageSeen) -> None:
        is_refused = event.verdict.action is Action.DROP and event.verdict.to_me
        if is_refused and event.live and not event.message.is_bot:
            self._add("refusals", 1, "message")

    def _chunk_settled(self, event: ChunkSettled) -> None:
        if event.chunk.state == "refused":
            self._add("refusals", 1, "post")

    def _spent(self, event: Spent) -> None:
        """A counter cannot fall, so an estimate that was too high is taken off what is spent next."""
        overcounted = self._db.get("overcounted_usd", 0.0)
        usd = event.usd - overcounted
        if usd < 0 or overcounted:
            self._db.put("overcounted_usd", max(0.0, -usd))
        self._add("spend", max(0.0, usd), event.turn.source.cause if event.turn else "background")

    def _add(self, name: str, amount: float, *labels: str) -> None:
        if amount:
            sql = "INSERT INTO counters VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value = value + ?3"
            self._db.execute(sql, name, json.dumps(labels), amount)
