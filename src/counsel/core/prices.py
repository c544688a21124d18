"""What models cost, and what one request has used."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from counsel.core.types import Json

_WEB_SEARCH_USD = 0.01
_MOST_TOKENS = 10**10
_SURCHARGES = {("speed", "fast"): 2.0, ("inference_geo", "us"): 1.1}  # on every kind of token


class Price(NamedTuple):
    """US dollars for a million tokens."""

    input: float
    output: float
    cache_read: float

    def times(self, factor: float) -> "Price":
        return Price(*(rate * factor for rate in self))

    def of(self, kind: str, count: int) -> float:
        """The dollars for that many of one of the kinds that `counts` returns."""
        if kind == "web_search":
            return count * _WEB_SEARCH_USD if self.input else 0.0
        rates = {"cache_write": 1.25 * self.input, "cache_write_1h": 2 * self.input, **self._asdict()}
        return float(count * rates[kind]) / 1e6


# A model gets the price of the first key that is a part of its name.
_LIST_PRICES = {
    "haiku-5": Price(0.1, 0.5, 0.01),
    "3-5-haiku": Price(0.8, 4, 0.08),
    "haiku": Price(1, 5, 0.1),
    **dict.fromkeys(("sonnet-5-5", "sonnet-5-6"), Price(2, 10, 0.1)),
    "sonnet-5": Price(2, 10, 0.2),
    "sonnet": Price(3, 15, 0.3),
    **dict.fromkeys(("opus-5-5", "opus-5-6"), Price(4, 20, 0.2)),
    **dict.fromkeys(("opus-4-0", "opus-4-1", "opus-4-2025"), Price(15, 75, 1.5)),
    "opus": Price(5, 25, 0.5),
    **dict.fromkeys(("fable-5-2", "mythos-5-2"), Price(8, 40, 0.2)),
    **dict.fromkeys(("fable-5-1", "mythos-5-1"), Price(10, 50, 0.25)),
    **dict.fromkeys(("fable", "mythos"), Price(10, 50, 1)),
}
_LONG_PROMPT_TOKENS = 100_000
_LONG_PROMPT_PRICES = {"haiku-5": Price(0.5, 2.5, 0.05)}  # for the whole request, output included
UNKNOWN = Price(4, 20, 0.2)  # that of Claude Code's default model


def price_of(model: str, prompt_tokens: int = 0) -> Price | None:
    """Its list price. None for a model that is unknown."""
    table = _LIST_PRICES | _LONG_PROMPT_PRICES if prompt_tokens > _LONG_PROMPT_TOKENS else _LIST_PRICES
    return next((price for name, price in table.items() if name in model.lower()), None)


def choose(names: Sequence[str], configured: Mapping[str, Price], prompt_tokens: int) -> Price | None:
    """For a model that goes by several names. The operator's price for any of them beats a list price."""
    own = {name.lower(): price for name, price in configured.items()}
    found = [own.get(name.lower().removesuffix("[1m]")) for name in names]
    found += [price_of(name, prompt_tokens) for name in names]
    return next(filter(None, found), None)


def extra_steps(usage: Json) -> list[Json]:
    """The usage of the steps that the API bills, but leaves out of a request's own counts."""
    steps = usage.get("iterations")
    return [
        step
        for step in (steps if isinstance(steps, list) else ())
        if isinstance(step, dict) and step.get("type") in ("advisor_message", "compaction")
    ]


def counts(usage: Json) -> dict[str, int]:
    """The API's `usage`, by what is priced apart. Whatever is not a count is taken as 0."""

    def count(*path: str) -> int:
        value: object = usage
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        return value if isinstance(value, int) and 0 < value < _MOST_TOKENS else 0

    for_an_hour = count("cache_creation", "ephemeral_1h_input_tokens")
    return {
        "input": count("input_tokens"),
        "output": count("output_tokens"),
        "cache_read": count("cache_read_input_tokens"),
        "cache_write": max(0, count("cache_creation_input_tokens") - for_an_hour),
        "cache_write_1h": for_an_hour,
        "web_search": count("server_tool_use", "web_search_requests"),
    }


def surcharge(usage: Json) -> float:
    """The factor on the price of a request with this `usage`."""
    return math.prod(factor for (key, value), factor in _SURCHARGES.items() if usage.get(key) == value)


def prompt_size(counted: Mapping[str, int]) -> int:
    """Return the number of tokens in a request's prompt, given the result of `counts`."""
    return sum(counted[kind] for kind in ("input", "cache_read", "cache_write", "cache_write_1h"))


def estimate(model: str, tokens: Json) -> float:
    """The list price of a request with this `usage`."""
    counted = counts(tokens)
    price = (price_of(model, prompt_size(counted)) or UNKNOWN).times(surcharge(tokens))
    return sum(price.of(kind, count) for kind, count in counted.items())
