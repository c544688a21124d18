"""How well the cache works, and the one change that would save the most."""

from collections.abc import Iterator
from typing import TypedDict

from counsel.config.keys.thrift import IDLE_COMPACT_TOKENS
from counsel.core import caching, clock
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.costs import dollars
from counsel.core.limits import DAY
from counsel.core.sources import Source
from counsel.runtime import cache_records
from counsel.runtime.runtime import Runtime

_DAYS = 7
_WORTH_SAYING = 0.05  # of what was spent
_LONG_WAIT = 120
_MANY_WAITS = 3
_CHEAPER_MODEL = "sonnet", "claude-sonnet-5"


class Savings(TypedDict):
    cache_hit_rate: float | None  # the share of input tokens that came from the cache
    cache_lifetime_seconds: int | None
    context_tokens: int | None  # of the home channel's conversation
    best_saving: str | None
    best_saving_usd: float | None  # in a week
    long_waits: int
    lines: list[str]  # all of the above, for people


def savings(runtime: Runtime) -> Savings:
    """Over the last seven days."""
    home = runtime.sessions.for_chat(runtime.config.agent.home_channel)
    since, record = clock.now() - _DAYS * DAY, cache_records.load(runtime, home.key)
    sql = "SELECT total(from_cache) / total(tokens) FROM cache_days WHERE day > ?"
    hit_rate, waits = (
        runtime.db.value(sql, since // DAY),
        runtime.turn_log.count_long_waits(since, _LONG_WAIT),
    )
    usd, advice = _best_saving(runtime, record, since) or (None, None)
    has_session = not runtime.sessions.history(home).is_fresh
    lines = []
    if hit_rate is not None:
        lasts = "an hour" if record.lifetime == caching.LONG else "five minutes"
        lines.append(f"Cache: {hit_rate:.0%} of input came from it in {_DAYS} days. It lasts {lasts}.")
    if record.context and has_session:
        lines.append(f"Context: {record.context:,} tokens, of {runtime.config.agent.context_limit:,}.")
    if usd:
        lines.append(f"To save up to {dollars(usd)} a week, {advice}.")
    if waits >= _MANY_WAITS and runtime.config.agent.threads == "shared":
        lines.append(
            f"{waits} messages waited over two minutes for work in another chat. "
            "With `threads: separate`, a long task in a thread keeps nobody waiting."
        )
    return {
        "cache_hit_rate": hit_rate,
        "cache_lifetime_seconds": record.lifetime if record.context else None,
        "context_tokens": record.context if record.context and has_session else None,
        "best_saving": advice,
        "best_saving_usd": usd,
        "long_waits": waits,
        "lines": lines,
    }


def _best_saving(runtime: Runtime, record: caching.Record, since: float) -> tuple[float, str] | None:
    """A cheaper model gives other answers, so it is proposed only when nothing else is worth it."""
    spent = runtime.turn_log.cost_since(since)
    found = [*_from_schedules(runtime, since), *_from_settings(runtime, record)]
    if worthwhile := [(min(usd, spent), what) for usd, what in found if usd > spent * _WORTH_SAYING]:
        return max(worthwhile)
    alias, cheaper = _CHEAPER_MODEL
    usage = caching.compaction_usage(record)
    now, then = (cache_records.price(runtime, model, usage) for model in (record.model, cheaper))
    return (spent * (1 - then / now), f"set `model: {alias}`") if record.model and then < now else None


def _from_schedules(runtime: Runtime, since: float) -> Iterator[tuple[float, str]]:
    listing = runtime.plugs.control.get("schedules")
    for schedule in listing.function() if listing else ():
        if not schedule["next"] or (schedule["if"] and schedule["session"] == "fresh"):
            continue
        if not may_read(TEAM, Audience.from_key(schedule["audience"])):
            continue
        usd, runs = runtime.turn_log.cost_of_wakes(since, Source.SCHEDULE, f"schedule:{schedule['id']}:*")
        change = "`session: fresh`" if schedule["if"] else "an `if` command"
        if runs > 1:
            yield usd, f"give the schedule `{schedule['key']}` {change}: it woke the model {runs} times"


def _from_settings(runtime: Runtime, record: caching.Record) -> Iterator[tuple[float, str]]:
    agent = runtime.config.agent
    if not record.returns and record.prefers_long:  # too little is known
        return
    if agent.cache == ("5m" if record.prefers_long else "1h"):
        tokens = round(caching.per_week(abs(record.long_saves - record.long_costs)))
        yield cache_records.price(runtime, record.model, {"input_tokens": tokens}), "set `cache: auto`"
    if agent.idle_compact is None or agent.idle_compact > IDLE_COMPACT_TOKENS:
        usage = caching.written(caching.per_week(record.rewritten), record.lifetime)
        yield cache_records.price(runtime, record.model, usage), f"set `idle_compact: {IDLE_COMPACT_TOKENS}`"
