"""The tasks that this agent gave or was given. Each side keeps its own record, under the thread's id."""

import json
from collections.abc import Callable
from dataclasses import astuple, dataclass, fields
from typing import Literal

from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.envelope import shorten
from counsel.core.limits import KEEP_RECORDS
from counsel.core.sources import Source
from counsel.core.tasks import ENDED
from counsel.runtime.turn import Turn
from counsel.store.database import Database

Direction = Literal["to", "from"]


@dataclass(frozen=True)
class Task:
    thread_id: str
    direction: Direction  # given to the teammate, or taken from it
    teammate: str
    teammate_id: str
    text: str
    deadline: float
    chat_id: str  # where this agent works on it: for the asker, where the work began
    conversation: str = ""  # empty for that of its chat
    addressed: bool = True  # somebody in that chat waits for the outcome
    state: str = "open"  # then done, declined, failed or cancelled; for the asker, also overdue
    progress: str = ""  # why the worker is not at it: waiting, blocked, asking or held
    note: str = ""  # its words on that, or how its result begins
    has_background_work: bool = False  # when the worker's last turn ended
    last_line: int = 0  # the id of the latest notice that was acted on, since catch-up can repeat one
    given_in_turn: int | None = None
    stored_asker: str | None = None
    ended_at: float | None = None

    @property
    def asker(self) -> Asker:
        """Whose work the task is: a person, the operator or a route, and not the agent that gave it."""
        return Asker.parse(self.stored_asker)

    def outranks(self, other: Asker) -> bool:
        """Whether that is another person with fewer powers, whose turns may not move or end the task."""
        is_other = bool(self.stored_asker) and other.is_person and other.id != self.asker.id
        return is_other and not other.powers.cover(self.asker.powers)

    @property
    def is_open(self) -> bool:
        return self.state == "open"

    @property
    def has_ended(self) -> bool:
        return self.state not in ("open", "overdue")

    @property
    def needs_an_answer(self) -> bool:
        return self.progress in ("asking", "blocked")


class Tasks:
    def __init__(self, db: Database) -> None:
        self._db = db
        self.on_change: Callable[[], None] = lambda: None

    def add(self, task: Task) -> None:
        self._db.execute("DELETE FROM delegations WHERE deadline < ?", clock.now() - KEEP_RECORDS)
        self._db.execute(
            f"INSERT INTO delegations VALUES ({', '.join('?' * len(fields(Task)))})", *astuple(task)
        )
        self.on_change()

    def get(self, thread_id: str) -> Task | None:
        row = self._db.one("SELECT * FROM delegations WHERE thread_id = ?", thread_id)
        return Task(**row) if row else None

    def taken_in(self, chat_id: str) -> Task | None:
        """The open task that this agent works on in that chat."""
        task = self.get(chat_id)
        return task if task and task.direction == "from" and task.is_open else None

    def worked_on_by(self, turn: Turn) -> Task | None:
        """A compaction in a task's thread is no work on the task."""
        return None if turn.source in (Source.COMPACT, Source.IDLE_COMPACT) else self.taken_in(turn.chat_id)

    def given_in(self, turn_ids: set[int]) -> list[Task]:
        sql = "SELECT * FROM delegations WHERE given_in_turn IN (SELECT value FROM json_each(?))"
        return [Task(**row) for row in self._db.all(sql, json.dumps(list(turn_ids)))]

    def all(self) -> list[Task]:
        return [Task(**row) for row in self._db.all("SELECT * FROM delegations")]

    def open(self, direction: Direction | None = None) -> list[Task]:
        return [task for task in self.not_ended() if task.is_open and direction in (None, task.direction)]

    def not_ended(self) -> list[Task]:
        rows = self._db.all("SELECT * FROM delegations WHERE state IN ('open', 'overdue') ORDER BY deadline")
        return [Task(**row) for row in rows]

    def ended(self, most: int) -> list[Task]:
        """Return the tasks that ended last."""
        sql = "SELECT * FROM delegations WHERE state NOT IN ('open', 'overdue')"
        rows = self._db.all(f"{sql} ORDER BY ended_at DESC, deadline DESC LIMIT ?", most)
        return [Task(**row) for row in rows]

    def delete(self, task: Task) -> None:
        self._db.execute("DELETE FROM delegations WHERE thread_id = ?", task.thread_id)

    def set_state(self, task: Task, state: str, result: str = "") -> None:
        note, ended_at = shorten(" ".join(result.split()), 300), clock.now() if state in ENDED else None
        self.change(task, state=state, progress="", note=note, ended_at=ended_at)

    def set_progress(self, task: Task, progress: str, note: str = "") -> None:
        self.change(task, progress=progress, note=shorten(" ".join(note.split()), 200))

    def change(self, task: Task, **columns: object) -> None:
        assignments = ", ".join(f"{column} = ?" for column in columns)
        sql = f"UPDATE delegations SET {assignments} WHERE thread_id = ?"
        self._db.execute(sql, *columns.values(), task.thread_id)
        self.on_change()
