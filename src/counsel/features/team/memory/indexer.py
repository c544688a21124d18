"""Keeps the search indexes up to date in the background."""

import asyncio
import logging
from typing import TYPE_CHECKING

from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Json
from counsel.features.team.memory import layout
from counsel.features.team.memory.index import MOST_EMBEDDED_AT_ONCE
from counsel.features.team.memory.meaning import Meaning
from counsel.features.team.memory.said import Said
from counsel.features.team.memory.store import Memory
from counsel.runtime.signals import MessageDeleted
from counsel.runtime.timers import wait_for_event

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

ERASE_TIMER = "erase-said"
_LOOK_EVERY = 60.0
_RETRY_AFTER = 1800.0
# Fewer new entries than this are left to the next search, so that a quiet agent never loads the model.
_WORTH_LOADING = MOST_EMBEDDED_AT_ONCE // 2


class Indexer:
    def __init__(self, runtime: "Runtime", memory: Memory, said: Said) -> None:
        self._runtime = runtime
        self._memory = memory
        self._said = said
        self._look_now = asyncio.Event()

    @property
    def _meaning(self) -> Meaning:
        assert self._memory.index.meaning
        return self._memory.index.meaning

    def status(self) -> Json:
        backlog = max(index.known_backlog for index in self._memory.indexes)
        return {"backlog": backlog, "is_stale": backlog > MOST_EMBEDDED_AT_ONCE, "error": self._meaning.error}

    def on_reload(self, _: object) -> None:
        config = self._runtime.config
        chosen = Meaning(config.paths, config.agent.memory.model)
        if chosen.model != self._meaning.model:
            self._memory.use(chosen)
        self._look_now.set()

    def on_deleted(self, event: MessageDeleted) -> None:
        if self._said.forget(event.message_id):
            self._runtime.deletions.erase_soon(ERASE_TIMER)

    async def erase(self, _key: str, _data: Json) -> None:
        if index := self._memory.conversations:
            await asyncio.to_thread(index.erase_removed)

    async def run(self) -> None:
        for name in layout.OLD_INDEXES:
            (self._runtime.config.dirs.private / name).unlink(missing_ok=True)
        try:
            while True:
                self._look_now.clear()
                self._said.prune()
                pause = _LOOK_EVERY
                try:
                    await self._catch_up()
                except CounselError as error:
                    log("memory", f"Cannot bring the search index up to date: {error}", logging.WARNING)
                    pause = _RETRY_AFTER
                await wait_for_event(self._look_now, pause)
        finally:
            self._meaning.worker.close()

    async def _catch_up(self) -> None:
        for index in self._memory.indexes:
            if await asyncio.to_thread(index.backlog) > _WORTH_LOADING:
                while await asyncio.to_thread(index.backlog):
                    await asyncio.to_thread(index.embed_some)
