"""Estimates one request's cost. Claude Code reports its own figure only when a turn ends well enough to."""

from counsel.core.types import Json

# Dollars for a million input tokens, and for a million read from the cache. The first match stands.
_PRICES = {
    "haiku-5": (0.1, 0.01),
    "haiku": (1, 0.1),
    "sonnet-5": (2, 0.1),
    "sonnet": (3, 0.3),
    "opus-5-5": (4, 0.2),
    "opus-5-6": (4, 0.2),
    "opus": (5, 0.5),
    "fable-5-2": (8, 0.2),
    "mythos-5-2": (8, 0.2),
    "fable": (10, 1),
    "mythos": (10, 1),
}
_UNKNOWN = (4, 0.2)
_TIMES_INPUT = {"input_tokens": 1, "cache_creation_input_tokens": 1.25, "output_tokens": 5}


def estimate(model: str, tokens: Json) -> float:
    fresh, cached = next((price for name, price in _PRICES.items() if name in model), _UNKNOWN)
    weighted = sum((tokens.get(kind) or 0) * factor for kind, factor in _TIMES_INPUT.items())
    # What is cached for an hour costs twice the input price.
    weighted += 0.75 * ((tokens.get("cache_creation") or {}).get("ephemeral_1h_input_tokens") or 0)
    return float(weighted * fresh + (tokens.get("cache_read_input_tokens") or 0) * cached) / 1e6
