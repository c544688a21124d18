"""Wall-clock time, from a source that a test can replace."""

import time
from collections.abc import Callable

source: Callable[[], float] = time.time

_DISCORD_EPOCH_MS = 1_420_070_400_000


def now() -> float:
    return source()


def time_of(snowflake: str | int) -> float:
    """When Discord made this id."""
    return ((int(snowflake) >> 22) + _DISCORD_EPOCH_MS) / 1000


def snowflake_at(moment: float) -> int:
    """The least id that Discord could make at this time."""
    return max(0, int(moment * 1000) - _DISCORD_EPOCH_MS) << 22
