"""A schedule, as its tools and `counselctl schedules --json` show it."""

from typing import NotRequired, TypedDict

from counsel.control.records import ScheduleRecord

_Condition = TypedDict("_Condition", {"if": str | None})


class Schedule(ScheduleRecord, _Condition):
    id: str  # unique, which a key is only within its chat
    audience: str
    session: str
    model: str | None
    estimated_cost: NotRequired[str]  # as it is made
