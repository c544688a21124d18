"""While Claude is failing, holds the queue and tells each waiting chat once. It outlives a restart."""

import hashlib
import logging
import time
from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.config.load import Config
from counsel.core import clock, faults
from counsel.core.faults import Fault
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.types import Hold, Json, Wake
from counsel.runtime.problems import Problems
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State


@dataclass(kw_only=True)
class Outage:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    wakes: Wakes
    problems: Problems
    redactor: Redactor
    poke: Callable[[], None]
    # Returns True if a feature has worked around the fault, so that the turn can be tried again at once.
    works_around: Callable[[Fault, str | None], bool] = lambda _fault, _chat_id: False

    def __post_init__(self) -> None:
        self._current: Json | None = self.db.get("outage")
        self._counted_at = 0.0

    @property
    def suspect(self) -> int | None:
        """The id of the entry that may have caused the fault.

        Another entry runs first, to show whether it did.
        """
        return self._current.get("suspect") if self._current else None

    @property
    def problem(self) -> str | None:
        return f"Claude is failing: {self._current['kind'].replace('_', ' ')}" if self._current else None

    def record(self, fault: Fault, chat_id: str | None, began: float, suspect: int | None = None) -> None:
        """`began` is when the failed turn started, by the monotonic clock.

        Turns that ran side by side count as one try, or one fault in six chats would cause a wait of minutes.
        """
        now, fault = clock.now(), replace(fault, detail=self.redactor.mask(fault.detail))
        if self.works_around(fault, chat_id):
            return
        earlier = self._ongoing() or {"began": now, "failures": 0}
        is_new_try = began > self._counted_at
        failures = max(1, earlier["failures"] + is_new_try)
        if is_new_try:
            self._counted_at = time.monotonic()
        until, is_stated = faults.retry_at(fault, failures, now), fault.resets_at is not None
        if not is_new_try and earlier.get("is_stated") and earlier["until"] > until:
            until, is_stated = earlier["until"], True
        self._save(
            {
                "began": earlier["began"],
                "failures": failures,
                "failed_at": now,
                "kind": fault.kind,
                "until": until,
                "is_stated": is_stated,
                "account": self._account(),
                "suspect": suspect,
                "notice": faults.notice(fault, self.config().name),
            }
        )
        self.problems.report(f"Claude failed ({fault.kind}): {fault.detail}")
        if chat_id:
            self.wakes.tell_held(chat_id, self._hold())

    def end(self) -> None:
        if self._current:
            self._save(None)
            log("fault", "Claude works again", logging.INFO)
            self.poke()

    def try_now(self) -> None:
        """End the wait at an operator's word, even if the API has named a later reset time."""
        if self._current:
            self._save({**self._current, "until": 0})
            self.poke()

    def reconsider(self) -> None:
        """Try again after a start or a reload, which may have fixed the fault.

        A reset time that the API has named still holds if the account is the same.
        """
        outage = self._current
        if outage and not (outage["is_stated"] and outage.get("account", self._account()) == self._account()):
            self._save({**outage, "until": 0})

    def _account(self) -> str:
        """Return a digest of the settings that choose the account and the model."""
        config = self.config()
        chosen = config.agent.model, config.agent.env, config.agent.secret_env, sorted(config.secrets.items())
        return hashlib.sha256(repr(chosen).encode()).hexdigest()

    def check(self, wake: Wake) -> Hold | None:
        if not self._current:
            return None
        left = self._current["until"] - clock.now()
        # A wait longer than any that is chosen here means that the clock was set back.
        is_over = left <= 0 or (left > faults.LONGEST_WAIT and not self._current["is_stated"])
        if is_over:
            return None
        return replace(self._hold(), notice="") if wake.is_quiet else self._hold()

    def _ongoing(self) -> Json | None:
        """Return the current outage.

        Return None if every wake that it held has left the queue, since nothing then shows that it still
        lasts.
        """
        inbox, outage = self.inbox, self._current
        if outage is None or (oldest := inbox.oldest_waiting()) is None:
            return outage
        oldest = min([oldest, *(entry.created_at for entry in inbox.in_state(State.CLAIMED))])
        return outage if oldest <= outage.get("failed_at", oldest) else None

    def _hold(self) -> Hold:
        assert self._current and self.problem
        key = f"outage:{self._current['began']}:{self._current['kind']}"
        return Hold(self.problem, self._current["notice"], key, self._current["until"])

    def _save(self, outage: Json | None) -> None:
        self._current = outage
        self.db.put("outage", outage)
