import pytest

from counsel.core import caching

MINUTE, HOUR = 60, 3600


def after(gaps, growth=1000, record=None):
    record = record or caching.Record()
    for gap in gaps:
        usage = caching.written((record.context or 11_000) + growth, caching.LONG)
        record = caching.after_request(record, "opus", usage, (record.asked_at or 1) + gap)
    return record


@pytest.mark.parametrize(
    ("gaps", "prefers_long"),
    [
        pytest.param([0, 40, 90], True, id="a first talk"),
        pytest.param([40, 90, 900, 40, 400, 3 * HOUR] * 8, True, id="chat with pauses"),
        pytest.param([30 * MINUTE] * 48, True, id="a check every half hour"),
        pytest.param([12 * HOUR, 5] * 4, False, id="two messages a day"),
        pytest.param([20] * 40, False, id="unbroken work"),
        pytest.param([20] * 40 + [10 * MINUTE], True, id="work, and then a pause"),
    ],
)
def test_the_lifetime_that_would_have_been_cheaper_is_preferred(gaps, prefers_long):
    assert after(gaps).prefers_long is prefers_long


def test_old_habits_fade():
    chatty = after([10 * MINUTE] * 20, growth=100)
    assert not after([12 * HOUR] * 14, growth=100, record=chatty).prefers_long


@pytest.mark.parametrize(
    ("lifetime", "returns", "is_thread", "expected"),
    [(3600, 0, False, True), (300, 0, False, False), (300, 2, False, True), (3600, 1, True, False)],
)
def test_only_a_session_that_is_likely_to_go_on_is_prepared_for_it(lifetime, returns, is_thread, expected):
    record = caching.Record(lifetime=lifetime, returns=returns)
    assert caching.is_likely_to_go_on(record, is_thread=is_thread) is expected
