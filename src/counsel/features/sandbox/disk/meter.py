"""What the agent's folders hold. Each shell measures its own, since the launcher cannot open them all."""

import asyncio
import os
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from pydantic import BaseModel, Field, NonNegativeInt, TypeAdapter

from counsel.control.disk import DiskReport, DiskUse
from counsel.core import clock
from counsel.core.audiences import TEAM, Audience
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.sizes import format_size
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.shell_folders import audiences_with_folders
from counsel.shell import usage
from counsel.shell.calls import call
from counsel.shell.sandbox import own_grants

TIMER = "measure-disk"
_STORED_AS = "disk_use"
_SECONDS = 300
_AFTER_A_TURN, _AT_MOST_EVERY = 60.0, 3600.0
_BYTES_PER_INODE = 64 * 1024  # so a gigabyte's reserve is also one of 16,384 files


class Usage(BaseModel):
    bytes: NonNegativeInt = 0
    largest: Annotated[list[tuple[str, NonNegativeInt]], Field(max_length=10)] = []


def free_in(folder: Path) -> int:
    """A disk that has no inodes left is full too."""
    facts = os.statvfs(folder)
    free = facts.f_bavail * facts.f_frsize
    return min(free, facts.f_favail * _BYTES_PER_INODE) if facts.f_files else free


class Meter:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stored: Json = runtime.db.get(_STORED_AS, {"shells": {}, "launcher": 0, "at": None})
        self._one_at_a_time = asyncio.Lock()

    @property
    def of_shells(self) -> int:
        return sum(self._stored["shells"].values())

    @property
    def of_private_chats(self) -> int:
        return self.of_shells - int(self._stored["shells"].get("", 0))

    @property
    def free(self) -> int:
        return free_in(self._runtime.config.dirs.private)

    async def measure(self, audiences: Iterable[Audience]) -> dict[Audience, Usage]:
        """Measure these, and any that have never been measured. One that fails keeps its last figure."""
        runtime, wanted, found = self._runtime, {audience.chat_id for audience in audiences}, {}
        async with self._one_at_a_time:
            shells = {}
            for audience in audiences_with_folders(runtime):
                known = self._stored["shells"].get(audience.chat_id)
                if known is None or audience.chat_id in wanted:
                    with suppress(CounselError):
                        found[audience] = await self._measure(audience)
                shells[audience.chat_id] = found[audience].bytes if audience in found else known or 0
            own = await asyncio.to_thread(usage.measure, [str(runtime.config.dirs.private)])
            self._stored = {"shells": shells, "launcher": own["bytes"], "at": clock.now()}
            runtime.db.put(_STORED_AS, self._stored)
        return found

    def measure_later(self, audience: Audience) -> None:
        timers, now = self._runtime.timers, clock.now()
        soon = max(now + _AFTER_A_TURN, min(self._stored["at"] or 0, now) + _AT_MOST_EVERY)
        if (due := timers.due_at(TIMER, audience.key)) is None or due > soon + _AFTER_A_TURN:
            timers.set(TIMER, audience.key, soon)

    async def on_timer(self, audience_key: str, _data: Json) -> None:
        """The team's folders are also measured daily, since housekeeping and operators delete files too."""
        await self.measure([Audience.from_key(audience_key)])
        if audience_key == TEAM.key:
            self._runtime.timers.set(TIMER, TEAM.key, clock.now() + DAY)

    def use(self) -> DiskUse:
        stored, facts = self._stored, os.statvfs(self._runtime.config.dirs.private)
        return {
            "used_bytes": self.of_shells + stored["launcher"] if stored["at"] else None,
            "private_chats_bytes": self.of_private_chats,
            "launcher_bytes": stored["launcher"],
            "limit_bytes": self._runtime.config.agent.sandbox.disk,
            "free_bytes": facts.f_bavail * facts.f_frsize,
            "measured_at": stored["at"],
        }

    async def report(self) -> DiskReport:
        """The team's folders are measured afresh."""
        runtime, found = self._runtime, await self.measure([TEAM])
        in_use = {"", *(audience.chat_id for audience in runtime.sessions.table.private_audiences())}
        unused = [
            (chat_id, size) for chat_id, size in self._stored["shells"].items() if chat_id not in in_use
        ]
        return {
            **self.use(),
            "largest": found.get(TEAM, Usage()).largest,
            "unused_private": [(str(runtime.config.dirs.audiences / name), size) for name, size in unused],
        }

    def problem(self) -> str | None:
        granted = self._runtime.config.agent.sandbox
        if self.free < granted.keep_free:
            return f"disk: less than {format_size(granted.keep_free)} is free; see `counselctl doctor`"
        if granted.disk and self.of_shells > granted.disk:
            return f"disk: its folders hold {format_size(self.of_shells)}, which is more than `sandbox.disk`"
        return None

    async def _measure(self, audience: Audience) -> Usage:
        config = self._runtime.config.for_audience(audience)
        own = [str(path) for path in own_grants(config).write if path not in config.agent.sandbox.write]
        return await call(config, "usage.measure", TypeAdapter(Usage), _SECONDS, folders=own)
