"""When an event's wake may run. Each route has a cap of its own, apart from `max_bot_turns`."""

from collections.abc import Sequence
from dataclasses import dataclass

from counsel.core import clock
from counsel.core.types import Hold, Wake
from counsel.features.triggers.events.folding import Group
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import HandedOver, TurnEnded

HOUR = 3600.0
STORM = 5  # so many alike events in one wake
AFTER_A_STORM = 120.0
_GATHERINGS = 8  # a steady stream is cut after so many times `event_gather`


@dataclass(frozen=True)
class PastTurn:
    likeness: str
    events: int
    began_at: float


def judge(group: Group, past: Sequence[PastTurn], now: float, cap: int, gather: float) -> Hold | None:
    """`past` has the route's turns of the last hour, oldest first."""
    alike = [turn for turn in past if turn.likeness == group.likeness]
    for wakes, most, which in ((past, cap, "events"), (alike, (cap + 1) // 2, "alike events")):
        turns = sorted({wake.began_at for wake in wakes})  # wakes that were handed over together count once
        if len(turns) >= most:
            return Hold(
                f"{which} from {group.route} have caused {len(turns)} turns in an hour (`max_event_turns`)",
                f"{which.capitalize()} from `{group.route}` have woken me {len(turns)} times in an hour, so "
                "further ones wait, folded. Narrow the route's `when`, or raise `max_event_turns`.",
                key=f"events:{group.route}:{int(now // (24 * HOUR))}",
                until=turns[-most] + HOUR,
                lets_others_pass=True,
            )
    until = min(group.last_at + gather, group.first_at + gather * _GATHERINGS)
    if alike and alike[-1].events >= STORM:
        until = max(until, alike[-1].began_at + AFTER_A_STORM)
    if group.last_at <= now < until:  # a clock that went back holds nothing
        return Hold("it waits a moment for alike events", until=until, lets_others_pass=True)
    return None


class Pacing:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def admit(self, wake: Wake) -> Hold | None:
        runtime, now = self._runtime, clock.now()
        group = Group.of(wake)
        if group is None or runtime.db.one("SELECT 1 FROM event_turns WHERE wake_key = ?", wake.key):
            return None  # a second try is counted already
        if any(map(group.is_like, self._being_handled())):
            return Hold("an alike event is being handled", lets_others_pass=True)
        rows = runtime.db.all(
            "SELECT likeness, events, began_at FROM event_turns"
            " WHERE route = ? AND began_at > ? AND began_at <= ? ORDER BY began_at",
            *(group.route, now - HOUR, now),
        )
        agent = runtime.config.agent
        return judge(group, [PastTurn(*row) for row in rows], now, agent.max_event_turns, agent.event_gather)

    def handed_over(self, event: HandedOver) -> None:
        now = clock.now()
        for entry in event.entries:
            if group := Group.of(entry.wake):
                event.turn.addressed |= group.wants_words
                self._runtime.db.execute(
                    "INSERT OR IGNORE INTO event_turns VALUES (?, ?, ?, ?, ?)",
                    *(entry.wake.key, group.route, group.likeness, group.count, now),
                )

    def turn_ended(self, event: TurnEnded) -> None:
        if any(map(Group.of, event.turn.wakes)):
            self._runtime.poke()

    def _being_handled(self) -> list[Group]:
        turns = filter(None, (conversation.turn for conversation in self._runtime.conversations.values()))
        return [group for turn in turns for wake in turn.wakes if (group := Group.of(wake))]
