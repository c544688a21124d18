"""Follows what a conversation's Claude reports, and settles or releases what each turn was handed.

An entry is settled only by the result that consumed it, in one transaction with its answer.
"""

import json
import logging
import time
from dataclasses import dataclass, field

from counsel.claude import stream as claude
from counsel.claude.spec import MCP_PREFIX
from counsel.core import answers, faults
from counsel.core.envelope import shorten
from counsel.core.faults import Fault
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.stalls import OpenTool
from counsel.runtime.answering import Answering
from counsel.runtime.background_work import Origin
from counsel.runtime.jobs import Jobs
from counsel.runtime.outage import Outage
from counsel.runtime.problems import Problems
from counsel.runtime.process import Process
from counsel.runtime.recovery import Recovery
from counsel.runtime.signals import BackgroundWorkEnded, Signals, TurnStep
from counsel.runtime.tools import ToolTable
from counsel.runtime.turn import Outcome, Turn
from counsel.runtime.turn_book import TurnBook
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox, State
from counsel.store.turns import TurnLog

_NOT_WORK = ("ToolSearch", "TodoWrite", "TaskCreate", "TaskUpdate")
_MOST_RETRIES = 2
_LONGEST_RETRY = 10.0


@dataclass
class _GivingUp:
    """The fault for which the turn's request was interrupted."""

    fault: Fault | None = None


@dataclass(kw_only=True)
class StreamHandler:
    process: Process
    db: Database
    inbox: Inbox
    turn_log: TurnLog
    turn_book: TurnBook
    answering: Answering
    recovery: Recovery
    outage: Outage
    tools: ToolTable
    signals: Signals
    jobs: Jobs
    problems: Problems
    redactor: Redactor
    turn: Turn | None = None
    idle_since: float = field(default_factory=time.monotonic)

    def claim(self, message_id: str, entries: list[Entry]) -> tuple[Turn, list[Entry]]:
        with self.db.transaction():
            turn = self.turn = self.turn or self.turn_book.new_turn(self.process.session, entries[0])
            return turn, self.turn_book.hand_over(turn, message_id, entries)

    def stop(self, reason: str, *, requeue: bool) -> None:
        if turn := self.turn:
            with self.db.transaction():
                if requeue:
                    self.inbox.release(turn.unsettled, reason)
                else:
                    self.inbox.settle(turn.unsettled, State.DROPPED, reason)
                self._end(turn, Outcome.STOPPED)

    def fail(self, fault: Fault) -> None:
        """Put the turn's entries back in the inbox, and end the process, which may still hold queued copies
        of them.
        """
        turn = self.turn
        self.process.abort("Claude failed")
        if turn is None:
            self.problems.report(f"Claude ended between turns: {fault.detail}")
            return
        with self.db.transaction():
            self.recovery.put_back(turn, turn.unsettled, fault, self.process.history)
            self._end(turn, Outcome.FAILED, fault)

    def on_event(self, event: claude.Event) -> None:
        self._follow_process(event)
        turn = self.turn
        if turn is None or not self._is_of(turn, event):
            return
        turn.last_heard = time.monotonic()
        self.signals.emit(TurnStep(turn, event))
        if turn is self.turn:  # a feature may have stopped it
            self._follow_turn(turn, event)

    def _follow_process(self, event: claude.Event) -> None:
        history, background, turn = self.process.history, self.process.background, self.turn
        match event:
            case claude.Exited(fault):
                self.fail(fault)
            case claude.Began(session_id):
                history.began(session_id)
            case claude.Said() | claude.ToolUsed(parent=None) if turn is None:
                self.problems.report("Claude began a turn that no wake had asked for, so it was ended")
                self.process.abort("Claude failed")
            case claude.ToolUsed(call_id, parent=parent):
                background.belongs_to(
                    call_id, background.origin(parent) or (Origin.of(turn) if turn else None)
                )
            case claude.TaskStarted(task_id, call_id):
                background.belongs_to(task_id, background.origin(call_id))
            case claude.TasksChanged(ids):
                background.changed(ids, turn)
                if not ids:
                    self.signals.emit(BackgroundWorkEnded())
                self.process.poke()

    def _is_of(self, turn: Turn, event: claude.Event) -> bool:
        """Return whether the event belongs to the turn. The events of a background subagent do not."""
        match event:
            case claude.ToolUsed(parent=str(parent)) | claude.ToolFinished(parent=str(parent)):
                return parent in turn.open_tools
            case claude.Result(self_started=True, consumed=()):
                return False  # of a report that the hook has stopped
        return True

    def _follow_turn(self, turn: Turn, event: claude.Event) -> None:
        match event:
            case claude.Consumed(message_id) if message_id in turn.pending:
                turn.consumed.add(message_id)
                self.answering.asked(turn)
            case claude.Said(text):
                turn.answer = answers.wrote(turn.answer, text)
            case claude.StoppedWriting():
                turn.answer = answers.stopped_writing(turn.answer)
            case claude.ToolUsed():
                self._tool_used(turn, event)
            case claude.ToolFinished(call_id):
                turn.open_tools.pop(call_id, None)
            case claude.Retrying(fault, attempt, delay) if attempt > _MOST_RETRIES or delay > _LONGEST_RETRY:
                self._give_up(turn, fault)
            case claude.Result():
                self._on_result(turn, event)

    def _tool_used(self, turn: Turn, call: claude.ToolUsed) -> None:
        turn.open_tools[call.id] = OpenTool(call.name, time.monotonic())
        ours = self.tools.get(call.name.removeprefix(MCP_PREFIX)) if MCP_PREFIX in call.name else None
        if ours.is_work if ours else call.name not in _NOT_WORK:
            turn.answer = answers.worked(turn.answer)
            shown = self.redactor.mask(json.dumps(call.input, ensure_ascii=False))
            self.turn_log.add_step(
                turn.id, f"{call.name} {shorten(shown, 300)}".encode(errors="replace").decode()
            )
        log("tool", f"Using {call.name}", logging.DEBUG, turn=turn.id, tool=call.name)

    def _give_up(self, turn: Turn, fault: Fault) -> None:
        """Stop Claude Code's own retries.

        The turn's wakes wait in the inbox, where people are told of the outage.
        """
        if not self._must_keep_process(fault):
            self.fail(fault)
        elif self.process.claude and turn.state(_GivingUp).fault is None:
            turn.state(_GivingUp).fault = fault
            self.jobs.background(self.process.claude.interrupt())

    def _must_keep_process(self, fault: Fault) -> bool:
        """Trouble at the API is no reason to kill what runs in the background."""
        return bool(self.process.background.running) and fault.kind in faults.OF_THE_PROVIDER

    def _on_result(self, turn: Turn, result: claude.Result) -> None:
        history = self.process.history
        given_up, turn.state(_GivingUp).fault = turn.state(_GivingUp).fault, None
        fault = result.fault or (given_up if result.interrupted else None)
        with self.db.transaction():
            if fault and not self._must_keep_process(fault):
                self.fail(fault)
                return
            consumed = [entry for id_ in result.consumed for entry in turn.pending.pop(id_, ())]
            if fault:
                self.recovery.put_back(turn, consumed, fault, history)
            else:
                # `/compact` succeeds in an empty session too, and leaves it empty.
                if not any(wake.is_command for wake in turn.wakes):
                    history.succeeded(result.last_message)
                self.outage.end()
                self.answering.settle(turn, consumed, result.text)
            turn.open_tools.clear()
            if turn.pending:
                self.answering.asked(turn)
            else:
                self._end(turn, Outcome.FAILED if fault else Outcome.DONE, fault)

    def _end(self, turn: Turn, outcome: Outcome, fault: Fault | None = None) -> None:
        self.turn, self.idle_since = None, time.monotonic()
        self.process.background.record(None)
        self.turn_book.end(turn, outcome, fault)
        self.process.poke()
