"""One connection, used from the event loop only. Never `await` inside a transaction."""

import asyncio
import json
import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from counsel.core.disk import sync_folder
from counsel.core.errors import ConfigError


class Database:
    def __init__(self, path: Path | str) -> None:
        self.path = path
        self.connection = sqlite3.connect(path, isolation_level=None, timeout=2)
        self.connection.row_factory = sqlite3.Row
        self._syncing = asyncio.Lock()
        self._synced_changes: int | None = None
        try:
            # With WAL, NORMAL survives any crash of a process. `synced` is for a power cut.
            for pragma in ("journal_mode = WAL", "synchronous = NORMAL", "foreign_keys = ON"):
                self.execute(f"PRAGMA {pragma}")
            self.execute("PRAGMA journal_size_limit = 4194304")
            self.execute("PRAGMA secure_delete = ON")
            self.execute("CREATE TABLE IF NOT EXISTS versions (owner TEXT PRIMARY KEY, version INTEGER)")
            self.migrate("core", Path(__file__).parent / "migrations")
        except BaseException:
            self.close()
            raise

    def close(self) -> None:
        self.connection.close()

    async def synced(self) -> None:
        """Return once all commits so far would survive a power cut. Await it before anything is confirmed."""
        wanted = self.connection.total_changes
        async with self._syncing:
            if self._synced_changes is None or self._synced_changes < wanted:
                reached = self.connection.total_changes
                await asyncio.to_thread(self._sync_log)
                self._synced_changes = reached

    def _sync_log(self) -> None:
        """What `synchronous = FULL` does in each commit, on the event loop."""
        try:
            with open(f"{self.path}-wal", "rb") as log:
                os.fdatasync(log.fileno())
            if self._synced_changes is None:
                sync_folder(Path(self.path).parent)
        except OSError as error:
            fault = sqlite3.OperationalError(f"cannot sync: {error.strerror}")
            fault.sqlite_errorcode = sqlite3.SQLITE_IOERR
            raise fault from error

    def execute(self, sql: str, *parameters: object) -> sqlite3.Cursor:
        return self.connection.execute(sql, parameters)

    def all(self, sql: str, *parameters: object) -> list[sqlite3.Row]:
        return self.execute(sql, *parameters).fetchall()

    def one(self, sql: str, *parameters: object) -> sqlite3.Row | None:
        rows = self.all(sql, *parameters)
        return rows[0] if rows else None

    def value(self, sql: str, *parameters: object) -> Any:
        row = self.one(sql, *parameters)
        return row[0] if row else None

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All or nothing. Transactions nest."""
        outermost = not self.connection.in_transaction
        self.execute("BEGIN IMMEDIATE" if outermost else "SAVEPOINT nested")
        try:
            yield
            self.execute("COMMIT" if outermost else "RELEASE nested")
        except BaseException:
            if self.connection.in_transaction:  # a full disk rolls back by itself
                for statement in ["ROLLBACK"] if outermost else ["ROLLBACK TO nested", "RELEASE nested"]:
                    self.execute(statement)
            raise

    def migrate(self, owner: str, folder: Path) -> None:
        """Apply the `NNN_name.sql` files that are new. Never edit one that has been released."""
        scripts = {int(path.name.partition("_")[0]): path for path in folder.glob("*.sql")}
        current = self.value("SELECT version FROM versions WHERE owner = ?", owner) or 0
        if current > max(scripts):
            raise ConfigError(
                f"{self.path} was written by a newer Counsel ({owner} version {current}). "
                "Install that version again, or restore a backup from before it."
            )
        for version in sorted(number for number in scripts if number > current):
            with self.connection:
                self.connection.executescript("BEGIN IMMEDIATE;" + scripts[version].read_text("utf-8"))
                self.execute("REPLACE INTO versions VALUES (?, ?)", owner, version)

    def get(self, key: str, default: Any = None) -> Any:
        """A small JSON value that outlives the process."""
        text = self.value("SELECT value FROM settings WHERE key = ?", key)
        return default if text is None else json.loads(text)

    def put(self, key: str, value: Any) -> None:
        """None removes the key."""
        if value is None:
            self.execute("DELETE FROM settings WHERE key = ?", key)
        else:
            self.execute("REPLACE INTO settings VALUES (?, ?)", key, json.dumps(value))
