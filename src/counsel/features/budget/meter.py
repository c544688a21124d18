"""Books what a turn costs while it runs, and stops one that goes past a cap.

Each request is booked at once as an estimate, so that kill -9 loses nothing. Claude Code's own figure
replaces the estimates when it comes.
"""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field

from counsel.claude import events as claude
from counsel.claude.spec import MCP_PREFIX
from counsel.core.costs import dollars
from counsel.core.log import log
from counsel.core.prices import estimate
from counsel.features.budget.ledger import Ledger
from counsel.features.budget.notices import Notices
from counsel.runtime.events import TurnEnded, TurnStep
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn

_GATHER_SECONDS = 0.25  # keeps the card's write off the path from message to reply


@dataclass
class Tab:
    """One turn's."""

    estimates: dict[str, float] = field(default_factory=dict)  # by request, since the last result
    booked: dict[str, float] = field(default_factory=lambda: defaultdict(float))  # by day
    speech: set[str] = field(default_factory=set)  # calls that only say something
    is_closing: bool = False  # past a cap, it has one request left in which to finish

    @property
    def total(self) -> float:
        return round(sum(self.booked.values()), 6)


class Meter:
    def __init__(self, runtime: Runtime, ledger: Ledger, notices: Notices) -> None:
        self._runtime = runtime
        self._ledger = ledger
        self._notices = notices
        self._tabs: dict[Turn, Tab] = defaultdict(Tab)
        self._is_stale = asyncio.Event()
        runtime.events.on(TurnStep, self._on_step)
        runtime.events.on(TurnEnded, self._on_end)
        runtime.services.append(self._keep_published)

    def _on_step(self, step: TurnStep) -> None:
        turn = step.turn
        if self._runtime.conversations[turn.conversation].turn is not turn:
            return  # another feature has just stopped it
        tab = self._tabs[turn]
        match step.event:
            case claude.Usage(request_id, model, tokens):
                tab.estimates[request_id] = estimate(model, tokens)
                self._book(turn, tab)
            case claude.Result():
                tab.estimates.clear()
            case claude.ToolUsed() if tab.is_closing and self._is_over(tab):
                self._stop(turn, tab)
            case claude.ToolUsed(tool_id, name):
                tool = self._runtime.tools.get(name.removeprefix(MCP_PREFIX))
                if tool and not tool.is_work:
                    tab.speech.add(tool_id)
            # Not before the call has finished: a command that is killed halfway saves no money.
            case claude.ToolFinished(tool_id) if self._is_over(tab):
                if tool_id in tab.speech:
                    tab.is_closing = turn.open_tools <= {tool_id}
                else:
                    self._stop(turn, tab)

    def _on_end(self, event: TurnEnded) -> None:
        self._book(event.turn, self._tabs.pop(event.turn, Tab()))
        self._ledger.publish()
        self._notices.warn()

    def _book(self, turn: Turn, tab: Tab) -> None:
        change = turn.cost_usd + sum(tab.estimates.values()) - sum(tab.booked.values())
        # After midnight, an estimate that was too high is taken back from the day that had most of it.
        day = max(tab.booked, key=tab.booked.__getitem__) if change < 0 else self._ledger.today
        self._ledger.add(day, turn.cause, change, turns=0 if tab.booked else 1)
        tab.booked[day] += change
        turn.data["cost_usd"] = tab.total
        self._is_stale.set()

    def _is_runaway(self, tab: Tab) -> bool:
        limit = self._runtime.config.agent.budget.turn_usd
        return limit is not None and tab.total >= limit

    def _is_over(self, tab: Tab) -> bool:
        return self._is_runaway(tab) or self._ledger.reached() is not None

    def _stop(self, turn: Turn, tab: Tab) -> None:
        runtime, conversation = self._runtime, self._runtime.conversation(turn.conversation)
        log("budget", f"Stopping turn {turn.id} at {dollars(tab.total)}", turn=turn.id)
        if self._ledger.reached():
            # Its messages wait like any others, and the turn goes on once the cap is raised.
            conversation.stop("a budget was used up", requeue=True)
            if hold := self._notices.hold():
                runtime.tell_held(turn.chat_id, hold)
            return
        conversation.stop("it cost more than `budget.turn_usd`")
        runtime.tell_model("Your last turn was cut off because it cost too much. Go on only if asked.")
        runtime.delivery.notice(
            turn.chat_id,
            f"I stopped this turn at {dollars(tab.total)}, which is past `budget.turn_usd`. "
            "Tell me to go on if the work is worth more.",
        )

    async def _keep_published(self) -> None:
        while True:
            self._ledger.publish()
            await self._is_stale.wait()
            await asyncio.sleep(_GATHER_SECONDS)
            self._is_stale.clear()
            self._notices.warn()
