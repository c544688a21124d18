"""Made-up weeks of use: when somebody writes, and how much work each message takes."""

import random
from dataclasses import dataclass, replace

HOUR, DAY = 3600, 86400
CHECK_EVERY = 30 * 60
CHATS = ("home", "channel", "thread", "thread", "thread", "dm", "dm")


@dataclass(frozen=True, order=True)
class Errand:
    at: float  # seconds from the start
    steps: int = 0  # tool calls before the answer
    seconds_per_step: float = 5
    is_check: bool = False
    finds_something: bool = False  # of a check
    chat: int = 0  # its place in CHATS


def chat(seed: int, days: int, chats: int = 1) -> list[Errand]:
    """Eight sittings a day, of one to eight messages in one chat. Half of the messages need no tool."""
    dice, places, errands = random.Random(seed), random.Random(f"chats {seed}"), []
    for day in range(days):
        for _ in range(8):
            at, place = day * DAY + dice.uniform(8, 22) * HOUR, places.randrange(chats)
            for _ in range(dice.choice([1, 2, 3, 5, 8])):
                errands.append(Errand(at, dice.choice([0, 0, 0, 1, 2, 8]), chat=place))
                at += dice.choice([40, 90, 200, 400, 900])
    return sorted(errands)


def spread(seed: int, days: int) -> list[Errand]:
    return chat(seed, days, len(CHATS))


def chat_and_checks(seed: int, days: int) -> list[Errand]:
    """One check in twenty finds something to report."""
    dice = random.Random(f"checks {seed}")
    times = range(CHECK_EVERY, days * DAY + 1, CHECK_EVERY)
    checks = [Errand(at, 1, is_check=True, finds_something=dice.random() < 0.05) for at in times]
    return sorted([*map(_clear_of_checks, chat(seed, days)), *checks])


def _clear_of_checks(errand: Errand) -> Errand:
    """A message just ahead of a check comes just after it, so that both bridges see them in one order."""
    left = CHECK_EVERY - errand.at % CHECK_EVERY
    return replace(errand, at=errand.at + left + 10) if left < 180 else errand


def two_a_day(seed: int, days: int) -> list[Errand]:
    dice = random.Random(seed)
    return [
        Errand(day * DAY + dice.uniform(hour, hour + 3) * HOUR, dice.choice([0, 0, 0, 1, 2, 8]))
        for day in range(days)
        for hour in (8, 17)
    ]


def coding(seed: int, days: int) -> list[Errand]:
    """Four hours in a week, with no pause as long as five minutes."""
    dice, errands, at = random.Random(seed), [], 0.0
    while at < 4 * HOUR * days / 7:
        errands.append(Errand(9 * HOUR + at, steps := dice.choice([5, 10, 20, 40]), seconds_per_step=30))
        at += 30 * (steps + 2) + dice.choice([20, 60, 120, 200])
    return errands
