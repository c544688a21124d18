"""Decides when shells must be stopped. *Room* is the bytes left before a bound, and is negative past it."""

from dataclasses import dataclass

from counsel.core.limits import MIB

_FASTEST_WRITER = 4096 * MIB  # bytes a second
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.01, 1.0
_LEAST_ALLOWANCE, _MOST_ALLOWANCE = 2 * MIB, 32 * MIB


@dataclass
class Bound:
    """A shell that is past the bound may still write a little, since cleaning up takes a turn."""

    tolerance: float = 0  # how far past the bound the shell may be

    def margin(self, room: float) -> float:
        return room + self.tolerance

    def take_back(self, room: float, allowance: float) -> None:
        """Room that has been won back cannot be used up again."""
        self.tolerance = min(self.tolerance, max(0, allowance - room))

    def is_crossed(self, room: float, allowance: float) -> bool:
        self.take_back(room, allowance)
        return self.margin(room) < 0

    def forgive(self, room: float, allowance: float) -> None:
        self.tolerance = max(0, allowance - room)


def allowance_within(size: float) -> float:
    return min(max(size / 16, _LEAST_ALLOWANCE), _MOST_ALLOWANCE)


def pause_for(margin: float) -> float:
    """How long not even a fast writer needs to use up the margin."""
    return min(max(margin / _FASTEST_WRITER, _SHORTEST_PAUSE), _LONGEST_PAUSE)
