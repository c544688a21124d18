"""Keeps the remote up to date, and with `memory.sync` this host too."""

import asyncio
import logging
from contextlib import suppress
from typing import TYPE_CHECKING

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_attempt, wait_random

from counsel.config.load import Config
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Json
from counsel.features.team.memory import remote
from counsel.features.team.memory.joining import join
from counsel.features.team.memory.service import Service
from counsel.runtime.timers import wait_for_event

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_PULL_EVERY = 60.0
_RETRY_PUSH_AFTER = 600.0
_AT_MOST_EVERY = 5.0
_MOST_RACES = 8  # with other hosts that push between this one's fetch and its push


class Sync:
    def __init__(self, runtime: "Runtime", service: Service) -> None:
        self._runtime = runtime
        self._service = service
        self._repository = service.memory.repository
        self._is_due = asyncio.Event()
        self._one_at_a_time = asyncio.Lock()
        self._state: Json = {"pushed_at": None, "error": None}

    def start(self, _: object) -> None:
        self._is_due.set()
        self._runtime.jobs.spawn(self._keep_up())

    def on_reload(self, _: object) -> None:
        self._is_due.set()

    def on_change(self, _: object = None) -> None:
        if not self._state["error"]:
            self._is_due.set()

    def status(self) -> Json | None:
        return self._state if self._runtime.config.agent.memory.remote else None

    async def now(self) -> str | None:
        """Say what was done. Return None if this agent has no remote."""
        config = self._runtime.config
        if not (address := config.agent.memory.remote):
            return None
        async with self._one_at_a_time:
            try:
                if config.agent.memory.sync:
                    await self._exchange(config, address)
                elif self._repository.exists:
                    await remote.push(config, self._repository, address)
                else:
                    return "There is nothing to push yet."
            except (CounselError, OSError) as error:
                raise self._failure(config, self._runtime.redactor.mask(str(error))) from None
        self._state = {"pushed_at": clock.now(), "error": None}
        return f"Memory is {'in step with' if config.agent.memory.sync else 'pushed to'} {address}."

    def _failure(self, config: Config, reason: str) -> CounselError:
        verb = "sync memory with" if config.agent.memory.sync else "push memory to"
        text = f"Cannot {verb} its remote: {reason}. Check `memory.remote`."
        if not self._state["error"]:
            log("memory", text, logging.WARNING)
        self._state["error"] = reason
        return CounselError(text)

    async def _keep_up(self) -> None:
        while True:
            retry_after = _RETRY_PUSH_AFTER if self._state["error"] else None
            pulls = self._runtime.config.agent.memory.sync
            await wait_for_event(self._is_due, _PULL_EVERY if pulls else retry_after)
            self._is_due.clear()
            with suppress(CounselError):  # `status` has it
                if await self.now():
                    await asyncio.sleep(_AT_MOST_EVERY)

    async def _exchange(self, config: Config, address: str) -> None:
        repository = self._repository
        await self._service.write(repository.commit_edits)
        async for attempt in AsyncRetrying(
            retry=retry_if_exception_type(remote.MovedOn),
            stop=stop_after_attempt(_MOST_RACES),
            wait=wait_random(0, 1),
            reraise=True,
        ):
            with attempt:
                theirs = await remote.latest(config, repository, address)
                if theirs and theirs != await asyncio.to_thread(repository.common_ancestor, "HEAD", theirs):
                    await remote.fetch(config, repository, address)
                    await self._service.write(join, repository, theirs)
                if theirs != await asyncio.to_thread(repository.head):
                    await remote.push(config, repository, address)
