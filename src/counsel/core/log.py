"""Structured logging: each field becomes a journal field, such as COUNSEL_EVENT=turn."""

import logging

logger = logging.getLogger("counsel")


def log(event: str, text: str, level: int = logging.INFO, *, trace: bool = False, **fields: object) -> None:
    """What people wrote goes in `text` only at DEBUG."""
    extra = {f"COUNSEL_{name.upper()}": str(value) for name, value in fields.items() if value is not None}
    logger.log(level, "%s", text, exc_info=trace, extra={"COUNSEL_EVENT": event, **extra}, stacklevel=2)
