"""The turn loop of one conversation: hands waiting entries to Claude, and lets Claude sleep.

`run` is the only place that starts or closes a process. What Claude reports is handled by `Turns`.
"""

import asyncio
import shutil
import time
import uuid
from pathlib import Path
from typing import TYPE_CHECKING

from counsel.claude.session import Session, StartFailed, TranscriptMissing
from counsel.core import clock
from counsel.core.faults import Fault, Kind
from counsel.core.limits import WAKES_PER_TURN
from counsel.core.log import log
from counsel.core.types import MAIN_CONVERSATION, Hold
from counsel.runtime.batching import next_batch, runs_alone
from counsel.runtime.callbacks import callbacks_for
from counsel.runtime.events import Slept
from counsel.runtime.files import safe_name
from counsel.runtime.history import History
from counsel.runtime.timers import wait_for_event
from counsel.runtime.turn import Turn
from counsel.runtime.turns import Turns
from counsel.store.inbox import Entry

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_LONGEST_HOLD = 30.0  # so that a jump of the clock is noticed


class Conversation:
    def __init__(self, runtime: "Runtime", key: str) -> None:
        self._runtime = runtime
        self._poked = asyncio.Event()
        self._aborted: Session | None = None
        self._wants_sleep = False
        self.key = key
        self.session: Session | None = None
        self.history = History(runtime.db, key)
        self.turns = Turns(runtime, self)
        self.holds: dict[str, Hold] = {}  # by the key of each wake that is held

    @property
    def turn(self) -> Turn | None:
        return self.turns.current

    @property
    def is_awake(self) -> bool:
        return self.session is not None

    def poke(self) -> None:
        self._poked.set()

    def stop(self, reason: str, *, requeue: bool = False) -> bool:
        """End the turn, the process and its children, whatever state they are in. False if asleep."""
        was_busy = bool(self.turn or self.turns.background)
        self.abort(reason)
        self.turns.stop(reason, requeue=requeue)
        return was_busy

    def start_afresh(self, reason: str) -> None:
        self.stop(reason)
        self.history.forget()

    def sleep_when_idle(self) -> None:
        """Do not wait for `idle_sleep`."""
        self._wants_sleep = self.is_awake
        self.poke()

    def abort(self, reason: str) -> None:
        if self.session:
            self.session.abort()
            self._aborted, self.session = self.session, None
            self.turns.background.clear()
            self._runtime.background_work.lose(self.key, reason)
        self.poke()

    async def run(self) -> None:
        """The main conversation runs for ever; any other, until it sleeps with nothing to do."""
        try:
            while True:
                self._poked.clear()
                wait = await self._advance()
                is_done = not (self.session or self._aborted or self.turn or self._poked.is_set())
                if (
                    is_done
                    and self.key != MAIN_CONVERSATION
                    and not any(self._runtime.inbox.waiting(self.key))
                ):
                    return
                await wait_for_event(self._poked, wait)
        finally:
            for session in filter(None, (self._aborted, self.session)):
                await session.close(
                    force=session is self._aborted or bool(self.turn or self.turns.background)
                )

    async def _advance(self) -> float | None:
        """Do the next thing. Returns how long to wait before looking again, if nothing else happens."""
        if self._aborted:
            await self._close(self._aborted)
            self._aborted = None
        if entries := self._choose():
            await self._hand_over(entries)
            return 0
        waits = [
            min(_LONGEST_HOLD, (hold.until or float("inf")) - clock.now()) for hold in self.holds.values()
        ]
        if self.turn:
            waits.append(self.turns.check_for_stall())
        elif self.session and not self.turns.background:
            left = self.turns.idle_since + self._runtime.config.agent.idle_sleep - time.monotonic()
            # A background task that has just ended is about to start a turn.
            left = max(0.0 if self._wants_sleep else left, self.turns.expects_own_turn_for())
            if left <= 0:
                await self._sleep()
                return 0
            waits.append(left)
        return max(0.01, min(waits)) if waits else None

    def _choose(self) -> list[Entry]:
        runtime, turn = self._runtime, self.turn
        if runtime.intake.is_catching_up or runtime.is_stopping:
            return []
        batch = next_batch(runtime.inbox.waiting(self.key), runtime.admit, turn.chat_id if turn else None)
        for chat_id, hold in {(entry.wake.chat_id, hold.key): hold for entry, hold in batch.held}.items():
            runtime.tell_held(chat_id[0], hold)
        self.holds = {entry.wake.key: hold for entry, hold in batch.held}
        if turn and (len(turn.wakes) >= WAKES_PER_TURN or any(map(runs_alone, turn.unsettled))):
            return []
        return batch.entries

    async def _hand_over(self, entries: list[Entry]) -> None:
        message_id, is_joining = str(uuid.uuid4()), self.turn is not None
        turn, entries = self.turns.claim(message_id, entries)
        if not is_joining:
            try:
                await self._wake_up(turn)
            except (StartFailed, OSError) as error:
                if self.turn is turn:  # otherwise it was stopped while it started
                    self.turns.fail(Fault(Kind.NO_START, str(error)))
        if self.turn is not turn:
            return
        wake = entries[0].wake
        content = wake.text if wake.is_command else await self._runtime.prompts.message(turn, entries)
        if self.turn is turn and self.session:
            turn.last_heard = time.monotonic()
            await self.session.send(message_id, content)

    async def _wake_up(self, turn: Turn) -> None:
        runtime = self._runtime
        spec = runtime.prompts.spec(self.key)
        if self.session and self.session.spec != spec and not self.turns.background:
            await self._sleep()
        while self.session is None and self.turn is turn:
            session = self.session = Session(runtime.config, spec, callbacks_for(runtime, self), self._folder)
            try:
                await session.start(resume=self.history.session_id)
            except TranscriptMissing:
                self.session = None
                if not self.history.is_fresh:
                    runtime.report("Claude's transcript is missing; starting a new session")
                    runtime.delivery.notice(
                        turn.chat_id, "My conversation history is gone, so I am starting afresh."
                    )
                self.history.forget()
                continue
            self.history.process_started()
            runtime.spawn(self._listen(session))
            log("wake", "Claude is awake", conversation=self.key)
        turn.is_fresh_session = self.history.is_fresh

    async def _listen(self, session: Session) -> None:
        async for event in session.events():
            self.turns.on_event(event)

    async def _sleep(self) -> None:
        session, self.session = self.session, None
        assert session
        await self._close(session)

    async def _close(self, session: Session) -> None:
        await session.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        self._wants_sleep = False
        log("sleep", "Claude is asleep", conversation=self.key)
        self._runtime.events.emit(Slept(self.key))

    @property
    def _folder(self) -> Path:
        return self._runtime.config.dirs.session / safe_name(self.key)
