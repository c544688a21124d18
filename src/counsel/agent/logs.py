"""Logs go to journald with their fields under systemd, and otherwise to stderr. Secrets are masked."""

import logging
import os
import sys

from counsel.core.redaction import Redactor

_SYSLOG_PRIORITY = {logging.DEBUG: 7, logging.INFO: 6, logging.WARNING: 4, logging.ERROR: 3}
_CONTROL_CHARACTERS = dict.fromkeys((*range(9), *range(11, 32), *range(127, 160)), "\ufffd")


class _Masking(logging.Formatter):
    def __init__(self, template: str, redactor: Redactor, *, with_priority: bool = False) -> None:
        super().__init__(template, "%H:%M:%S")
        self._redactor = redactor
        self._with_priority = with_priority

    def format(self, record: logging.LogRecord) -> str:
        text = self._redactor.mask(super().format(record)).translate(_CONTROL_CHARACTERS)
        text = text.encode(errors="replace").decode()
        prefix = f"<{_SYSLOG_PRIORITY.get(record.levelno, 2)}>" if self._with_priority else ""
        return "\n".join(prefix + line for line in text.split("\n"))


def start_logging(agent: str, redactor: Redactor) -> None:
    handler: logging.Handler = logging.StreamHandler()
    if not _stderr_is_the_journal():
        handler.setFormatter(_Masking(f"%(asctime)s {agent} %(levelname)s %(message)s", redactor))
    else:
        try:
            from systemd.journal import JournalHandler
        except ImportError:  # a pip install without the `journal` extra keeps priorities, but has no fields
            handler.setFormatter(_Masking("%(message)s", redactor, with_priority=True))
        else:
            handler = JournalHandler(SYSLOG_IDENTIFIER=f"counsel-{agent}", COUNSEL_AGENT=agent)
            handler.setFormatter(_Masking("%(message)s", redactor))
            handler.addFilter(lambda record: _only_masked_fields(record, redactor))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    # The SDK logs each end of a process as an error; the runtime says what it means.
    logging.getLogger("claude_agent_sdk").setLevel(logging.CRITICAL)
    logging.captureWarnings(True)
    set_level("info")


def set_level(level: str) -> None:
    logging.getLogger("counsel").setLevel(level.upper())


def _stderr_is_the_journal() -> bool:
    stream = os.fstat(sys.stderr.fileno())
    return os.environ.get("JOURNAL_STREAM") == f"{stream.st_dev}:{stream.st_ino}"


def _only_masked_fields(record: logging.LogRecord, redactor: Redactor) -> bool:
    """The journal's handler sends every attribute of a record as a field, the raw text too."""
    trace = logging.Formatter().formatException(record.exc_info) if record.exc_info else ""
    record.msg = f"{record.getMessage()}\n{trace}".rstrip().encode(errors="replace").decode()
    record.args = record.exc_info = record.exc_text = None
    vars(record).update({k: redactor.mask(v) for k, v in vars(record).items() if isinstance(v, str)})
    return True
