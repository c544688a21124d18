"""What each turn changed in each checkout. The files' contents stay on the shell's side."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt

from counsel.core import clock
from counsel.core.audiences import Audience
from counsel.core.limits import DAY
from counsel.store.database import Database

KEEP_DAYS = 7
_Tree = Annotated[str, Field(pattern=r"^[0-9a-f]{40,64}$")]


class Found(BaseModel):
    """The shell's account of the difference between two snapshots."""

    before: _Tree
    after: _Tree
    files: NonNegativeInt
    added: NonNegativeInt
    removed: NonNegativeInt
    lasting: Annotated[list[Annotated[str, Field(max_length=25_000)]], Field(max_length=30)]
    times: Annotated[list[float], Field(exclude=True)] = []  # when each file was last changed


@dataclass(frozen=True)
class Change:
    turn_id: int
    conversation: str
    audience: Audience
    chat_id: str
    checkout: Path
    started_at: float
    is_named: bool
    found: Found | None
    is_shared: bool
    undone_by: str | None


def day_of(moment: float) -> int:
    return int(moment // DAY)


def first_day_kept() -> int:
    return day_of(clock.now()) - KEEP_DAYS


class Changes:
    def __init__(self, db: Database) -> None:
        db.migrate("turn_changes", Path(__file__).with_name("migrations"))
        self._db = db

    def begin(self, turn_id: int, checkout: Path, at: float) -> None:
        sql = "REPLACE INTO turn_changes (turn_id, checkout, started_at) VALUES (?, ?, ?)"
        self._db.execute(sql, turn_id, str(checkout), at)

    def mark_named(self, turn_id: int, checkout: Path) -> None:
        sql = "UPDATE turn_changes SET is_named = 1 WHERE turn_id = ? AND checkout = ? AND NOT is_named"
        self._db.execute(sql, turn_id, str(checkout))

    def finish(self, change: Change, found: Found, *, is_shared: bool) -> None:
        sql = "UPDATE turn_changes SET found = ?, is_shared = ? WHERE turn_id = ? AND checkout = ?"
        self._db.execute(sql, found.model_dump_json(), is_shared, change.turn_id, str(change.checkout))

    def drop_unfinished(self, turn_id: int) -> None:
        self._db.execute("DELETE FROM turn_changes WHERE turn_id = ? AND found IS NULL", turn_id)

    def mark_undone(self, turn_id: int, by_name: str) -> None:
        self._db.execute("UPDATE turn_changes SET undone_by = ? WHERE turn_id = ?", by_name, turn_id)

    def prune(self) -> None:
        self._db.execute("DELETE FROM turn_changes WHERE started_at < ?", first_day_kept() * DAY)

    def of_turn(self, turn_id: int) -> list[Change]:
        return self._select("turn_id = ?", turn_id)

    def unfinished(self) -> list[Change]:
        return self._select("found IS NULL")

    def later_than(self, change: Change) -> list[Change]:
        """Those of other turns in the same checkout that began later, or have not ended."""
        condition = "checkout = ? AND turn_id != ? AND (turn_changes.started_at >= ? OR found IS NULL)"
        return self._select(condition, str(change.checkout), change.turn_id, change.started_at)

    def _select(self, condition: str, *parameters: object) -> list[Change]:
        rows = self._db.all(
            "SELECT turn_changes.*, conversation, audience, chat_id FROM turn_changes"
            f" JOIN turns ON turns.id = turn_id WHERE {condition} ORDER BY turn_id, checkout",
            *parameters,
        )
        return [
            Change(
                **{
                    **dict(row),
                    "audience": Audience.from_key(row["audience"]),
                    "checkout": Path(row["checkout"]),
                    "found": row["found"] and Found.model_validate_json(row["found"]),
                }
            )
            for row in rows
        ]
