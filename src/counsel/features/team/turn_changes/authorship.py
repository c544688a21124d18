"""Decides whose work a change is, where several sessions ran commands at once."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

_TICK = 0.02  # the kernel stamps files by a clock that lags by up to this many seconds
_AFTERMATH = 5.0  # seconds after a call in which a hook, or a program that it started, may still write


class Author(Enum):
    THE_TURN = auto()
    BOTH = auto()  # the turn, and another session or a person
    ANOTHER_SESSION = auto()


@dataclass
class Call:
    """A call of a tool that can write. Its times are by the host's own clock, as those of files are."""

    conversation: str
    turn_id: int | None
    named: set[Path]
    began: float
    ended: float = math.inf

    def ran_at(self, moment: float, aftermath: float = 0) -> bool:
        return self.began - _TICK <= moment <= self.ended + aftermath


def author_of(checkout: Path, times: Sequence[float], own: Sequence[Call], others: Sequence[Call]) -> Author:
    """`times` are those of the changed files, and `others` the calls of other sessions during the turn."""

    def claim(calls: Sequence[Call], moment: float) -> int:
        """A running call may have written the file, and more likely so if it names the checkout."""
        return max((1 + (checkout in call.named) for call in calls if call.ran_at(moment)), default=0)

    claims = [(claim(own, moment), claim(others, moment)) for moment in times]
    if all(theirs > ours for ours, theirs in claims):
        return Author.ANOTHER_SESSION
    if any(checkout in call.named for call in others) or any(0 < theirs >= ours for ours, theirs in claims):
        return Author.BOTH
    # What changed while no call ran may be a person's edit, which Undo must not take back.
    is_all_its_own = all(any(call.ran_at(moment, _AFTERMATH) for call in own) for moment in times)
    return Author.THE_TURN if is_all_its_own else Author.BOTH
