"""Discord's ids, called snowflakes. Each is a number that holds the time at which it was made."""

_EPOCH_MS = 1_420_070_400_000


def is_snowflake(text: str) -> bool:
    return text.isascii() and text.isdigit() and 0 < len(text) <= 20


def time_of(snowflake: str | int) -> float:
    return ((int(snowflake) >> 22) + _EPOCH_MS) / 1000


def snowflake_at(moment: float) -> int:
    """Return the lowest id that Discord could make at this time."""
    return max(0, int(moment * 1000) - _EPOCH_MS) << 22
