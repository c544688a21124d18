"""What has arrived from outside, and what became of it."""

import json
import sqlite3
import zlib
from dataclasses import dataclass, field

from counsel.config.keys.events import Handling
from counsel.config.schema import AgentConfig
from counsel.core import clock
from counsel.core.digests import Digest
from counsel.core.limits import DAY, KEEP_RECORDS
from counsel.core.types import Json
from counsel.store.database import Database
from counsel.store.inbox import Entry, State

NOTIFY, UNIT = "notify", "unit"
_MOST_PAYLOADS = 2000
_MOST_PASSED_OVER = 10_000


@dataclass(frozen=True)
class Arrival:
    route: str  # `webhook:NAME`, `follow:NAME`, `watch:…`, `unit` or `notify`
    delivery: str  # the same one on the same route is the same event
    digest: Digest
    payload: Json = field(repr=False)
    received_at: float
    repeats_for: float = 0.0  # after so many seconds the same delivery is a new event; 0 is never
    passed_over: str | None = None  # why it is to wake nobody


def routes_of(agent: AgentConfig) -> dict[str, Handling]:
    return {
        **{f"webhook:{name}": route for name, route in agent.webhooks.items()},
        **{f"follow:{name}": route for name, route in agent.follow.items()},
        **{rule.route: rule for rule in agent.watch},
        UNIT: agent.failed_units,
        NOTIFY: Handling(powers="full"),  # only an operator can send one
    }


class Records:
    def __init__(self, db: Database) -> None:
        self._db = db

    def has(self, route: str, delivery: str, since: float = 0.0) -> bool:
        sql = "SELECT 1 FROM events WHERE delivery = ? AND +route = ? AND received_at >= ?"
        return bool(self._db.one(sql, delivery, route, since))

    def forget_if_passed_over(self, route: str, delivery: str) -> None:
        """A redelivery keeps its id, and a filter may have been corrected since."""
        sql = "DELETE FROM events WHERE delivery = ? AND +route = ? AND passed_over IS NOT NULL"
        self._db.execute(sql, delivery, route)

    def is_empty(self) -> bool:
        return not self._db.one("SELECT 1 FROM events LIMIT 1")

    def add(self, arrival: Arrival, likeness: str, digest: str) -> int:
        payload = None if arrival.passed_over else zlib.compress(json.dumps(arrival.payload).encode())
        event_id: int = self._db.value(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?, NULL, ?, NULL) RETURNING id",
            *(arrival.route, arrival.delivery, arrival.received_at, likeness, digest),
            *(arrival.passed_over, payload),
        )
        return event_id

    def join(self, event_id: int, wake_key: str, shown: str | None) -> None:
        self._db.execute("UPDATE events SET wake_key = ?, shown = ? WHERE id = ?", wake_key, shown, event_id)

    def open(self, first: sqlite3.Row, wake_key: str, chat_id: str) -> None:
        self.join(first["id"], wake_key, None)
        sql = "REPLACE INTO open_event_wakes VALUES (NULL, ?, ?, ?, ?)"
        self._db.execute(sql, wake_key, first["route"], first["likeness"], chat_id)

    def close_if_settled(self, entry: Entry) -> bool:
        is_settled = "event" in entry.wake.data and entry.state not in (State.WAITING, State.CLAIMED)
        if is_settled:
            self._db.execute("DELETE FROM open_event_wakes WHERE wake_key = ?", entry.wake.key)
        return is_settled

    def count_open(self, route: str) -> int:
        return int(self._db.value("SELECT count(*) FROM open_event_wakes WHERE route = ?", route))

    def latest_wake(self, route: str, likeness: str, chat_id: str) -> str | None:
        sql = "SELECT wake_key FROM open_event_wakes WHERE route = ? AND likeness = ? AND chat_id = ?"
        key: str | None = self._db.value(f"{sql} ORDER BY id DESC LIMIT 1", route, likeness, chat_id)
        return key

    def folded_into(self, wake_key: str) -> list[sqlite3.Row]:
        return self._db.all(
            "SELECT * FROM events WHERE wake_key = ? AND shown NOT NULL ORDER BY id", wake_key
        )

    def shown_with(self, wake_key: str) -> list[str]:
        sql = "SELECT shown FROM events WHERE wake_key = ? AND shown NOT NULL ORDER BY id"
        return [shown for (shown,) in self._db.all(sql, wake_key)]

    def pass_over(self, event_id: int, reason: str) -> None:
        """Keep why, but not what it said."""
        self._db.execute(
            "UPDATE events SET passed_over = ?, digest = '', payload = NULL, shown = NULL, wake_key = NULL"
            " WHERE id = ?",
            *(reason, event_id),
        )

    def existing(self, event_id: int) -> sqlite3.Row:
        row = self.get(event_id)
        assert row
        return row

    def get(self, event_id: int) -> sqlite3.Row | None:
        return self._db.one("SELECT * FROM events WHERE id = ?", event_id)

    def find(self, name: str) -> sqlite3.Row | None:
        """Return the latest event with this delivery id or notify key, or the one that `event:ID` names."""
        sql = "SELECT * FROM events WHERE delivery = ? OR id = ? ORDER BY id DESC LIMIT 1"
        return self._db.one(sql, name, name.removeprefix("event:") if name.startswith("event:") else None)

    def of_wake(self, wake_key: str, most: int) -> list[sqlite3.Row]:
        """Return its first events, with only one of those that read the same."""
        sql = "SELECT min(id) AS id, digest FROM events WHERE wake_key = ? GROUP BY digest ORDER BY 1 LIMIT ?"
        return self._db.all(sql, wake_key, most)

    def summary(self, route: str) -> tuple[Json, sqlite3.Row | None]:
        """Return the route's counts, and its latest event."""
        counts = self._db.one(
            "SELECT count(*) AS received, count(passed_over) AS filtered, count(DISTINCT wake_key) AS wakes,"
            " count(wake_key) - count(DISTINCT wake_key) AS folded, max(id) AS last"
            " FROM events WHERE route = ?",
            route,
        )
        found = dict(counts or {})
        return found, self.get(found.pop("last"))

    def prune(self) -> list[int]:
        """Delete what is old. Returns the ids of the events whose sessions can be forgotten too."""
        db, before = self._db, clock.now() - KEEP_RECORDS
        is_settled = (
            "coalesce(wake_key, '') NOT IN (SELECT key FROM inbox WHERE state IN ('waiting', 'claimed'))"
        )
        newest = "SELECT id FROM events WHERE {} IS NOT NULL ORDER BY id DESC LIMIT 1 OFFSET ?"
        with db.transaction():
            db.execute("DELETE FROM event_turns WHERE began_at < ?", clock.now() - DAY)
            db.execute(
                "DELETE FROM events WHERE passed_over IS NOT NULL"
                f" AND id <= ({newest.format('passed_over')})",
                _MOST_PASSED_OVER,
            )
            db.execute(
                "UPDATE events SET payload = NULL"
                f" WHERE payload IS NOT NULL AND id <= ({newest.format('payload')}) AND {is_settled}",
                _MOST_PAYLOADS,
            )
            gone = db.all(
                f"DELETE FROM events WHERE received_at < ? AND {is_settled} RETURNING id, shown", before
            )
        return [event_id for event_id, shown in gone if shown is None]


def payload_of(row: sqlite3.Row) -> Json | None:
    return json.loads(zlib.decompress(row["payload"])) if row["payload"] else None
