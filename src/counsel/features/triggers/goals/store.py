"""Goals and their rounds, as they are stored."""

import json
import sqlite3
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from typing import Any, cast

from counsel.config.problems import suggest
from counsel.control.goals import GoalRecord, GoalState, RoundRecord
from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.core.limits import KEEP_RECORDS
from counsel.core.sessions import Session, SessionKind
from counsel.core.types import Json
from counsel.features.triggers.goals.terms import Terms
from counsel.store.database import Database

_ROUNDS_KEPT = 50


@dataclass(frozen=True)
class Goal:
    id: str
    key: str
    terms: Terms
    asker: Asker
    audience: Audience
    is_approved: bool  # a person stands behind its check
    limit_usd: float
    created_at: float
    changed_at: float
    chat_id: str = ""  # empty until its thread is open
    has_thread: bool = False  # otherwise it shares its chat, and has a session of its own there
    state: GoalState = "working"
    note: str = ""
    spent_usd: float = 0.0
    dearest_usd: float = 0.0  # its dearest request, which the next one is expected to cost
    revision: int = 0  # goes up whenever the result of a check that is running would be out of date
    worked_at: float | None = None  # the end of its last turn, since work on it last began
    checked_at: float | None = None
    has_news: bool = True  # it has been worked on since its last check
    may_have_written: bool = False  # and with a tool that can write
    idle_rounds: int = 0
    files: str = ""  # a fingerprint of the workspace, after the last check
    output: str = ""  # of the last check or judge
    cut_off: str = ""  # why its work was stopped, until its timer has ended it
    proposal: Json | None = None  # a change that waits for the asker's tap

    @property
    def is_live(self) -> bool:
        return self.state == "working" or (self.state == "met" and self.terms.keep)

    @property
    def can_continue(self) -> bool:
        """A check that passes would pass again, but an asker may disagree with the judge."""
        return self.state in ("stuck", "spent") or (self.state == "met" and self.terms.check is None)

    @property
    def can_cancel(self) -> bool:
        return self.is_live or self.state in ("stuck", "spent")

    def limit_for(self, new: Terms) -> float:
        """A new budget is for the whole goal, with what it has cost so far."""
        return self.limit_usd if new.usd == self.terms.usd else new.usd

    def can_afford(self, requests: int = 1) -> bool:
        left = round(self.limit_usd - self.spent_usd, 6)
        return left > 0 and left >= round(requests * self.dearest_usd, 6)


@dataclass(frozen=True)
class Round:
    goal_id: str
    number: int
    began_at: float
    usd: float
    report: str
    output: str
    outcome: str
    made_progress: bool
    verdict: str | None


class Goals:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.on_change: Callable[[], None] = lambda: None

    def add(self, goal: Goal) -> None:
        for old in self.all():
            if not old.is_live and old.changed_at < clock.now() - KEEP_RECORDS:
                self.delete(old)
        names = [column.name for column in fields(Goal)]
        sql = f"INSERT INTO goals ({', '.join(names)}) VALUES ({', '.join('?' * len(names))})"
        self._db.execute(sql, *(_stored(getattr(goal, name)) for name in names))
        self.on_change()

    def change(self, goal: Goal, **columns: object) -> Goal:
        """Return the goal as it is afterwards."""
        sql = f"UPDATE goals SET {', '.join(f'{name} = ?' for name in columns)} WHERE id = ? RETURNING *"
        (row,) = self._db.all(sql, *map(_stored, columns.values()), goal.id)
        self.on_change()
        return _goal(row)

    def delete(self, goal: Goal) -> None:
        self._db.execute("DELETE FROM goal_rounds WHERE goal_id = ?", goal.id)
        self._db.execute("DELETE FROM goals WHERE id = ?", goal.id)
        self.on_change()

    def get(self, goal_id: str) -> Goal | None:
        return self._one("id = ?", goal_id)

    def all(self) -> list[Goal]:
        return [_goal(row) for row in self._db.all("SELECT * FROM goals ORDER BY created_at")]

    def find(self, key: str, among: list[Goal] | None = None) -> Goal:
        """By its id, or by a key that only one has."""
        goals = self.all() if among is None else among
        found = [goal for goal in goals if key in (goal.id, goal.key)]
        if not found:
            hint = suggest(key[:64], [goal.key for goal in goals]) if goals else "There are none."
            raise CounselError(f"No goal has the key {key[:64]}. {hint}")
        if found[1:]:
            ids = ", ".join(f"{goal.id} (in the chat {goal.chat_id})" for goal in found)
            raise CounselError(f"Several chats have a goal {key}. Give its id: {ids}.")
        return found[0]

    def served_by(self, session: Session | None) -> Goal | None:
        """The goal that a session works for. All work in a goal's thread is work on that goal."""
        if session is None:
            return None
        if session.kind in (SessionKind.GOAL, SessionKind.JUDGE):
            return self.get(session.name)
        return self._one("chat_id = ? AND has_thread", session.chat_id)

    def book(self, goal: Goal, usd: float) -> None:
        with self._db.transaction():
            self.change(goal, spent_usd=goal.spent_usd + usd)
            if latest := self.open_round(goal):
                self.change_round(latest, usd=latest.usd + usd)

    def rounds(self, goal: Goal) -> list[Round]:
        sql = "SELECT * FROM goal_rounds WHERE goal_id = ? ORDER BY number"
        return [Round(**row) for row in self._db.all(sql, goal.id)]

    def open_round(self, goal: Goal) -> Round | None:
        row = self._db.one("SELECT * FROM goal_rounds WHERE goal_id = ? AND outcome = 'running'", goal.id)
        return Round(**row) if row else None

    def begin_round(self, goal: Goal) -> int:
        number: int = 1 + (
            self._db.value("SELECT max(number) FROM goal_rounds WHERE goal_id = ?", goal.id) or 0
        )
        sql = "INSERT INTO goal_rounds (goal_id, number, began_at) VALUES (?, ?, ?)"
        self._db.execute(sql, goal.id, number, clock.now())
        sql = "DELETE FROM goal_rounds WHERE goal_id = ? AND number <= ?"
        self._db.execute(sql, goal.id, number - _ROUNDS_KEPT)
        return number

    def change_round(self, which: Round, **columns: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in columns)
        sql = f"UPDATE goal_rounds SET {assignments} WHERE goal_id = ? AND number = ?"
        self._db.execute(sql, *columns.values(), which.goal_id, which.number)

    def describe(self, goal: Goal) -> GoalRecord:
        rounds = (asdict(found) | {"usd": round(found.usd, 6)} for found in self.rounds(goal))
        return {
            "id": goal.id,
            "key": goal.key,
            "state": goal.state,
            "note": goal.note,
            "prompt": goal.terms.prompt,
            "check": goal.terms.check,
            "every": goal.terms.every,
            "keep": goal.terms.keep,
            "budget_usd": round(goal.limit_usd, 6),
            "spent_usd": round(goal.spent_usd, 6),
            "asker_id": goal.asker.id,
            "asker_name": goal.asker.name,
            "chat_id": goal.chat_id,
            "audience": goal.audience.key,
            "created_at": goal.created_at,
            "changed_at": goal.changed_at,
            "can_continue": goal.can_continue,
            "can_cancel": goal.can_cancel,
            "rounds": [
                cast(RoundRecord, {name: found[name] for name in RoundRecord.__annotations__})
                for found in rounds
            ],
        }

    def _one(self, condition: str, *parameters: object) -> Goal | None:
        row = self._db.one(f"SELECT * FROM goals WHERE {condition}", *parameters)
        return _goal(row) if row else None


def _stored(value: object) -> object:
    match value:
        case Terms():
            return json.dumps(asdict(value))
        case Asker():
            return value.dump()
        case Audience():
            return value.key
        case dict():
            return json.dumps(value)
    return value


def _goal(row: sqlite3.Row) -> Goal:
    decoded: dict[str, Any] = {
        "terms": Terms(**json.loads(row["terms"])),
        "asker": Asker.parse(row["asker"]),
        "audience": Audience.from_key(row["audience"]),
        "proposal": json.loads(row["proposal"] or "null"),
    }
    return Goal(**(dict(row) | decoded))
