"""Rules that keep a launcher inside other people's limits."""

from collections import deque

_SPARE_IDENTIFIES = 20
_PLENTY_OF_IDENTIFIES = 800


def identify_delay(remaining: int, reset_after: float) -> float:
    """How long to wait before a new gateway session. Discord resets the token past 1,000 a day.

    Once a fifth is spent, the rest is spread over what is left of the day.
    """
    if remaining > _PLENTY_OF_IDENTIFIES:
        return 0.0
    return reset_after / max(1, remaining - _SPARE_IDENTIFIES)


class Window:
    """Counts what happened in the last `seconds`."""

    def __init__(self, limit: int, seconds: float) -> None:
        self._times: deque[float] = deque(maxlen=limit)
        self._seconds = seconds

    def add(self, now: float) -> None:
        self._times.append(now)

    def is_full(self, now: float) -> bool:
        return len(self._times) == self._times.maxlen and abs(now - self._times[0]) < self._seconds
