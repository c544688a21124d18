"""Books each request from its own response, as that arrives, so that kill -9 loses nothing."""

import asyncio
import math
from collections.abc import Callable
from dataclasses import dataclass, field

from counsel.core import prices
from counsel.core.askers import UNKNOWN, Asker
from counsel.core.prices import Price
from counsel.core.spend import Demand
from counsel.core.types import Json
from counsel.features.cost.budget.ledger import Ledger
from counsel.features.cost.budget.limiter import Limiter
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Spent, TokensUsed
from counsel.runtime.turn import Outcome, Turn

_LOOK_AGAIN_SECONDS = 1.0  # a teammate's spend or a pause can change what a waiting request may do


@dataclass(eq=False)
class Charge:
    """One request. Until it is closed, the most that it can still cost is set aside."""

    books: "Books"
    conversation: str
    demand: Demand
    began_in: Turn | None
    asker: Asker
    worst_usd: float = 0.0
    usd: float = 0.0
    booked: dict[int, dict[str, int]] = field(default_factory=dict)  # the counts of each step
    booked_usd: dict[tuple[int, str], float] = field(default_factory=dict)  # by step and kind
    surcharge: float = 1.0

    @property
    def reserved(self) -> float:
        return max(0.0, self.worst_usd - self.usd)

    def book(self, model: str, usage: Json) -> None:
        names = [model or self.demand.model, self.demand.model]
        self.surcharge = prices.surcharge(usage)
        self.books.book(self, 0, names, prices.counts(usage))
        for number, step in enumerate(prices.extra_steps(usage), 1):
            own_name = [str(step["model"])[:200]] if step.get("model") else names
            self.books.book(self, number, own_name, prices.counts(step))

    def close(self) -> None:
        self.books.close(self)


class Books:
    def __init__(self, runtime: Runtime, ledger: Ledger, limiter: Limiter) -> None:
        self._runtime = runtime
        self._ledger = ledger
        self._limiter = limiter
        self._open: set[Charge] = set()
        self._changed = asyncio.Event()
        self._dearest: dict[tuple[str, str], float] = {}  # today's dearest request, by day and model

    def new_charge(self, conversation: str, demand: Demand) -> Charge:
        price = self._price([demand.model], demand.input_tokens) or prices.UNKNOWN
        worst = price.of("cache_write_1h", demand.input_tokens) + price.of("output", demand.output_tokens)
        worst = max(worst, self._dearest.get((self._ledger.today, demand.model), 0))
        return Charge(
            self, conversation, demand, self._turn(conversation), self.asker(conversation, demand), worst
        )

    def asker(self, conversation: str, demand: Demand | None = None) -> Asker:
        running = self._runtime.conversations.get(conversation)
        return running.asker_at_work(by_subagent=bool(demand and demand.by_subagent)) if running else UNKNOWN

    async def wait_for_room(self, conversation: str, demand: Demand, check: Callable[[], None]) -> Charge:
        """A request starts only if no cap would be reached by the worst that those in flight can cost.

        So however many run at once, the last one to start is the only one that can pass a cap.
        """
        while True:
            check()
            own = [charge for charge in self._open if charge.conversation == conversation]
            # The turn's own next step does not wait for its subagents, which may work on in the background.
            leads = not demand.by_subagent and all(charge.demand.by_subagent for charge in own)
            turn_room = math.inf if leads else self._limiter.room(conversation)
            asker = self.asker(conversation, demand)
            theirs = [charge for charge in self._open if charge.asker.id == asker.id]
            if (
                _reserved(own) < turn_room
                and _reserved(theirs) < self._ledger.room_of(asker)
                and _reserved(list(self._open)) < self._ledger.room()
            ):
                self._open.add(charge := self.new_charge(conversation, demand))
                return charge
            waiting = asyncio.ensure_future(self._changed.wait())
            try:
                await asyncio.wait([waiting], timeout=_LOOK_AGAIN_SECONDS)
            finally:
                waiting.cancel()

    def book(self, charge: Charge, step: int, names: list[str], counts: dict[str, int]) -> None:
        """`names` are those of the step's model. It is booked under the first."""
        earlier = charge.booked.get(step, {})
        added = {kind: count - earlier.get(kind, 0) for kind, count in counts.items()}
        if not any(counts.values()):
            return
        model = names[0]
        price = self._price(names, prices.prompt_size(counts)) or self._unknown_price(model)
        # By totals, since a surcharge may be reported after the first tokens were booked.
        totals = {
            (step, kind): price.times(charge.surcharge).of(kind, count) for kind, count in counts.items()
        }
        more = {key[1]: total - charge.booked_usd.get(key, 0.0) for key, total in totals.items()}
        if not any(added.values()) and not any(more.values()):
            return
        cause, usd = self._cause(charge), sum(more.values())
        with self._runtime.db.transaction():
            for kind, count in added.items():
                if count or more[kind]:
                    tokens = 0 if kind == "web_search" else count
                    self._ledger.add_usage(cause, model, kind, tokens, more[kind])
                    self._runtime.signals.emit(TokensUsed(kind, tokens))
            self._ledger.add(cause, charge.asker.id, usd)
        charge.booked_usd |= totals
        charge.booked[step] = counts
        charge.usd += usd
        self._announce(charge.conversation, usd)

    def book_dollars(self, conversation: str, usd: float) -> None:
        """For a cost whose tokens are not known."""
        turn = self._turn(conversation)
        self._ledger.add(turn.source.cause if turn else "background", self.asker(conversation).id, usd)
        self._announce(conversation, usd)

    def close(self, charge: Charge) -> None:
        self._open.discard(charge)
        if charge.usd > charge.worst_usd:  # such as for the pages that a web search brings in
            self._dearest[self._ledger.today, charge.demand.model] = charge.usd
        self._changed.set()
        self._changed = asyncio.Event()

    def _announce(self, conversation: str, usd: float) -> None:
        if turn := self._turn(conversation):
            turn.cost_usd = max(0.0, turn.cost_usd + usd)
        self._runtime.signals.emit(Spent(conversation, turn, usd))

    def _turn(self, conversation: str) -> Turn | None:
        running = self._runtime.conversations.get(conversation)
        return running.turn if running else None

    def _cause(self, charge: Charge) -> str:
        began_in = charge.began_in
        was_cut_off = began_in and began_in.outcome in (Outcome.STOPPED, Outcome.FAILED)
        turn = began_in if was_cut_off else self._turn(charge.conversation)
        return turn.source.cause if turn else "background"

    def _price(self, names: list[str], prompt_tokens: int) -> Price | None:
        return prices.choose(names, self._runtime.config.team.own_prices, prompt_tokens)

    def _unknown_price(self, model: str) -> Price:
        price, name = prices.UNKNOWN, model.replace("`", "'")
        told = self._runtime.db.get("models_without_price", [])
        if model not in told:
            self._runtime.db.put("models_without_price", [*told[-20:], model])
            self._runtime.delivery.tell_owners(
                f"I do not know what `{name}` costs, so I count ${price.input:g} for a million input tokens "
                f"and ${price.output:g} for output. Give its price under `prices` in counsel.yaml; 0 is free."
            )
        return price


def _reserved(charges: list[Charge]) -> float:
    return sum(charge.reserved for charge in charges)


@dataclass(frozen=True)
class ConversationMeter:
    """What the proxy asks before each request of one conversation's process."""

    books: Books
    limiter: Limiter
    conversation: str

    async def admit(self, demand: Demand) -> Charge:
        def check() -> None:
            self.limiter.check(self.conversation, self.books.asker(self.conversation, demand))

        return await self.books.wait_for_room(self.conversation, demand, check)
