"""Begins and ends every turn, whether Claude or an attached terminal does its work."""

import time
from dataclasses import dataclass

from counsel.chat.chats import Chats
from counsel.core.faults import Fault
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.runtime.signals import HandedOver, Signals, TurnEnded, TurnStarted
from counsel.runtime.turn import Outcome, Turn
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox
from counsel.store.turns import TurnLog


@dataclass(kw_only=True)
class TurnBook:
    db: Database
    inbox: Inbox
    turn_log: TurnLog
    chat: Chats
    signals: Signals

    def new_turn(self, session: Session, first: Entry, *, by_terminal: bool = False) -> Turn:
        """Create a turn. Features hear of it at its first `hand_over`."""
        wake = first.wake
        cause = "terminal" if by_terminal else wake.source.cause
        turn_id = self.turn_log.begin(session, wake.chat_id, cause, wake.asker)
        kind = self.chat.kind(wake.chat_id)
        return Turn(turn_id, session, wake.chat_id, kind, wake.source, by_terminal, asker=wake.asker)

    def hand_over(self, turn: Turn, message_id: str, entries: list[Entry]) -> list[Entry]:
        """Claim these entries for the turn, and return them as they are now."""
        is_new = not turn.wakes
        earlier = self.turn_log.that_handled(entry.id for entry in entries if entry.deliveries)
        turn.pending[message_id] = entries = self.inbox.claim(entries, turn.id)
        turn.earlier_tries.update(row["id"] for row in earlier)
        turn.wakes += [entry.wake for entry in entries]
        turn.addressed |= any(entry.wake.addressed for entry in entries)
        if is_new:
            self.signals.emit(TurnStarted(turn))
        self.signals.emit(HandedOver(turn, tuple(entries)))
        return entries

    def end(self, turn: Turn, outcome: Outcome, fault: Fault | None = None) -> None:
        """Record the end of a turn whose entries have been settled or released."""
        turn.outcome = outcome
        self.turn_log.end(turn.id, f"failed: {fault.kind}" if fault else outcome, turn.cost_usd)
        log(
            "turn",
            f"Turn {turn.id} {outcome} in {time.monotonic() - turn.started:.1f} s for ${turn.cost_usd:.4f}",
            turn=turn.id,
            chat_id=turn.chat_id,
            message_id=turn.latest.message_id if turn.latest else None,
            cause=turn.source.cause,
            asker=turn.asker.id,
            outcome=outcome,
            cost=f"{turn.cost_usd:.6f}",
        )
        self.signals.emit(TurnEnded(turn, outcome, fault))
