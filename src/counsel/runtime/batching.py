"""Chooses what the model gets next."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

from counsel.core import limits
from counsel.core.types import Hold, Wake
from counsel.store.inbox import Entry


@dataclass
class Batch:
    entries: list[Entry] = field(default_factory=list)
    held: list[tuple[Entry, Hold]] = field(default_factory=list)


def runs_alone(entry: Entry) -> bool:
    """A message gets its last try alone, so that its neighbours are not set aside with it."""
    return entry.wake.is_command or entry.crashes >= limits.CRASHES_PER_MESSAGE - 1


def next_batch(waiting: Iterable[Entry], admit: Callable[[Wake], Hold | None], joining: str | None) -> Batch:
    """The first entry that may run, with the others of its chat. `joining` is a running turn's chat."""
    batch, chat_id, size, is_full = Batch(), joining, 0, False
    for entry in waiting:
        if hold := admit(entry.wake):
            batch.held.append((entry, hold))
            continue
        if is_full or chat_id not in (None, entry.wake.chat_id):
            continue
        size += len(entry.wake.text)
        is_first = chat_id is None or not (batch.entries or runs_alone(entry))
        if is_first or (not runs_alone(entry) and size <= limits.TEXT_PER_TURN):
            chat_id = entry.wake.chat_id
            batch.entries.append(entry)
            is_full = runs_alone(entry) or len(batch.entries) == limits.WAKES_PER_TURN
        else:
            is_full = True
    batch.entries.sort(key=lambda entry: entry.id)
    return batch
