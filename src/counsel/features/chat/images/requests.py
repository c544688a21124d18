"""What has been asked for, and the day's limit."""

import json
from dataclasses import asdict, dataclass
from datetime import datetime
from typing import Literal

from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.errors import CounselError
from counsel.runtime.runtime import Runtime

State = Literal["running", "waiting", "done", "failed"]


@dataclass(frozen=True)
class Wish:
    prompt: str
    chat_id: str
    conversation: str
    count: int = 1
    size: str | None = None
    source: str | None = None  # the path of an image to vary


class Requests:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    def add(self, wish: Wish, state: State, asker: Asker) -> int:
        limit, left = self._runtime.config.agent.images.daily_limit, self.left_today()
        if wish.count > left:
            raise CounselError(
                f"The daily limit of {limit} images leaves {left} for today. It starts anew at midnight, "
                "or an owner can raise `images.daily_limit`."
            )
        oldest = clock.now() - self._runtime.config.agent.images.keep
        self._db.execute("DELETE FROM image_requests WHERE created_at < ? AND state != 'running'", oldest)
        sql = "INSERT INTO image_requests (state, wish, counted, created_at, asker) VALUES (?, ?, ?, ?, ?)"
        row = state, json.dumps(asdict(wish)), wish.count, clock.now(), asker.dump()
        return int(self._db.value(f"{sql} RETURNING id", *row))

    def left_today(self) -> int:
        config = self._runtime.config
        midnight = datetime.fromtimestamp(clock.now(), config.zone).replace(hour=0, minute=0, second=0)
        sql = "SELECT total(counted) FROM image_requests WHERE created_at >= ?"
        return max(0, config.agent.images.daily_limit - int(self._db.value(sql, int(midnight.timestamp()))))

    def get(self, request_id: int | str) -> Wish | None:
        stored = self._db.value("SELECT wish FROM image_requests WHERE id = ?", request_id)
        return Wish(**json.loads(stored)) if stored else None

    def asker(self, request_id: int | str) -> Asker:
        return Asker.parse(self._db.value("SELECT asker FROM image_requests WHERE id = ?", request_id))

    def in_state(self, state: State) -> dict[int, Wish]:
        """By id, oldest first."""
        rows = self._db.all("SELECT id, wish FROM image_requests WHERE state = ? ORDER BY id", state)
        return {row["id"]: Wish(**json.loads(row["wish"])) for row in rows}

    def end(self, request_id: int, state: State, *, is_free: bool = False) -> None:
        sql = "UPDATE image_requests SET state = ?, counted = counted * ? WHERE id = ?"
        self._db.execute(sql, state, not is_free, request_id)
