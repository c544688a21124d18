"""Slack names a message by its channel and its `ts`. Counsel needs one id that is unique across chats.

A message's id is `CHANNEL-DIGITS`, where DIGITS is its `ts` without the dot, as in Slack's links.
A thread has the id of its first message.
"""

import re

_ID = re.compile(r"[A-Z][A-Z0-9]{8,20}(?:-[0-9]{16})?")


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def join(channel: str, ts: str | None) -> str:
    """Return the id of the message or thread at `ts`, or without a `ts` the channel's."""
    return f"{channel}-{ts.replace('.', '')}" if ts else channel


def split(id_: str) -> tuple[str, str | None]:
    """Return the channel, and the `ts` if the id is of a message or a thread."""
    channel, _, digits = id_.partition("-")
    return channel, f"{digits[:-6]}.{digits[-6:]}" if digits else None


def channel_of(id_: str) -> str:
    return split(id_)[0]


def time_of(id_: str) -> float:
    return float(split(id_)[1] or 0)


def ts_at(moment: float) -> str:
    return f"{max(moment, 0):.6f}"
