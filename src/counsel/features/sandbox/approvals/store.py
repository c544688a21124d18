"""Requests that wait for a person, and the rules that Always has saved.

open → granted → gone, or open → gone. A granted request permits its call once.
"""

import json
import sqlite3
from dataclasses import asdict, dataclass, field
from typing import Literal

from counsel.core import clock
from counsel.core.askers import UNKNOWN, Asker, Powers
from counsel.core.audiences import Audience, may_read
from counsel.core.calls import fingerprint
from counsel.core.types import Json
from counsel.features.sandbox.approvals.rules import PLAN, QUESTION
from counsel.store.database import Database

PREFIX = "approval"
CONSENT = "consent"


@dataclass(frozen=True)
class Request:
    id: str
    tool: str
    input: Json
    conversation: str | None  # None if it belongs to no turn
    chat_id: str  # where the work is
    shown_in: str
    addressed: bool
    created_at: float
    answers: dict[str, str] = field(default_factory=dict)  # by question
    state: Literal["open", "granted"] = "open"
    # While no approver can see its chat and it may not leave: its askers, who can let it. See `may_share`.
    consent_of: list[str] | None = None
    asker: Asker = UNKNOWN
    overwrites: str | None = None  # of a Write: its diff against the file as it was when the agent asked

    @property
    def awaits_consent(self) -> bool:
        return self.consent_of is not None

    @property
    def is_question(self) -> bool:
        return self.tool == QUESTION and bool(self.input.get("questions"))

    @property
    def is_plan(self) -> bool:
        return self.tool == PLAN

    @property
    def questions(self) -> list[Json]:
        return self.input["questions"] if self.is_question else []

    @property
    def open_parts(self) -> list[int]:
        """Each question has a message of its own. Any other request has one."""
        if not self.is_question:
            return [0]
        return [part for part, asked in enumerate(self.questions) if asked["question"] not in self.answers]

    def key(self, part: int) -> str:
        """Of that part's post. Its buttons' ids begin with it."""
        return f"{PREFIX}:{self.id}:{CONSENT if self.awaits_consent else part}"


class Requests:
    def __init__(self, db: Database) -> None:
        self._db = db

    def save(self, request: Request) -> None:
        row = asdict(request) | {
            "input": json.dumps(request.input),
            "answers": json.dumps(request.answers),
            "consent_of": json.dumps(request.consent_of),
            "asker": request.asker.dump(),
            "fingerprint": fingerprint(request.tool, request.input),
        }
        marks = ", ".join("?" * len(row))
        self._db.execute(f"REPLACE INTO approvals ({', '.join(row)}) VALUES ({marks})", *row.values())

    def remove(self, request_id: str) -> None:
        self._db.execute("DELETE FROM approvals WHERE id = ?", request_id)

    def all(self) -> list[Request]:
        return self._select("true")

    def open(self) -> list[Request]:
        return self._select("state = 'open'")

    def open_with(self, request_id: str) -> Request | None:
        return next(iter(self._select("state = 'open' AND id = ?", request_id)), None)

    def for_call(self, conversation: str, chat_id: str, tool: str, arguments: Json) -> Request | None:
        condition = "conversation = ? AND chat_id = ? AND fingerprint = ?"
        return next(iter(self._select(condition, conversation, chat_id, fingerprint(tool, arguments))), None)

    def _select(self, condition: str, *parameters: object) -> list[Request]:
        rows = self._db.all(f"SELECT * FROM approvals WHERE {condition} ORDER BY created_at", *parameters)
        return [_request(row) for row in rows]


def _request(row: sqlite3.Row) -> Request:
    fields = dict(row) | {
        name: json.loads(row[name] or "null") for name in ("input", "answers", "consent_of")
    }
    del fields["fingerprint"]
    fields["asker"] = Asker.parse(row["asker"])
    fields["addressed"] = bool(row["addressed"])
    return Request(**fields)


class SavedRules:
    def __init__(self, db: Database) -> None:
        self._db = db

    def allows(self, rule: str, audience: Audience, powers: Powers) -> bool:
        rows = self._db.all("SELECT audience, powers FROM approval_rules WHERE rule = ?", _storable(rule))
        return any(
            may_read(audience, Audience.from_key(key)) and powers.cover(Powers(needed))
            for key, needed in rows
        )

    def add(self, rule: str, user_id: str, audience: Audience, powers: Powers) -> None:
        self._db.execute(
            "INSERT INTO approval_rules (rule, saved_by, saved_at, audience, powers) VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT DO UPDATE SET powers = excluded.powers WHERE excluded.powers = 'report'",
            *(_storable(rule), user_id, clock.now(), audience.key, powers),
        )

    def remove(self, rule_id: str) -> str | None:
        sql = "DELETE FROM approval_rules WHERE CAST(id AS TEXT) = ? RETURNING rule"
        rule: str | None = self._db.value(sql, rule_id)
        return rule

    def all(self) -> list[Json]:
        return [dict(row) for row in self._db.all("SELECT * FROM approval_rules ORDER BY id")]


def _storable(rule: str) -> str:
    """A lone surrogate is valid in the model's JSON, but not in SQLite."""
    return rule.encode(errors="backslashreplace").decode()
