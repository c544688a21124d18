from datetime import datetime
from zoneinfo import ZoneInfo

import pytest
from pydantic import ValidationError

from counsel.features.triggers.schedules.timing import Timing

BERLIN, TOKYO = ZoneInfo("Europe/Berlin"), ZoneInfo("Asia/Tokyo")


def next_times(after, zone=BERLIN, **rule):
    timing = Timing(**rule)
    return timing.preview(timing.next_after(datetime.fromisoformat(after).timestamp(), zone), zone)


def test_a_weekday_job_keeps_its_local_hour_when_the_clocks_change():
    times = next_times("2026-10-23T09:00+02:00", TOKYO, cron="0 9 * * 1-5", timezone="europe/berlin")
    assert times[0] == "Mon 2026-10-26T09:00:00+01:00"


def test_a_job_at_half_past_two_fires_once_on_each_change_day():
    assert next_times("2026-10-24T12:00+02:00", cron="30 2 * * *")[:2] == [
        "Sun 2026-10-25T02:30:00+02:00",
        "Mon 2026-10-26T02:30:00+01:00",
    ]
    assert next_times("2026-10-25T02:10+01:00", cron="30 2 * * *")[0] == "Mon 2026-10-26T02:30:00+01:00"
    assert next_times("2026-03-28T12:00+01:00", cron="30 2 * * *")[:2] == [
        "Sun 2026-03-29T03:00:00+02:00",
        "Mon 2026-03-30T02:30:00+02:00",
    ]


def test_an_interval_keeps_its_beat_and_a_single_time_comes_once():
    assert Timing(every="1h").next_after(1000 + 3600 * 5.5, BERLIN, last_due=1000) == 1000 + 3600 * 6
    assert next_times("2026-01-01T00:00Z", at="2026-07-01 09:00") == ["Wed 2026-07-01T09:00:00+02:00"]
    assert next_times("2027-01-01T00:00Z", at="2026-07-01 09:00") == []


@pytest.mark.parametrize(
    ("rule", "advice"),
    [
        ({}, "exactly one"),
        ({"cron": "@daily", "every": "1h"}, "exactly one"),
        ({"cron": "* * * * * *"}, "five fields"),
        ({"cron": "0 25 * * *"}, "Bad hour"),
        ({"cron": "0 0 30 2 *"}, "Bad day-of-month"),
        ({"every": "5s"}, "one minute"),
        ({"at": "tomorrow"}, "a date and a time"),
        ({"at": "2030-01-01"}, "a date and a time"),
        ({"cron": "@daily", "timezone": "Mars/Olympus"}, "unknown time zone"),
    ],
)
def test_a_bad_rule_is_refused_with_advice(rule, advice):
    with pytest.raises(ValidationError, match=advice):
        Timing(**rule)
