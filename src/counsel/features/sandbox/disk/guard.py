"""Watches the disk while a shell runs, and stops every shell of the agent at a bound."""

import asyncio
import math
import time
from contextlib import suppress

from counsel.core import clock
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.components import NOBODY
from counsel.core.envelope import shorten
from counsel.core.limits import DAY
from counsel.core.sessions import Session
from counsel.core.sizes import format_size
from counsel.core.sources import Priority
from counsel.core.types import Hold, Wake
from counsel.features.sandbox.disk.bounds import Bound, allowance_within, pause_for
from counsel.features.sandbox.disk.meter import Meter, Usage, free_in
from counsel.features.sandbox.disk.spare import Spare
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded, TurnEnded, TurnStarted
from counsel.runtime.timers import wait_for_event
from counsel.shell.running import running

# While a shell runs under `sandbox.disk`, small folders are measured often, and large ones each minute.
_MEASURE_EVERY = 10.0, 60.0
_PAUSE_PER_SECOND_OF_MEASURING = 50
_DYING_SECONDS = 5.0
_STOPS_BEFORE_A_HOLD = 2  # one stop may have been another program's doing
_LOOK_FOR_ROOM_EVERY = 30.0
_BRAKING_SHARE = 1 / 8  # of `keep_free`, for what is written between the last look and the stop


class Guard:
    def __init__(self, runtime: Runtime, meter: Meter) -> None:
        self._runtime = runtime
        self._meter = meter
        self._reserve, self._limit = Bound(), Bound()
        self._spare = Spare()
        self._has_started, self._may_be_over = asyncio.Event(), asyncio.Event()
        self._unmeasured: set[Audience] = set()  # those whose shells have run since they were measured
        self._at_work: dict[str, Session] = {}  # by chat, since the folders were last measured
        self._stops_for_the_reserve = 0  # since the disk last had room
        self._last_free = 0
        self._lost = 0  # each fall of the free space since the folders were measured; a rise hides none

    async def run(self) -> None:
        running.on_start = self._on_start
        self.on_reload(Reloaded())
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._watch_free_space())
            tasks.create_task(self._watch_folders())

    def hold(self, wake: Wake) -> Hold | None:
        """Each stop costs some of the reserve, so work that repeats by itself would use it all up."""
        if self._stops_for_the_reserve and self._room_on_disk >= 0:
            self._stops_for_the_reserve = 0
        if self._stops_for_the_reserve < _STOPS_BEFORE_A_HOLD or wake.source.priority is Priority.PERSON:
            return None
        return Hold(
            "the disk is nearly full",
            "Schedules, goals, events and hand-offs wait until the disk has room. I still answer people.",
            key=f"disk:{clock.now() // DAY:.0f}",
            until=clock.now() + _LOOK_FOR_ROOM_EVERY,
        )

    def on_reload(self, _event: Reloaded) -> None:
        """Folders that are past a new bound already must not end the turn that is to clean them up."""
        if self._limit.margin(self._room_in_folders) < 0:
            self._limit.forgive(self._room_in_folders, self._allowance_in_folders)
        self._last_free = self._free_for_folders

    def on_turn(self, event: TurnStarted) -> None:
        if self._runtime.config.agent.sandbox.disk:
            self._at_work[event.turn.chat_id] = event.turn.session
            self._limit.take_back(self._room_in_folders, self._allowance_in_folders)

    def on_turn_ended(self, _event: TurnEnded) -> None:
        """The turn may have cleaned up, and only measuring ends the tolerance that it had for that."""
        if self._limit.tolerance:
            self._may_be_over.set()

    def _on_start(self, audience: Audience) -> None:
        if not running.audiences and self._reserve.margin(self._room_on_disk) < 0:
            # Something else has filled the disk while no shell of this agent ran.
            self._reserve.forgive(self._room_on_disk, allowance_within(self._meter.free))
        self._unmeasured.add(audience)
        self._has_started.set()

    async def _watch_free_space(self) -> None:
        while True:
            self._has_started.clear()
            if not running.audiences:
                await self._has_started.wait()
            async with self._spare.held(self._runtime.config.dirs.private, self._meter.free):
                while running.audiences:
                    await self._look()

    async def _look(self) -> None:
        room = self._room_on_disk
        if self._reserve.is_crossed(room, allowance_within(self._meter.free)):
            self._stops_for_the_reserve += 1
            chats = await self._stop_shells()
            self._reserve.forgive(self._room_on_disk, allowance_within(self._meter.free))
            reserve = format_size(self._runtime.config.agent.sandbox.keep_free)
            cause = f"The server's disk is nearly full, and its last {reserve} must stay free"
            self._runtime.jobs.background(self._measure_and_tell(chats, cause))
            return
        # Whatever the disk has lost may have gone into the folders. Only measuring them can tell.
        before, self._last_free = self._last_free, self._free_for_folders
        self._lost += max(0, before - self._last_free)
        if (in_folders := self._limit.margin(self._room_in_folders) - self._lost) < 0:
            self._may_be_over.set()
        await asyncio.sleep(pause_for(min(self._reserve.margin(room), in_folders)))

    async def _watch_folders(self) -> None:
        shortest, longest = _MEASURE_EVERY
        pause = shortest
        while True:
            await wait_for_event(self._may_be_over, pause)
            self._may_be_over.clear()
            if not (self._unmeasured and (limit := self._runtime.config.agent.sandbox.disk)):
                self._unmeasured = running.audiences
                continue
            began, chats, self._at_work = time.monotonic(), self._at_work, self._busy_chats()
            await self._measure()
            pause = min(longest, max(shortest, (time.monotonic() - began) * _PAUSE_PER_SECOND_OF_MEASURING))
            if self._limit.is_crossed(self._room_in_folders, self._allowance_in_folders):
                chats = await self._stop_shells() or chats  # the turn that did it may have ended
                found = await self._measure(TEAM, *(session.audience for session in chats.values()))
                self._limit.forgive(self._room_in_folders, self._allowance_in_folders)
                used, most = format_size(self._meter.of_shells), format_size(limit)
                self._tell(
                    chats, "folders", f"My folders hold {used}, and `sandbox.disk` allows {most}", found
                )
            else:
                # Near the bound, other programs' writes must not keep it measuring all the time.
                await asyncio.sleep(time.monotonic() - began)

    async def _measure(self, *more: Audience) -> dict[Audience, Usage]:
        audiences, self._unmeasured = {*self._unmeasured, *more}, running.audiences
        self._last_free, self._lost = self._free_for_folders, 0
        return await self._meter.measure(audiences)

    async def _stop_shells(self) -> dict[str, Session]:
        """Return the chats that had work running. The kill comes first, since it needs no disk."""
        runtime, chats = self._runtime, self._busy_chats()
        dying = running.kill_all()
        self._spare.release()
        for conversation in list(runtime.conversations.values()):
            if conversation.is_awake:
                conversation.stop("the shell ran out of disk space")
        if dying:
            await asyncio.wait(dying, timeout=_DYING_SECONDS)
        return chats

    def _busy_chats(self) -> dict[str, Session]:
        busy = (found for found in self._runtime.conversations.values() if found.is_busy)
        return {conversation.chat_at_work: conversation.session for conversation in busy}

    async def _measure_and_tell(self, chats: dict[str, Session], cause: str) -> None:
        found = await self._measure(TEAM, *(session.audience for session in chats.values()))
        self._tell(chats, "free", cause, found)

    def _tell(self, chats: dict[str, Session], kind: str, cause: str, found: dict[Audience, Usage]) -> None:
        """A chat hears only of the files that it may know of. The owners hear of it once a day."""
        runtime = self._runtime
        stopped = f"{cause}, so I stopped all that ran in my shell."
        runtime.problems.report(stopped)
        for chat_id, session in chats.items():
            if may_read(runtime.audiences.of(chat_id), session.audience):
                text = f"{stopped}{self._what_is_large(session.audience, found)}"
                runtime.notes.add(f"{text}\nYou can delete files, but write little until then.", session.key)
                runtime.delivery.notice(chat_id, f"{text}\nTell me what to delete.", pings=NOBODY)
        if runtime.config.agent.home_channel not in chats:
            text = stopped + self._what_is_large(TEAM, found)
            runtime.delivery.tell_owners(text, key=f"disk:{kind}:{clock.now() // DAY:.0f}")

    def _what_is_large(self, reader: Audience, found: dict[Audience, Usage]) -> str:
        root, lines = f"{self._runtime.config.for_audience(reader).dirs.shell_root}/", []
        own = found.get(reader, Usage())
        for path, size in own.largest:
            name = "".join(c if c.isprintable() and c not in "`<@" else "?" for c in path.removeprefix(root))
            lines.append(f"\n- {format_size(size)}: `{shorten(name, 200)}`")
        if not reader.is_guest and (others := self._meter.of_shells - own.bytes) > own.bytes / 100:
            whose = "my other chats" if reader.is_private else "private chats"
            lines.append(f"\n- {format_size(others)}: the folders of {whose}")
        return " The largest:" * bool(lines) + "".join(lines)

    @property
    def _room_on_disk(self) -> float:
        reserve = self._runtime.config.agent.sandbox.keep_free * (1 + _BRAKING_SHARE)
        return self._meter.free + self._spare.size - reserve

    @property
    def _room_in_folders(self) -> float:
        return (self._runtime.config.agent.sandbox.disk or math.inf) - self._meter.of_shells

    @property
    def _allowance_in_folders(self) -> float:
        return allowance_within(self._runtime.config.agent.sandbox.disk or 0)

    @property
    def _free_for_folders(self) -> int:
        with suppress(OSError):  # the shell may have deleted its workspace
            return free_in(self._runtime.config.dirs.workspace)
        return self._meter.free
