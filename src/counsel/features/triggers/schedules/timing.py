"""When a schedule falls due. Pure: the time and the team's zone are given."""

from datetime import UTC, datetime, tzinfo
from typing import Literal, Self
from zoneinfo import ZoneInfo

from pydantic import field_validator, model_validator

from counsel.config.values import AnyCase, Duration, Section, Zone
from counsel.core.durations import format_duration
from counsel.core.limits import DAY

SHORTEST_INTERVAL = 60
LONGEST_INTERVAL = 3660 * DAY
MISSED_AFTER = 300  # seconds late

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
}


class Timing(Section):
    cron: str | None = None
    every: Duration | None = None
    at: str | None = None
    timezone: Zone | None = None
    missed: AnyCase[Literal["once", "skip"]] = "once"

    @field_validator("cron")
    @classmethod
    def _valid_cron(cls, text: str | None) -> str | None:
        if text is None:
            return None
        from cronsim import CronSim, CronSimError

        text = _SHORTHANDS.get(text.strip().lower(), " ".join(text.split()))
        advice = "Write minute, hour, day, month and weekday, like 0 9 * * 1-5"
        if len(text) > 200 or len(text.split()) != 5:
            raise ValueError(f"cron has five fields. {advice}")
        try:
            CronSim(text, datetime.fromtimestamp(0, UTC))
        except CronSimError as error:
            raise ValueError(f"{error}. {advice}") from None
        return text

    @field_validator("every")
    @classmethod
    def _sane_interval(cls, seconds: float | None) -> float | None:
        if seconds is not None and not SHORTEST_INTERVAL <= seconds <= LONGEST_INTERVAL:
            raise ValueError("give an interval between one minute and ten years")
        return seconds

    @field_validator("at")
    @classmethod
    def _valid_moment(cls, text: str | None) -> str | None:
        try:
            if text is None or (":" in text and 1970 < datetime.fromisoformat(text).year < 9000):
                return text
        except ValueError:
            pass
        raise ValueError("write a date and a time, like 2030-01-31 09:00 or 2030-01-31T09:00+01:00")

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if sum(rule is not None for rule in (self.cron, self.every, self.at)) != 1:
            raise ValueError("give exactly one of cron, every and at")
        return self

    def __str__(self) -> str:
        if self.every:
            return f"every {format_duration(self.every)}"
        return " ".join(filter(None, (self.cron or f"at {self.at}", self.timezone)))

    def zone(self, default: tzinfo) -> tzinfo:
        return ZoneInfo(self.timezone) if self.timezone else default

    def next_after(self, moment: float, zone: tzinfo, last_due: float | None = None) -> float | None:
        """An interval keeps the beat of `last_due`, however late that run was."""
        if self.every:
            start = moment if last_due is None else last_due
            return start + self.every * ((moment - start) // self.every + 1)
        if self.at:
            when = datetime.fromisoformat(self.at)
            times = iter([when.replace(tzinfo=when.tzinfo or self.zone(zone))])
        else:
            from cronsim import CronSim

            times = CronSim(str(self.cron), datetime.fromtimestamp(moment, self.zone(zone)))
        # In the hour that autumn repeats, cron's next time may be one that has passed.
        return next((time.timestamp() for time in times if time.timestamp() > moment), None)

    def preview(self, due: float | None, zone: tzinfo) -> list[str]:
        """This time and the next two."""
        shown: list[str] = []
        while due is not None and len(shown) < 3:
            local = datetime.fromtimestamp(due, self.zone(zone))
            shown.append(f"{local:%a} {local.isoformat(timespec='seconds')}")
            due = self.next_after(due, zone)
        return shown

    def should_run(self, due: float, now: float) -> bool:
        return self.missed == "once" or now - due <= MISSED_AFTER
