"""Wall-clock time, from a source that a test can replace."""

import time
from collections.abc import Callable

source: Callable[[], float] = time.time


def now() -> float:
    return source()
