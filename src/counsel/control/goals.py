"""What the control methods for goals return.

`goals()` lists every audience's. `goal_cancel(key, by)` and `goal_continue(key, by)` take a goal's id, or a
key that only one goal has, and return a sentence. `by` is the name of whoever acts, and `by_id` their id.
"""

from typing import Literal, TypedDict

GoalState = Literal["working", "met", "stuck", "spent", "cancelled"]


class RoundRecord(TypedDict):
    number: int
    began_at: float
    usd: float
    report: str  # what the agent said of the round
    output: str  # of the check or the judge, after the round
    outcome: Literal["running", "met", "progress", "no change", "cut off"]


class GoalRecord(TypedDict):
    id: str
    key: str
    state: GoalState
    note: str  # what a working goal waits for, or why the goal ended
    prompt: str
    check: str | None
    every: float | None  # seconds
    keep: bool
    budget_usd: float  # with what each Continue has added
    spent_usd: float
    asker_id: str
    asker_name: str
    chat_id: str  # its thread; empty until that is open
    audience: str
    created_at: float
    changed_at: float  # when its state last changed
    can_continue: bool
    can_cancel: bool
    rounds: list[RoundRecord]  # the latest 50, oldest first
