"""Which chat works on which git branch, so that news of a pull request returns to the thread that made it."""

import re
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from counsel.core import clock
from counsel.core.audiences import Audience
from counsel.core.limits import KEEP_RECORDS
from counsel.store.database import Database

CLEANUP_TIMER = "worktree-cleanup"  # its key is a branch's name
_THIS_ONE = "name = ? AND repo = ? AND audience = ?"


@dataclass(frozen=True)
class Branch:
    name: str
    repo: str  # the checkout's folder, from the workspace
    chat_id: str
    folder: str  # the worktree's, from the workspace
    state: Literal["open", "closed", "removed"]  # a closed one still has its worktree
    pull_request: str | None
    changed_at: float
    origin: str  # as `repository_name` gives it
    audience: Audience  # whose workspace holds it
    merged_commit: str = ""  # the head of its pull request, if that was merged

    @property
    def identity(self) -> tuple[str, str, str]:
        return self.name, self.repo, self.audience.key


def repository_name(address: str) -> str:
    """Of a clone address or of `owner/name`. The owner is left out, since a fork has another."""
    return re.split("[/:]", address.strip().rstrip("/"))[-1].lower().removesuffix(".git")


class Branches:
    def __init__(self, db: Database) -> None:
        self._db = db
        db.migrate("branches", Path(__file__).with_name("branch_migrations"))

    def find(self, name: str, repository: str) -> Branch | None:
        """The branch that an event is about, also once it is closed. A repository without a name fits any."""
        wanted = repository_name(repository)
        return next((found for found in self.named(name) if not wanted or found.origin in (wanted, "")), None)

    def close(self, branch: Branch, merged_commit: str = "") -> None:
        """Its work is merged or given up. A timer then removes its worktree, unless that would lose work."""
        sql = (
            "UPDATE branches SET state = 'closed', changed_at = ?,"
            " merged_commit = coalesce(nullif(?, ''), merged_commit)"
            f" WHERE {_THIS_ONE} AND state != 'removed'"
        )
        with self._db.transaction():
            if self._db.execute(sql, clock.now(), merged_commit, *branch.identity).rowcount:
                self._db.execute(
                    "REPLACE INTO timers (kind, key, due_at, data, set_at) VALUES (?1, ?2, ?3, '{}', ?3)",
                    *(CLEANUP_TIMER, branch.name, clock.now()),
                )

    def link(self, branch: Branch, pull_request: str) -> None:
        """Keep the address of the branch's pull request, which lists of tasks show."""
        sql = f"UPDATE branches SET pull_request = ? WHERE {_THIS_ONE}"
        self._db.execute(sql, pull_request, *branch.identity)

    def open(
        self, branch: str, repo: str, chat_id: str, folder: str, origin: str, audience: Audience
    ) -> None:
        now = clock.now()
        self._db.execute(
            "DELETE FROM branches WHERE state = 'removed' AND changed_at < ?", now - KEEP_RECORDS
        )
        self._db.execute(
            "INSERT INTO branches VALUES (?1, ?2, ?7, ?3, ?4, 'open', NULL, ?5, ?6, '') ON CONFLICT DO UPDATE"
            " SET chat_id = ?3, folder = ?4, state = 'open', changed_at = ?5, origin = ?6,"
            " pull_request = iif(state = 'open', pull_request, NULL)",
            *(branch, repo, chat_id, folder, now, repository_name(origin), audience.key),
        )

    def mark_removed(self, branch: Branch) -> None:
        self._db.execute(f"UPDATE branches SET state = 'removed' WHERE {_THIS_ONE}", *branch.identity)

    def named(self, branch: str) -> list[Branch]:
        """One for each repository that has it, the latest first."""
        return self._where("name = ?", branch)

    def of_chat(self, chat_id: str) -> list[Branch]:
        """The latest first."""
        return self._where("chat_id = ?", chat_id)

    def with_worktree(self) -> list[Branch]:
        return self._where("state != 'removed'")

    def _where(self, condition: str, *parameters: object) -> list[Branch]:
        sql = f"SELECT * FROM branches WHERE {condition} ORDER BY state = 'open' DESC, changed_at DESC"
        rows = self._db.all(sql, *parameters)
        return [replace(Branch(**row), audience=Audience.from_key(row["audience"])) for row in rows]
