"""What features keep with a wake. It is stored in the inbox, so a key is never renamed."""

from typing import Any, TypedDict


class HandoffParts(TypedDict):
    """The other parts of a hand-off that Discord's length limit has split."""

    before: list[str]
    after: list[str]
    missing: int
    until: float  # how long the missing ones are waited for


class TaskQuestion(TypedDict):
    has_spoken: bool


class WakeData(TypedDict, total=False):
    # teamwork
    parts: HandoffParts
    asker_due: dict[str, Any]  # which teammate has yet to say whose work it is, and until when that may take
    resets_bot_turns: bool
    # delegation
    opens_task: bool
    asks_about_task: TaskQuestion
    said_in_task: list[str]
    task_advice: str
    task_is_awaited: bool
    # events: the fields of a `Group`
    event: dict[str, Any]
    watch: dict[str, Any]  # as 0.2.0 stored it; the upgrade moves it
    # threads: the turn that opened the thread, whose session this one continues
    opened_by_turn: int
    # savings
    was_asleep: bool
