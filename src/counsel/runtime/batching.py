"""Chooses what the model gets next. The cost depends on the number of chats that wait, not of messages."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from itertools import chain, takewhile

from counsel.core import limits
from counsel.core.askers import Asker
from counsel.core.types import Hold, Wake
from counsel.store.inbox import Entry

Lane = Iterable[Entry]
"""The waiting entries of one source in one chat, oldest first. It is read only as far as need be."""


@dataclass
class Batch:
    entries: list[Entry] = field(default_factory=list)
    held: list[tuple[Entry, Hold]] = field(default_factory=list)
    behind: list[Entry] = field(default_factory=list)  # the first of each lane that could run, and must wait


def runs_alone(entry: Entry) -> bool:
    """A message gets its last try alone, so that its neighbours are not set aside with it."""
    return entry.wake.is_command or entry.crashes >= limits.CRASHES_PER_MESSAGE - 1


def next_batch(
    lanes: Iterable[Lane],
    admit: Callable[[Wake], Hold | None],
    may_share: Callable[[Asker, Asker], bool],
    running: Sequence[Wake] = (),
    passed_over: int | None = None,
) -> Batch:
    """Choose the first entry that may run, and the other waiting entries of its chat.

    `running` has the wakes of the turn that they would join. The entry with the id `passed_over` is chosen
    only if no other entry can run. A lane is read up to the first entry whose asker may not share the turn.
    """
    batch = Batch()
    ready: list[tuple[Entry, Iterator[Entry]]] = []
    for lane in lanes:
        admitted = _admitted(lane, admit, batch.held)
        if first := next(admitted, None):
            if first.id == passed_over and (second := next(admitted, None)):
                first = second
            ready.append((first, admitted))
    if not ready:
        return batch
    ready.sort(key=lambda lane: (lane[0].id == passed_over, lane[0].wake.source.priority, lane[0].id))
    leader = running[0] if running else ready[0][0].wake
    chat_id, may_join = leader.chat_id, partial(may_share, leader.asker)
    batch.behind = [first for first, _ in ready if first.wake.chat_id != chat_id]
    ours = chain.from_iterable(
        takewhile(lambda entry: may_join(entry.wake.asker), chain([first], rest))
        for first, rest in ready
        if first.wake.chat_id == chat_id
    )
    batch.entries = sorted(_as_many_as_fit(ours, running), key=lambda entry: entry.id)
    return batch


def _admitted(
    lane: Lane, admit: Callable[[Wake], Hold | None], held: list[tuple[Entry, Hold]]
) -> Iterator[Entry]:
    for entry in lane:
        if (hold := admit(entry.wake)) is None:
            yield entry
            continue
        held.append((entry, hold))
        if not hold.lets_others_pass:
            return


def _as_many_as_fit(entries: Iterable[Entry], running: Sequence[Wake]) -> Iterator[Entry]:
    count, size = len(running), sum(wake.size for wake in running)
    for entry in entries:
        size += entry.wake.size
        if count and (runs_alone(entry) or size > limits.TEXT_PER_TURN or count >= limits.WAKES_PER_TURN):
            return
        yield entry
        count += 1
        if runs_alone(entry):
            return
