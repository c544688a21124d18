"""Spans of time as people write them."""

import re

_UNITS = {
    name: seconds
    for seconds, names in {
        0.001: "ms",
        1: "s sec secs second seconds",
        60: "m min mins minute minutes",
        3600: "h hr hrs hour hours",
        86400: "d day days",
        604800: "w week weeks",
    }.items()
    for name in names.split()
}
_PART = re.compile(r"([0-9]{1,9}(?:\.[0-9]{1,9})?)\s*([a-z]+)\s*")


def parse_duration(text: str) -> float:
    """Seconds in `90s`, `15m`, `1h30m` or `2 days`. A bare number other than 0 is ambiguous."""
    cleaned = text.strip().lower()
    if cleaned == "0":
        return 0.0
    parts = _PART.findall(cleaned) if len(cleaned) <= 64 else []
    if not parts or _PART.sub("", cleaned) or any(unit not in _UNITS for _, unit in parts):
        raise ValueError(f"{text[:64]!r} is not a duration. Write a number and a unit, like 90s, 15m or 2h")
    return sum(float(number) * _UNITS[unit] for number, unit in parts)


def format_duration(seconds: float) -> str:
    """The two largest units, such as `2h 5m`."""
    left, parts = max(0, round(seconds)), list[tuple[int, str]]()
    for unit in "dhms":
        count, left = divmod(left, int(_UNITS[unit]))
        if count or parts:
            parts.append((count, unit))
    return " ".join(f"{count}{unit}" for count, unit in parts[:2] if count) or "0s"
