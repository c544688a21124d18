"""Follows Claude through a conversation's turns, and settles or releases what each was handed.

An entry is settled only by the result that consumed it, in one transaction with its answer.
"""

import json
import logging
import time
from typing import TYPE_CHECKING

from counsel.claude import events as claude
from counsel.claude.spec import MCP_PREFIX
from counsel.core import faults
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.faults import Fault, Kind
from counsel.core.limits import CRASHES_PER_MESSAGE
from counsel.core.log import log
from counsel.core.types import Post
from counsel.runtime.events import HandedOver, Spent, TurnEnded, TurnStarted, TurnStep
from counsel.runtime.turn import Turn
from counsel.store.inbox import Entry, State

if TYPE_CHECKING:
    from counsel.runtime.conversation import Conversation
    from counsel.runtime.runtime import Runtime

_NOT_WORK = ("ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate")
_MOST_RETRIES = 2
_LONGEST_RETRY = 10.0
_OWN_TURN_STARTS_WITHIN = 2.0
_QUIET_SECONDS = 50.0


class Turns:
    def __init__(self, runtime: "Runtime", conversation: "Conversation") -> None:
        self._runtime = runtime
        self._conversation = conversation
        self._origin: Turn | None = None  # whose chat a turn that Claude starts by itself belongs to
        self._task_origins: dict[str, Turn] = {}
        self._task_ended = 0.0
        self.current: Turn | None = None
        self.background: set[str] = set()
        self.idle_since = time.monotonic()

    def claim(self, message_id: str, entries: list[Entry]) -> tuple[Turn, list[Entry]]:
        runtime, first = self._runtime, entries[0].wake
        with runtime.db.transaction():
            earlier = runtime.turns.that_handled(entry.id for entry in entries if entry.deliveries)
            is_new = self.current is None
            turn = self.current or self._begin(first.chat_id, first.cause)
            turn.pending[message_id] = entries = runtime.inbox.claim(entries, turn.id)
        turn.earlier_tries.update(row["id"] for row in earlier)
        turn.wakes += [entry.wake for entry in entries]
        turn.addressed |= any(entry.wake.addressed for entry in entries)
        if is_new:
            runtime.events.emit(TurnStarted(turn))
        runtime.events.emit(HandedOver(turn, tuple(entries)))
        return turn, entries

    def conclude(self, text: str) -> None:
        """Post the final text if it is owed. A Stop hook that asks for more work calls this first."""
        turn = self.current
        if turn is None or turn.is_concluded:
            return
        turn.final_text = text
        if turn.should_post(text):
            self._runtime.delivery.post(Post(turn.chat_id, text), turn)
            turn.answered(turn.chat_id, text)
        turn.is_concluded = True

    def stop(self, reason: str, *, requeue: bool) -> None:
        if turn := self.current:
            with self._runtime.db.transaction():
                if requeue:
                    self._runtime.inbox.release(turn.unsettled, reason)
                else:
                    self._runtime.inbox.settle(turn.unsettled, State.DROPPED, reason)
                self._end(turn, "stopped")

    def fail(self, fault: Fault) -> None:
        """Put the turn's entries back. A new process takes them, since this one may hold queued copies."""
        runtime, history, turn = self._runtime, self._conversation.history, self.current
        self._conversation.abort("Claude failed")
        if turn is None:
            runtime.report(f"Claude ended between turns: {fault.detail}")
            return
        with runtime.db.transaction():
            blamed = fault.kind in faults.BLAMES_THE_MESSAGE
            released = runtime.inbox.release(turn.unsettled, f"its turn failed: {fault.kind}", crashed=blamed)
            is_quiet = turn.wakes and all(wake.is_quiet for wake in turn.wakes)
            runtime.outage.record(fault, None if is_quiet else turn.chat_id)
            is_last_try = any(entry.crashes == CRASHES_PER_MESSAGE - 1 for entry in released)
            if runtime.set_aside_if_fatal(released):
                history.fall_back()
            elif fault.kind in faults.SPOILS_THE_SESSION and is_last_try and not history.is_fresh:
                log("fault", f"Leaving the session {history.session_id}", logging.WARNING)
                history.forget(keep_as_fallback=True)
                runtime.tell_model(
                    "The API refused your earlier history, so this session is new. Say so.", turn.conversation
                )
            self._end(turn, "failed", fault)

    def check_for_stall(self) -> float:
        """Returns when to look again. Tools have their own time limits."""
        turn, limit = self.current, self._runtime.config.agent.stall_timeout
        assert turn
        quiet = 0.0 if turn.open_tools else time.monotonic() - turn.last_heard
        if quiet >= limit:
            self.fail(Fault(Kind.HUNG, f"nothing for {format_duration(quiet)}"))
        elif quiet >= _QUIET_SECONDS and turn.addressed:
            text = (
                f"The model has sent nothing for a while. It may be thinking; after {format_duration(limit)} "
                f"I will try again. `/{self._runtime.config.name} stop` ends the turn."
            )
            first_try = min(turn.earlier_tries, default=turn.id)
            self._runtime.delivery.notice(turn.chat_id, text, key=f"quiet:{first_try}", silent=True)
        return (limit if quiet >= _QUIET_SECONDS else min(limit, _QUIET_SECONDS)) - quiet

    def expects_own_turn_for(self) -> float:
        return self._task_ended + _OWN_TURN_STARTS_WITHIN - time.monotonic()

    def on_event(self, event: claude.Event) -> None:
        match event:
            case claude.Exited(fault):
                self.fail(fault)
            case claude.Began(info):
                self._conversation.history.began(info["session_id"])
                if self.current is None:
                    self._begin_own_turn()
            case claude.Usage():
                self._spend(self._conversation.history.estimate(event))
            case claude.TasksChanged(ids):
                if origin := self.current or self._origin:
                    self._task_origins |= dict.fromkeys(ids - self.background, origin)
                self.background, self._task_ended = set(ids), time.monotonic()
                self._record_background()
                self._conversation.poke()
            case claude.TaskFinished(task_id):
                self._origin = self._task_origins.pop(task_id, self._origin)
        if turn := self.current:
            turn.last_heard = time.monotonic()
            self._runtime.events.emit(TurnStep(turn, event))
        if turn and turn is self.current:  # a feature may have stopped it
            self._follow(turn, event)

    def _follow(self, turn: Turn, event: claude.Event) -> None:
        match event:
            case claude.Consumed(message_id) if message_id in turn.pending:
                turn.asked_again()
                turn.chunks_before_asked = len(self._runtime.outbox.of_turns([turn.id]))
            case claude.ToolUsed(tool_id, name, arguments):
                turn.open_tools.add(tool_id)
                ours = self._runtime.tools.get(name.removeprefix(MCP_PREFIX)) if MCP_PREFIX in name else None
                if ours.is_work if ours else name not in _NOT_WORK:
                    turn.has_worked_since = True
                    shown = self._runtime.redactor.mask(json.dumps(arguments, ensure_ascii=False))
                    summary = f"{name} {shorten(shown, 300)}".encode(errors="replace").decode()
                    self._runtime.turns.add_step(turn.id, summary)
                log("tool", f"Using {name}", logging.DEBUG, turn=turn.id, tool=name)
            case claude.ToolFinished(tool_id):
                turn.open_tools.discard(tool_id)
            case claude.Retrying(fault, attempt, delay) if attempt > _MOST_RETRIES or delay > _LONGEST_RETRY:
                self.fail(fault)
            case claude.Result():
                self._on_result(turn, event)

    def _on_result(self, turn: Turn, result: claude.Result) -> None:
        runtime = self._runtime
        with runtime.db.transaction():
            is_command = any(wake.is_command for wake in turn.wakes)
            self._spend(self._conversation.history.account(result, is_command=is_command))
            if result.fault:
                self.fail(result.fault)
                return
            runtime.outage.end()
            consumed = [entry for id_ in result.consumed for entry in turn.pending.pop(id_, ())]
            origin = self._origin
            if result.self_started and not consumed and origin and origin.chat_id != turn.chat_id:
                # A background task's turn slipped in ahead of the message that was just handed over.
                if origin.addressed and result.text.strip():
                    runtime.delivery.post(Post(origin.chat_id, result.text), turn)
            else:
                self.conclude(result.text)
                self._never_go_silent(turn, consumed)
            runtime.inbox.settle(consumed)
            turn.open_tools.clear()
            if turn.pending:
                turn.asked_again()
            else:
                self._end(turn, "done")

    def _spend(self, usd: float) -> None:
        if turn := self.current:
            turn.cost_usd = max(0.0, turn.cost_usd + usd)
        self._runtime.events.emit(Spent(self._conversation.key, turn, usd))

    def _never_go_silent(self, turn: Turn, consumed: list[Entry]) -> None:
        asked = [entry.wake for entry in consumed if entry.wake.addressed]
        if asked and not turn.has_answered:
            of_turns = self._runtime.outbox.of_turns
            sent = of_turns(turn.earlier_tries) + of_turns([turn.id])[turn.chunks_before_asked :]
            if not any(chunk.chat_id == turn.chat_id for chunk in sent):
                text = "I read this, but ended my turn without an answer. Ask again if you need one."
                self._runtime.delivery.notice(turn.chat_id, text, reply_to=asked[-1].message_id)

    def _record_background(self) -> None:
        """A running turn's own tasks are left out: if it is cut off, its chat hears of that."""
        origins = filter(None, map(self._task_origins.get, self.background))
        chat_ids = {turn.chat_id for turn in origins if turn.addressed and turn is not self.current}
        self._runtime.background_work.record(self._conversation.key, chat_ids)

    def _begin(self, chat_id: str, cause: str) -> Turn:
        key = self._conversation.key
        self.current = Turn(self._runtime.turns.begin(key, chat_id, cause), key, chat_id, cause)
        return self.current

    def _begin_own_turn(self) -> None:
        origin = self._origin
        turn = self._begin(
            origin.chat_id if origin else self._runtime.config.agent.home_channel, "background"
        )
        turn.addressed = bool(origin and origin.addressed)
        self._runtime.events.emit(TurnStarted(turn))
        self._conversation.poke()

    def _end(self, turn: Turn, outcome: str, fault: Fault | None = None) -> None:
        self.current, self.idle_since = None, time.monotonic()
        self._record_background()
        if self._task_ended < turn.started:
            self._origin = turn
        self._runtime.turns.end(turn.id, f"failed: {fault.kind}" if fault else outcome, turn.cost_usd)
        log(
            "turn",
            f"Turn {turn.id} {outcome} in {self.idle_since - turn.started:.1f} s for ${turn.cost_usd:.4f}",
            turn=turn.id,
            chat_id=turn.chat_id,
            message_id=turn.latest.message_id if turn.latest else None,
            cause=turn.cause,
            outcome=outcome,
            cost=f"{turn.cost_usd:.6f}",
        )
        self._runtime.events.emit(TurnEnded(turn, outcome, fault))
        self._conversation.poke()
