"""The tasks that this agent gave or was given. Each side keeps its own record, under the thread's id."""

from dataclasses import astuple, dataclass
from typing import Literal

from counsel.core import clock
from counsel.core.limits import KEEP_RECORDS
from counsel.core.types import MAIN_CONVERSATION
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
    conversation: str = MAIN_CONVERSATION
    addressed: bool = True  # somebody in that chat waits for the outcome
    state: str = "open"  # then done, declined, failed or overdue

    @property
    def is_open(self) -> bool:
        return self.state == "open"


class Tasks:
    def __init__(self, db: Database) -> None:
        self._db = db

    def add(self, task: Task) -> None:
        self._db.execute("DELETE FROM delegations WHERE deadline < ?", clock.now() - KEEP_RECORDS)
        self._db.execute("INSERT INTO delegations VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", *astuple(task))

    def get(self, thread_id: str) -> Task | None:
        row = self._db.one("SELECT * FROM delegations WHERE thread_id = ?", thread_id)
        return Task(**row) if row else None

    def open(self, direction: Direction | None = None) -> list[Task]:
        rows = self._db.all("SELECT * FROM delegations WHERE state = 'open' ORDER BY deadline")
        return [Task(**row) for row in rows if direction in (None, row["direction"])]

    def close(self, task: Task, state: str) -> None:
        self._db.execute("UPDATE delegations SET state = ? WHERE thread_id = ?", state, task.thread_id)
