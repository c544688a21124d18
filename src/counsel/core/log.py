"""Structured logging: each field becomes a journal field, such as COUNSEL_EVENT=turn."""

import logging

logger = logging.getLogger("counsel")


def log(event: str, text: str, level: int = logging.INFO, *, trace: bool = False, **fields: object) -> None:
    """Write a line to the log. `text` may quote what people wrote only at the level DEBUG."""
    extra = {f"COUNSEL_{name.upper()}": str(value) for name, value in fields.items() if value is not None}
    logger.log(level, "%s", text, exc_info=trace, extra={"COUNSEL_EVENT": event, **extra}, stacklevel=2)
