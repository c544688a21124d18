"""Looks after memory without the model: people's edits and old notes."""

import asyncio
from collections.abc import Callable
from typing import TYPE_CHECKING

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.features.team.memory import layout
from counsel.features.team.memory.service import Service
from counsel.runtime.timers import wait_for_event

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_LOOK_EVERY = 60.0


class Upkeep:
    def __init__(self, runtime: "Runtime", service: Service, on_change: Callable[[], None]) -> None:
        self._runtime = runtime
        self._service = service
        self._look_now = asyncio.Event()
        self._on_change = on_change
        self.problem: str | None = None

    def start(self, _: object) -> None:
        self._runtime.jobs.spawn(self._keep_tidy())

    def look_now(self, _: object = None) -> None:
        self._look_now.set()

    async def _tidy_private(self) -> None:
        config = self._runtime.config
        for audience in self._service.private_audiences():
            try:
                await self._service.write(
                    self._service.of(audience).tidy, config.name, config.agent.memory.journal_after
                )
            except CounselError as error:
                self._runtime.problems.report(str(error))

    async def _keep_tidy(self) -> None:
        memory, tidied, day = self._service.memory, None, clock.now() // DAY
        while True:
            if day != (day := clock.now() // DAY):
                await self._tidy_private()
            self._look_now.clear()
            config, files = self._runtime.config, await asyncio.to_thread(layout.versions, memory.root)
            state = files, clock.now() // DAY, config.agent.memory
            if state != tidied and (files or memory.repository.exists):
                try:
                    await self._service.write(memory.tidy, config.name, config.agent.memory.journal_after)
                    await asyncio.to_thread(memory.index.refresh)
                    tidied, self.problem = state, None
                except CounselError as error:
                    if str(error) != self.problem:
                        self.problem = str(error)
                        self._runtime.problems.report(self.problem)
                self._on_change()
            await wait_for_event(self._look_now, _LOOK_EVERY)
