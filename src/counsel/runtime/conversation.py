"""The turn loop of one conversation: hands waiting entries to Claude, and lets Claude sleep.

`run` is the only place that starts or closes a process. What Claude reports is the `StreamHandler`'s job.
"""

import asyncio
import time
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Protocol

from counsel.claude.process import Claude, StartFailed, TranscriptMissing
from counsel.claude.spec import SessionSpec
from counsel.config.load import Config
from counsel.core import clock, stalls
from counsel.core.askers import Asker
from counsel.core.durations import format_duration
from counsel.core.faults import Fault, Kind
from counsel.core.sessions import Session
from counsel.core.types import Hold, Json, Wake
from counsel.runtime.background_work import BackgroundWork
from counsel.runtime.batching import Batch, next_batch, runs_alone
from counsel.runtime.callbacks import Responder
from counsel.runtime.delivery import Delivery
from counsel.runtime.jobs import Jobs
from counsel.runtime.outage import Outage
from counsel.runtime.people import People
from counsel.runtime.preparation import PREPARING, Preparation
from counsel.runtime.problems import Problems
from counsel.runtime.process import Process
from counsel.runtime.prompt import Prompts
from counsel.runtime.stream_handler import StreamHandler
from counsel.runtime.timers import wait_for_event
from counsel.runtime.turn import Turn
from counsel.runtime.wakes import Wakes
from counsel.store.inbox import Entry, Inbox

_LONGEST_HOLD = 30.0  # so that a jump of the clock is noticed
_TELL_OF_A_WAIT_AFTER = 120.0
_WAITS_FOR_A_MESSAGE = 120.0  # after a warm-up


class Places(Protocol):
    """The pool of Claude processes."""

    def has_free_place(self, session: Session) -> bool: ...

    async def make_room(self, session: Session) -> None: ...


@dataclass(kw_only=True, eq=False)
class Conversation:
    session: Session
    config: Callable[[], Config]  # as the session's audience has it
    pool: Places
    _process: Process
    _stream_handler: StreamHandler
    _responder: Responder
    inbox: Inbox
    wakes: Wakes
    people: People
    preparation: Preparation
    outage: Outage
    prompts: Prompts
    delivery: Delivery
    jobs: Jobs
    problems: Problems
    poked: asyncio.Event
    holds: list[Hold] = field(default_factory=list)  # why wakes wait
    _wants_sleep: Claude | None = None
    _wants_warm_up: bool = False
    _expects_message_until: float = 0.0

    @property
    def key(self) -> str:
        return self.session.key

    @property
    def idle_since(self) -> float:
        return self._stream_handler.idle_since

    @property
    def has_process(self) -> bool:
        return bool(self._process.claude or self._process.ending)

    @property
    def turn(self) -> Turn | None:
        return self._stream_handler.turn

    @property
    def spec(self) -> SessionSpec | None:
        """What the running Claude process was started with, or None while it sleeps."""
        return self._process.claude.spec if self._process.claude else None

    @property
    def claude_session_id(self) -> str | None:
        return self._process.history.session_id

    @property
    def is_fresh(self) -> bool:
        """Whether no turn of this session has succeeded yet."""
        return self._process.history.is_fresh

    @property
    def chat_at_work(self) -> str:
        """The id of the chat whose turn or background work is running."""
        return self._responder.site().chat_id

    @property
    def askers(self) -> list[Asker]:
        """Whose work is running, in the turn or in the background. Joining a turn gives no say over it."""
        return [*([self.turn.asker] if self.turn else ()), *self.background.askers]

    def asker_at_work(self, *, by_subagent: bool = False) -> Asker:
        """Return whose work a model request is. A request does not say which subagent makes it."""
        if by_subagent and not (self.turn and self.turn.open_tools):
            return next(iter(self.background.askers), self._responder.site().asker)
        return self._responder.site().asker

    @property
    def background(self) -> BackgroundWork:
        return self._process.background

    @property
    def is_awake(self) -> bool:
        return self._process.claude is not None

    @property
    def is_busy(self) -> bool:
        return bool(self.turn or self.background.running)

    def poke(self) -> None:
        self.poked.set()

    def stop(self, reason: str, *, requeue: bool = False, quietly: bool = False) -> bool:
        """End the turn, the process and its children. Return whether any work was running.

        With `requeue`, the turn's wakes wait to run again. With `quietly`, no chat is told of lost background
        work.
        """
        was_busy = self.is_busy
        self._process.abort(None if quietly else reason)
        self._stream_handler.stop(reason, requeue=requeue)
        return was_busy

    def start_afresh(self, reason: str) -> None:
        self.stop(reason)
        self._process.history.forget()

    def rewind(self) -> None:
        """Make the next process go on from the last turn that succeeded."""
        self._process.history.rewind()

    def continue_from(self, other: "Conversation") -> None:
        """Begin as a copy of another session of the same audience."""
        self._process.history.continue_from(other._process.history)

    async def mcp_status(self) -> Sequence[Json]:
        """Return how each MCP server is doing, or nothing if the process has ended."""
        with suppress(Exception):  # the SDK raises a bare Exception for a process that has ended
            if claude := self._process.claude:
                return await claude.mcp_status()
        return []

    def sleep_when_idle(self) -> None:
        """End the process as soon as it is idle, without waiting for `idle_sleep`."""
        self._wants_sleep = self._process.claude
        self.poke()

    def warm_up(self) -> None:
        """A message is likely to come soon, so have a process ready for it. That makes no model call."""
        now = time.monotonic()
        # One try for each spell of typing, so that a Claude that cannot start is not started in a loop.
        self._wants_warm_up |= now >= self._expects_message_until
        self._expects_message_until = now + _WAITS_FOR_A_MESSAGE
        self.poke()

    async def run(self) -> None:
        """Run turns until the process is asleep and no wake is waiting."""
        try:
            while True:
                self.poked.clear()
                wait = await self._advance()
                is_done = not (self.has_process or self.turn or self.poked.is_set())
                if is_done and not self.inbox.lanes(self.key):
                    return
                await wait_for_event(self.poked, wait)
        finally:
            await self._process.shut_down(is_busy=self.is_busy)

    async def _advance(self) -> float | None:
        """Do the next thing. Returns how long to wait before looking again, if nothing else happens."""
        await self._process.finish_ending()
        batch = self._choose()
        if batch.entries:
            self._wants_warm_up, self._expects_message_until = False, 0.0
            await self._hand_over(batch.entries)
            return 0
        if self._wants_warm_up:
            self._wants_warm_up = False
            await self._start_early()
            return 0
        waits = [min(_LONGEST_HOLD, (hold.until or float("inf")) - clock.now()) for hold in self.holds]
        if turn := self.turn:
            waits += [self._tell_of_wait(turn, entry) for entry in batch.behind]
            waits.append(self._check_for_stall(turn))
        elif self.is_awake and not self.background.running:
            left = self.idle_since + self.config().agent.idle_sleep - time.monotonic()
            left = max(left, self._expects_message_until - time.monotonic())
            is_sent_to_sleep = self._wants_sleep is self._process.claude or not self.session.is_chat
            left = max(0.0 if is_sent_to_sleep else left, self.background.expects_report_for())
            if left <= 0:
                await self._process.sleep()
                return 0
            waits.append(left)
        return max(0.01, min(waits)) if waits else None

    def _choose(self) -> Batch:
        turn = self.turn
        lanes, running = self.inbox.lanes(self.key), turn.wakes if turn else ()
        batch = next_batch(lanes, self._admit, self.people.may_share_a_turn, running, self.outage.suspect)
        for entry, hold in batch.held:
            self.wakes.tell_held(entry.wake.chat_id, hold)
        self.holds = [hold for _, hold in batch.held]
        if turn and any(map(runs_alone, turn.unsettled)):
            batch.entries = []
        return batch

    def _admit(self, wake: Wake) -> Hold | None:
        return self.wakes.admit(wake) or (None if self.preparation.is_ready(wake) else PREPARING)

    def _tell_of_wait(self, turn: Turn, entry: Entry) -> float:
        """Tell a person who has waited long behind another thread of this session why.

        Return the seconds until the next look.
        """
        config = self.config()
        waited = min(clock.now() - entry.created_at, time.monotonic() - turn.started)
        left = min(_TELL_OF_A_WAIT_AFTER, config.agent.stall_timeout / 2) - waited
        if left > 0:
            return left
        if entry.wake.addressed:
            text = (
                "I am busy with long work in another chat, and will answer here when it is done. "
                f"`/{config.name} stop` ends that work."
            )
            self.delivery.notice(entry.wake.chat_id, text, key=f"waiting:{entry.id}", silent=True)
        return _LONGEST_HOLD

    def _check_for_stall(self, turn: Turn) -> float:
        """Fail a turn that has been silent for too long, or warn its chat.

        Return the seconds until the next look.
        """
        config, now = self.config(), time.monotonic()
        limit = config.agent.stall_timeout
        if turn.open_questions:  # that wait has its own limit
            return limit
        verdict = stalls.judge(
            now, turn.last_heard, turn.open_tools.values(), limit, config.agent.tool_timeout
        )
        if verdict.fault:
            self._stream_handler.fail(verdict.fault)
        elif verdict.is_quiet and turn.addressed:
            text = (
                f"The model has sent nothing for a while. It may be thinking; after {format_duration(limit)} "
                f"I will try again. `/{config.name} stop` ends the turn."
            )
            first_try = min(turn.earlier_tries, default=turn.id)
            self.delivery.notice(turn.chat_id, text, key=f"quiet:{first_try}", silent=True)
        return verdict.look_again_in

    async def _hand_over(self, entries: list[Entry]) -> None:
        message_id, is_joining = str(uuid.uuid4()), self.turn is not None
        turn, entries = self._stream_handler.claim(message_id, entries)
        if not is_joining:
            try:
                await self._wake_up(turn)
            except (StartFailed, OSError) as error:
                if self.turn is turn:  # otherwise it was stopped while it started
                    self._stream_handler.fail(Fault(Kind.NO_START, str(error)))
        if self.turn is not turn:
            return
        wake = entries[0].wake
        content = (
            wake.text if wake.is_command else await self.prompts.message(turn, entries, self._process.history)
        )
        if self.turn is turn and self._process.claude:
            turn.last_heard = time.monotonic()
            await self._process.claude.send(message_id, content)

    async def _wake_up(self, turn: Turn) -> None:
        process, spec = self._process, self.prompts.spec(self.session)
        is_outdated = process.claude and process.claude.spec != spec and not self.background.running
        # Starting a new process creates the workspace again if it was deleted.
        if is_outdated or (process.claude and not self.config().dirs.workspace.is_dir()):
            await process.sleep()
        if process.claude is None:
            await self.pool.make_room(self.session)
        while process.claude is None and self.turn is turn:
            try:
                if claude := await process.start(spec, self._responder.callbacks):
                    self.jobs.spawn(self._listen(claude))
            except TranscriptMissing:
                if not self._process.history.is_fresh:
                    self.problems.report("Claude's transcript is missing; starting a new session")
                    self.delivery.notice(
                        turn.chat_id, "My conversation history is gone, so I am starting afresh."
                    )
                self._process.history.forget()
        turn.is_fresh_session = self._process.history.is_fresh

    async def _start_early(self) -> None:
        if self.is_awake or self.turn or not self.pool.has_free_place(self.session):
            return
        try:
            if claude := await self._process.start(
                self.prompts.spec(self.session), self._responder.callbacks
            ):
                self.jobs.spawn(self._listen(claude))
        except (StartFailed, OSError):
            self._process.abort(None)  # the turn will meet the same fault, and deal with it

    async def _listen(self, claude: Claude) -> None:
        async for event in claude.events():
            self._stream_handler.on_event(event)
