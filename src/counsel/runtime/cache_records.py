"""Each conversation's record of its prompt cache, which features read, and prices for their estimates."""

from dataclasses import asdict

from counsel.core import caching, prices
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime


def load(runtime: Runtime, conversation: str) -> caching.Record:
    return caching.Record(**runtime.db.get(f"cache:{conversation}", {}))


def save(runtime: Runtime, conversation: str, record: caching.Record | None) -> None:
    runtime.db.put(f"cache:{conversation}", asdict(record) if record else None)


def price(runtime: Runtime, model: str, tokens: Json) -> float:
    """An estimate in dollars. `tokens` may be of many requests, so no surcharge for a long prompt applies."""
    rates = prices.choose([model], runtime.config.team.own_prices, prompt_tokens=0) or prices.UNKNOWN
    return sum(rates.of(kind, count) for kind, count in prices.counts(tokens).items())
