"""What a conversation's requests say about its prompt cache, and what follows from that. Pure.

Amounts are in tokens at the plain input price, so that they hold for any model.
"""

from dataclasses import dataclass, replace

from counsel.core import prices
from counsel.core.limits import DAY
from counsel.core.types import Json

SHORT, LONG = 300, 3600  # the two lifetimes, in seconds
_WRITE = {SHORT: 1.25, LONG: 2.0}
_READ = 0.1
_HALF_LIFE = 3 * DAY
_SWITCH_AT = 1.2  # a switch restarts Claude's process, so a near tie changes nothing
_HEAD_START = 20_000.0  # for the long lifetime, since most agents begin with chat

SUMMARY_TOKENS = 3000
_SUMMARY_REQUEST_TOKENS = 2000
_KEPT_TOKENS = 6000  # the summary, memory and the last exchanges


@dataclass(frozen=True)
class Record:
    """What a conversation's requests have shown about its cache.

    It is kept only if the provider reports caching.
    """

    model: str = ""
    context: int = 0  # the size of the latest request
    base: int = 0  # of the smallest, which no compaction gets below
    asked_at: float = 0.0
    lifetime: int = SHORT  # as the provider last reported it
    prefers_long: bool = True
    long_saves: float = _HEAD_START  # by sparing a rewrite after a pause
    long_costs: float = 0.0  # by its dearer writes
    rewritten: float = 0.0  # tokens that were written again after a lapse, and that a compaction would spare
    returns: int = 0  # how often it went on after more than the short lifetime

    @property
    def lapses_at(self) -> float:
        return self.asked_at + self.lifetime

    @property
    def compacted_size(self) -> int:
        return self.base + _KEPT_TOKENS

    def is_warm(self, now: float) -> bool:
        return self.asked_at <= now < self.lapses_at


def size_of(tokens: Json) -> int:
    return prices.prompt_size(prices.counts(tokens))


def is_cached(tokens: Json) -> bool:
    return bool(tokens.get("cache_read_input_tokens") or tokens.get("cache_creation_input_tokens"))


def after_request(record: Record, model: str, tokens: Json, now: float) -> Record:
    """Work out what each lifetime would have cost for this request, whichever was in use."""
    size = size_of(tokens)
    base = min(record.base or size, size)
    gap = max(0.0, now - record.asked_at) if record.asked_at else 0.0
    carried = record.context if size >= record.context else base
    kept_by_long = carried if gap <= LONG else 0
    spared = carried if SHORT < gap <= LONG else 0
    rewritten = max(0, carried - record.compacted_size) if gap > record.lifetime else 0

    fading = 0.5 ** (gap / _HALF_LIFE)
    saves = record.long_saves * fading + spared * (_WRITE[SHORT] - _READ)
    costs = record.long_costs * fading + (size - kept_by_long) * (_WRITE[LONG] - _WRITE[SHORT])
    return Record(
        model=model,
        context=size,
        base=base,
        asked_at=now,
        lifetime=_reported_lifetime(tokens) or record.lifetime,
        prefers_long=saves * _SWITCH_AT >= costs if record.prefers_long else saves > costs * _SWITCH_AT,
        long_saves=saves,
        long_costs=costs,
        rewritten=record.rewritten * fading + rewritten,
        returns=record.returns + (gap > SHORT),
    )


def after_compaction(record: Record) -> Record:
    return replace(record, context=min(record.context, record.compacted_size))


def per_week(amount: float) -> float:
    """Convert one of a record's decaying sums into the amount for one week of the same use."""
    return amount * 7 * DAY / (_HALF_LIFE / 0.693)


def written(count: float, lifetime: int) -> Json:
    """The usage of a request that writes this many tokens to the cache."""
    long = {"cache_creation": {"ephemeral_1h_input_tokens": round(count)}} if lifetime == LONG else {}
    return {"cache_creation_input_tokens": round(count), **long}


def compaction_usage(record: Record) -> Json:
    """What a compaction would use while the cache is warm."""
    return {
        "cache_read_input_tokens": record.context,
        "input_tokens": _SUMMARY_REQUEST_TOKENS,
        "output_tokens": SUMMARY_TOKENS,
    }


def is_likely_to_go_on(record: Record, *, is_thread: bool) -> bool:
    """Return whether a quiet session is likely enough to go on that compacting it is worthwhile.

    A thread, or a session with a five-minute cache, must first have been continued after two pauses.
    """
    return record.returns >= 2 or (not is_thread and record.lifetime == LONG)


def _reported_lifetime(tokens: Json) -> int | None:
    if (tokens.get("cache_creation") or {}).get("ephemeral_1h_input_tokens"):
        return LONG
    return SHORT if tokens.get("cache_creation_input_tokens") else None
