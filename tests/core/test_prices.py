import pytest

from counsel.core.prices import estimate


def test_what_is_cached_for_an_hour_is_estimated_as_claude_code_prices_it():
    tokens = {"input_tokens": 1000, "output_tokens": 100, "cache_read_input_tokens": 20_000}
    tokens |= {"cache_creation_input_tokens": 10_000, "cache_creation": {"ephemeral_1h_input_tokens": 10_000}}
    assert estimate("claude-opus-5-6", tokens) == pytest.approx(0.09)
