"""What goes wrong in a launcher and does not stop it."""

import logging
import sqlite3

from counsel.control.records import LastError
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.store.database import Database


class Problems:
    def __init__(self, db: Database, redactor: Redactor) -> None:
        self._db = db
        self._redactor = redactor

    @property
    def last(self) -> LastError | None:
        last: LastError | None = self._db.get("last_error")
        return last

    def report(self, problem: str, *, trace: bool = False) -> None:
        """Log a problem, and show it in `status` as the last error."""
        log("bug" if trace else "fault", problem, logging.ERROR, trace=trace)
        self._db.put("last_error", LastError(at=clock.now(), text=self._redactor.mask(problem)[:500]))

    def absorbs(self, who: str, error: BaseException | None) -> bool:
        """Report an error in a feature's code, and return True if the launcher can go on.

        Return False for a cancellation or a fault of the disk, which the caller must raise again.
        """
        if not isinstance(error, Exception) or isinstance(error, sqlite3.OperationalError):
            return False
        self.report(f"{who} failed: {error}", trace=not isinstance(error, CounselError))
        return True
