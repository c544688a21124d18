"""The agent's folders and database, and what to do when the disk lets it down."""

import fcntl
import os
import sqlite3
import time
from pathlib import Path

from counsel.config.load import Config
from counsel.core.errors import ConfigError, CounselError, leaves
from counsel.store.database import Database

_DAMAGED = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)
_PASSING = (
    *(sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR, sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED),
    *(sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY),
)


def claim_folders(config: Config) -> None:
    """Make what is missing, and hold a lock on it for as long as the process lives."""
    dirs, paths = config.dirs, config.paths
    try:
        if paths.mode != "system":  # there, counsel-prepare@ has made them, each with its owner
            for folder in dirs.own_folders:
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (dirs.shared, paths.memory, paths.team):
                folder.mkdir(mode=0o750, parents=True, exist_ok=True)
        fcntl.flock(os.open(dirs.private, os.O_RDONLY | os.O_DIRECTORY), fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise CounselError(f"{config.name} is running already. See: counselctl status") from None
    except PermissionError as error:
        raise ConfigError(
            f"{error.filename}: permission denied. Run the agent through its unit, or set COUNSEL_HOME."
        ) from None
    except OSError as error:
        raise CounselError(f"{error.filename}: {error.strerror}. Check the disk.") from None


def open_database(path: Path) -> Database:
    database = Database(path)
    try:
        if database.value("PRAGMA quick_check(1)") != "ok":
            error = sqlite3.DatabaseError("its integrity check failed")
            error.sqlite_errorcode = sqlite3.SQLITE_CORRUPT
            raise error
    except BaseException:
        database.close()
        raise
    return database


def storage_fault(error: BaseException) -> sqlite3.Error | None:
    """The fault of the disk or the file behind this error. A faulty query is not one."""
    faults = (leaf for leaf in leaves(error) if isinstance(leaf, sqlite3.Error))
    return next((fault for fault in faults if _code(fault) in (*_DAMAGED, *_PASSING)), None)


def is_damage(fault: sqlite3.Error) -> bool:
    return _code(fault) in _DAMAGED


def set_aside(path: Path) -> Path:
    kept = path.with_name(f"{path.name}.damaged-{time.strftime('%Y%m%d-%H%M%S')}")
    for suffix in ("-wal", "-shm", ""):
        if (part := Path(f"{path}{suffix}")).exists():
            part.rename(f"{kept}{suffix}")
    return kept


def can_write(path: Path) -> bool:
    """Asked before connecting again, since each connection spends one of Discord's daily logins."""
    try:
        database = Database(path)
        try:
            database.put("write_test", "x" * 65536)
            database.put("write_test", None)
        finally:
            database.close()
    except sqlite3.Error as fault:
        return is_damage(fault)
    return True


def _code(fault: sqlite3.Error) -> int:
    return getattr(fault, "sqlite_errorcode", 0) & 0xFF
