"""What becomes of a turn's entries, and of its history, when the turn fails."""

import logging
from dataclasses import dataclass

from counsel.core import faults
from counsel.core.faults import Fault, Kind
from counsel.core.limits import CRASHES_PER_MESSAGE
from counsel.core.log import log
from counsel.runtime.delivery import Delivery
from counsel.runtime.history import History
from counsel.runtime.outage import Outage
from counsel.runtime.turn import Turn
from counsel.runtime.wakes import Wakes
from counsel.store.inbox import Entry, Inbox, State

_DECLINED = (
    "The model declined to answer this, so I have taken it out of our conversation. "
    "Put it another way, or try another model."
)


@dataclass(kw_only=True)
class Recovery:
    inbox: Inbox
    wakes: Wakes
    outage: Outage
    delivery: Delivery

    def put_back(self, turn: Turn, entries: list[Entry], fault: Fault, history: History) -> None:
        """Call it inside a transaction."""
        if fault.kind is Kind.DECLINED:
            self._decline(turn, entries, history)
            return
        has_just_worked = self.outage.problem is None
        crashes = max((entry.crashes for entry in entries), default=0)
        blamed = faults.blames_the_message(fault.kind, crashes, has_just_worked)
        released = self.inbox.release(entries, f"its turn failed: {fault.kind}", crashed=blamed)
        is_quiet = all(wake.is_quiet for wake in turn.wakes)
        is_in_doubt = fault.kind is Kind.REJECTED and not blamed and released
        suspect = released[0].id if is_in_doubt else None
        self.outage.record(fault, None if is_quiet else turn.chat_id, turn.started, suspect)

        is_last_try = blamed and crashes + 1 == CRASHES_PER_MESSAGE - 1
        if fault.kind in faults.ABOUT_THE_REQUEST:
            history.rewind()  # or every later request would carry what was rejected
        if self.wakes.set_aside_if_fatal(released) or is_in_doubt:
            history.fall_back()
        elif fault.kind in faults.SPOILS_THE_SESSION and is_last_try and not history.is_fresh:
            log("fault", f"Leaving the session {history.session_id}", logging.WARNING)
            history.forget(keep_as_fallback=True)

    def _decline(self, turn: Turn, entries: list[Entry], history: History) -> None:
        """Fail the entries, and rewind the session.

        The model would decline again, also for any later message that had these in its history.
        """
        self.inbox.settle(entries, State.FAILED, "the model declined to answer")
        history.rewind()
        if not all(wake.is_quiet for wake in turn.wakes):
            self.delivery.notice(turn.chat_id, _DECLINED, reply_to=turn.wakes[-1].message_id)
