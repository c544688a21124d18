"""What flows remember: sessions, counters, saved values, cooldowns, and what each flow made."""

from enum import StrEnum

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.features.chat.registry import limits
from counsel.store.database import Database

_FRESH = "(expires_at IS NULL OR expires_at > ?)"
_ONE = "scope = ? AND owner = ? AND name = ?"


class Scope(StrEnum):
    """With what owns a value there."""

    SESSION = "session"  # a user or a channel
    COUNTER = "counter"
    SAVED = "saved"
    DATA = "data"  # a post with components
    COOLDOWN = "cooldown"  # the place of its requirement
    ONCE = "once"  # a message whose one click is spent
    SEEN = "seen"  # an entry, for the clicks and messages that have started it
    MADE = "made"  # a channel, thread or role, whose value is its flow
    WAKE = "wake"  # a member or a schedule
    FAILING = "failing"  # an entry whose failure the owners know of
    RESTORED = "restored"  # a deleted channel or role, whose value is its new id


class Values:
    def __init__(self, db: Database) -> None:
        self._db = db

    def get(self, scope: Scope, owner: str = "", name: str = "") -> str | None:
        query = f"SELECT value FROM registry_values WHERE {_ONE} AND {_FRESH}"
        value: str | None = self._db.value(query, scope, owner, name, clock.now())
        return value

    def put(self, scope: Scope, owner: str, name: str, value: str, lasts: float | None = None) -> None:
        is_new_for_good = scope in (Scope.COUNTER, Scope.SAVED) and self.get(scope, owner, name) is None
        if is_new_for_good and self.count(scope) >= limits.LASTING_VALUES:
            raise CounselError(f"There are {limits.LASTING_VALUES} values of this sort. Clear some first.")
        expires_at = None if lasts is None else clock.now() + lasts
        self._db.execute(
            "REPLACE INTO registry_values VALUES (?, ?, ?, ?, ?)", scope, owner, name, value, expires_at
        )

    def prolong(self, scope: Scope, owner: str, lasts: float) -> None:
        query = f"UPDATE registry_values SET expires_at = ? WHERE scope = ? AND owner = ? AND {_FRESH}"
        self._db.execute(query, clock.now() + lasts, scope, owner, clock.now())

    def seconds_left(self, scope: Scope, owner: str, name: str) -> float:
        ends = self._db.value(f"SELECT expires_at FROM registry_values WHERE {_ONE}", scope, owner, name)
        return max(0.0, float(ends or 0) - clock.now())

    def count(self, scope: Scope, owner: str | None = None) -> int:
        query = "SELECT count(*) FROM registry_values WHERE scope = ? AND owner = coalesce(?, owner)"
        return int(self._db.value(f"{query} AND {_FRESH}", scope, owner, clock.now()))

    def listing(self, scope: Scope, limit: int) -> dict[str, str]:
        query = "SELECT name, value FROM registry_values WHERE scope = ? LIMIT ?"
        return {row["name"]: row["value"] for row in self._db.all(query, scope, limit)}

    def clear(self, scope: str, owner: str, name: str | None = None) -> None:
        if name is None:
            self._db.execute("DELETE FROM registry_values WHERE scope = ? AND owner = ?", scope, owner)
        else:
            self._db.execute(f"DELETE FROM registry_values WHERE {_ONE}", scope, owner, name)

    def counter(self, name: str) -> int | None:
        value = self.get(Scope.COUNTER, "", name)
        return None if value is None else int(value)

    def prune(self) -> None:
        self._db.execute("DELETE FROM registry_values WHERE expires_at <= ?", clock.now())
