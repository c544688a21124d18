"""Refuses requests past a cap or during a pause, and stops the work that they belong to."""

import asyncio
import math
from collections import defaultdict
from dataclasses import dataclass

from counsel.claude import stream as claude
from counsel.core.askers import Asker
from counsel.core.costs import dollars
from counsel.core.faults import Kind
from counsel.core.log import log
from counsel.core.spend import RequestRefused
from counsel.core.types import Hold, Wake
from counsel.features.cost.budget.ledger import Ledger
from counsel.features.cost.budget.notices import Notices
from counsel.proxy.account import Account
from counsel.runtime.board import BoardChanged
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Slept, Spent, TurnEnded, TurnStep

_GATHER_SECONDS = 1.0  # bounds the card's writes, and keeps them off the path from message to reply
_PAST_THE_TURNS_CAP = "it went past `budget.turn_usd`"


@dataclass
class _Refusal:
    """Whether one of a turn's requests was refused, and for which hold. With none, it was `turn_usd`."""

    has_happened: bool = False
    hold: Hold | None = None


class Limiter:
    def __init__(self, runtime: Runtime, ledger: Ledger, notices: Notices) -> None:
        self._runtime = runtime
        self._ledger = ledger
        self._notices = notices
        self._running: dict[str, float] = defaultdict(float)  # each conversation's, since its last turn ended
        self._is_stale = asyncio.Event()
        runtime.signals.on(Spent, self._on_spent)
        runtime.signals.on(TurnStep, self._on_step)
        runtime.signals.on(TurnEnded, self._on_end)
        runtime.signals.on(BoardChanged, lambda _: self._end_unmetered_sessions(self._pause()))
        runtime.signals.on(Slept, lambda event: self._running.pop(event.conversation, None))
        runtime.plugs.services.add("budget", self._keep_published)

    def room(self, conversation: str) -> float:
        """The dollars that are left of `turn_usd`."""
        limit = self._runtime.config.agent.budget.turn_usd
        return math.inf if limit is None else round(limit - self._running.get(conversation, 0), 6)

    def check(self, key: str, asker: Asker) -> None:
        """Raises RequestRefused if that conversation may make no request now."""
        conversation = self._runtime.conversations.get(key)
        if conversation is None or not conversation.is_awake:  # a process lives on briefly after a stop
            raise RequestRefused("Counsel refused this request, because its work has been stopped.")
        hold = self._pause() or self._notices.hold_for(asker)
        if hold is None and self.room(key) > 0:
            return
        if conversation.turn and conversation.turn.asker.id == asker.id:
            refusal = conversation.turn.state(_Refusal)
            refusal.has_happened, refusal.hold = True, hold
        elif not conversation.turn:
            self._stop_background_past_a_cap(key)
        raise RequestRefused(f"Counsel refused this request, because {_reason(hold)}.")

    def _pause(self) -> Hold | None:
        plug = self._runtime.plugs.admission.get(HoldKind.PAUSE)
        return plug.function(Wake("request", self._runtime.config.agent.home_channel, "")) if plug else None

    def _is_over(self, conversation: str) -> bool:
        return self.room(conversation) <= 0 or self._hold_on(conversation) is not None

    def _hold_on(self, conversation: str) -> Hold | None:
        return self._notices.hold_for(self._runtime.conversations[conversation].asker_at_work())

    def _on_spent(self, spent: Spent) -> None:
        self._is_stale.set()
        conversation = self._runtime.conversations.get(spent.conversation)
        if conversation is None or not conversation.is_awake:
            return  # the last of a request whose process has ended
        self._running[spent.conversation] += spent.usd
        if spent.turn is None and self._is_over(spent.conversation):
            self._stop(spent.conversation, self._hold_on(spent.conversation))

    def _on_step(self, step: TurnStep) -> None:
        turn = step.turn
        if self._runtime.conversations[turn.conversation].turn is not turn:
            return  # another feature has just stopped it
        refusal = turn.state(_Refusal)
        match step.event:
            # Not before the calls have finished: a command that is killed halfway saves no money.
            case claude.ToolFinished(call_id, parent=parent) if self._is_over(turn.conversation):
                if parent or turn.open_tools.keys() <= {call_id}:
                    self._stop(turn.conversation, self._hold_on(turn.conversation))
            case claude.Result(fault=fault) | claude.Retrying(fault=fault) if fault and refusal.has_happened:
                if fault.kind is Kind.LOW_CREDIT:  # which is how Claude Code reads the refusal
                    self._stop(turn.conversation, refusal.hold)

    def _on_end(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.by_terminal:  # it runs on the terminal's own account
            return
        self._ledger.add(turn.source.cause, turn.asker.id, 0, turns=1)
        if turn.state(_Refusal).has_happened:
            self._stop_background_past_a_cap(turn.conversation)
        self._running.pop(turn.conversation, None)
        self._ledger.publish()  # at once, since a teammate's next turn may hang on it
        self._end_unmetered_sessions(self._notices.hold())
        self._notices.warn()

    def _end_unmetered_sessions(self, hold: Hold | None) -> None:
        """A shell that holds the account's credential can spend past the proxy for as long as it lives."""
        if hold and Account.of(self._runtime.config).is_in_the_shell:
            for conversation in list(self._runtime.conversations.values()):
                if conversation.is_awake:
                    conversation.stop(hold.reason, requeue=True)

    def _stop_background_past_a_cap(self, key: str) -> None:
        """Only after a refusal: a build that makes no request may run on."""
        if self._runtime.conversations[key].background.running and self._is_over(key):
            self._stop(key, self._hold_on(key))

    def _stop(self, key: str, hold: Hold | None) -> None:
        runtime, conversation, reason = self._runtime, self._runtime.conversations[key], _reason(hold)
        turn, cost = conversation.turn, dollars(self._running[key])
        what = "this turn" if turn else "my work in the background"
        chat_id = conversation.chat_at_work
        log("budget", f"Stopping {what} at {cost}, because {reason}", turn=turn.id if turn else None)
        if hold and turn and turn.unsettled:
            # Its messages wait like any others, and the turn continues once the hold has ended.
            conversation.stop(reason, requeue=True)
            runtime.wakes.tell_held(chat_id, hold)
            return
        # The notice below tells the chat, if only one is waiting for background work.
        conversation.stop(reason, quietly=turn is None and len(conversation.background.chats) <= 1)
        runtime.notes.add(f"Your last work was cut off, because {reason}. Go on only if asked.", key)
        runtime.delivery.notice(
            chat_id, f"I stopped {what} at {cost}, because {reason}. Tell me to go on if it is worth more."
        )

    async def _keep_published(self) -> None:
        while True:
            self._ledger.publish()
            try:
                await self._is_stale.wait()
                await asyncio.sleep(_GATHER_SECONDS)
            except asyncio.CancelledError:
                self._ledger.publish()  # a stopped agent's spend is read from the board
                raise
            self._is_stale.clear()
            self._notices.warn()


def _reason(hold: Hold | None) -> str:
    return hold.reason if hold else _PAST_THE_TURNS_CAP
