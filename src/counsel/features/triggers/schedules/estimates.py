"""Roughly what a schedule will cost, so that whoever makes one can choose a cheaper form."""

from datetime import tzinfo

from counsel.core import caching
from counsel.core.costs import dollars
from counsel.core.limits import DAY
from counsel.core.types import Json
from counsel.features.triggers.schedules.timing import Timing

_SAMPLED_RUNS = 200
_NEW_SESSION_TOKENS = 12_000
# A run is taken as one tool call and a last word.
_ADDED_TOKENS, _OUTPUT_TOKENS = 600, 200


def runs_per_day(timing: Timing, now: float, zone: tzinfo) -> float | None:
    """None if it runs only once."""
    if timing.at or timing.every:
        return DAY / timing.every if timing.every else None
    times = [now]
    while len(times) <= _SAMPLED_RUNS and (following := timing.next_after(times[-1], zone)):
        if len(times) > 2 and following > times[1] + 7 * DAY:
            break
        times.append(following)
    return DAY * (len(times) - 2) / (times[-1] - times[1]) if len(times) > 2 else None


def usage_of_a_run(record: caching.Record, interval: float | None, *, is_fresh: bool) -> Json:
    """`record` is that of the chat's conversation. A run that may be skipped has no `interval`."""
    base = record.base or _NEW_SESSION_TOKENS
    context = base if is_fresh else max(base, record.context)
    cached = context if interval is not None and interval < record.lifetime else 0
    return {
        **caching.written(context - cached + _ADDED_TOKENS, record.lifetime),
        "cache_read_input_tokens": cached + context,
        "output_tokens": _OUTPUT_TOKENS,
    }


def describe(usd: float, per_day: float | None, *, has_condition: bool) -> str:
    each = f"About {dollars(usd)} each time the model runs"
    if per_day is None:
        return f"{each}."
    monthly = dollars(usd * per_day * 30)
    if has_condition:
        return f"{each}, and nothing when `if` says no. If it always said yes, {monthly} a month."
    advice = " If a command can tell when there is work, give `if`." if per_day > 1 else ""
    return f"{each}, so {monthly} a month, and more as its session grows.{advice}"
