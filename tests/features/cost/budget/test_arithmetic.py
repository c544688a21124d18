"""Where days end, and what a raise offers."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from counsel.config.keys.oversight import Budget
from counsel.features.cost.budget.caps import Cap, periods


@pytest.mark.parametrize(
    ("zone", "now", "day_ends", "month_ends"),
    [
        ("Europe/Berlin", "2026-10-25T00:00+02:00", "2026-10-26T00:00+01:00", "2026-11-01T00:00+01:00"),
        ("Asia/Tokyo", "2026-12-31T23:59+09:00", "2027-01-01T00:00+09:00", "2027-01-01T00:00+09:00"),
        # There the clocks skip midnight itself.
        ("America/Havana", "2026-03-07T23:00-05:00", "2026-03-08T01:00-04:00", "2026-04-01T00:00-04:00"),
    ],
)
def test_a_day_and_a_month_end_at_the_teams_midnight(zone, now, day_ends, month_ends):
    today, month = periods(datetime.fromisoformat(now).timestamp(), ZoneInfo(zone))
    assert (today.name, month.name) == (now[:10], now[:7])
    assert today.ends_at == datetime.fromisoformat(day_ends).timestamp()
    assert month.ends_at == datetime.fromisoformat(month_ends).timestamp()


def test_the_warning_comes_at_exactly_80_percent_and_a_raise_clears_any_overshoot():
    def cap(spent):
        return Cap("agent", periods(0, UTC)[0], configured=3, raised_to=0, spent=spent)

    assert [cap(spent).is_near for spent in (2.39, 2.4)] == [False, True]
    assert [cap(spent).is_reached for spent in (2.99, 3)] == [False, True]
    assert [cap(spent).offer for spent in (3, 10.001)] == [4.5, 11.51]


def test_an_amount_may_have_a_dollar_sign_and_anything_unclear_is_refused():
    assert [Budget(daily_usd=text).daily_usd for text in ("$7.50", " 20 ", "Off")] == [7.5, 20, None]
    for text in ("0", "-1", "7,50", "nan", "inf", "twenty"):
        with pytest.raises(ValidationError, match="Write it like 20"):
            Budget(daily_usd=text)
