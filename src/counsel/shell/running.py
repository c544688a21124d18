"""The commands that this process has running on the shell's side, so that all of them can be ended."""

import asyncio
from collections.abc import Callable

from counsel.core.audiences import Audience


class Running:
    def __init__(self) -> None:
        self._jobs: dict[asyncio.Future[int], tuple[Audience, Callable[[], None]]] = {}
        self.on_start: Callable[[Audience], None] = lambda _audience: None

    def add(self, ended: asyncio.Future[int], audience: Audience, kill: Callable[[], None]) -> None:
        self.on_start(audience)
        self._jobs[ended] = audience, kill
        ended.add_done_callback(self._jobs.pop)

    @property
    def audiences(self) -> set[Audience]:
        return {audience for audience, _ in self._jobs.values()}

    def kill_all(self) -> list[asyncio.Future[int]]:
        """Each of the futures is done once its job has ended."""
        for _, kill in self._jobs.values():
            kill()
        return list(self._jobs)


running = Running()
