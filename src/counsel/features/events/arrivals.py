"""Makes a wake of an event, or folds it into a waiting wake of alike ones."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace

from counsel.config.keys.events import Handling
from counsel.core import clock
from counsel.core.envelope import note, shorten
from counsel.core.log import log
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.types import ANY_READER, Wake
from counsel.features.events import powers
from counsel.features.events.records import Arrival, Records, routes_of
from counsel.runtime.runtime import Runtime
from counsel.store.branches import Branches

MOST_WAITING = 50  # wakes of one route; further events share the last, so that no route fills the queue
_MOST_SHOWN = 20
_LONGEST_FOLDED = 12_000  # characters
_DEFAULT_PROMPT = "Look into it, and report briefly what happened and what you advise."


@dataclass(frozen=True)
class Group:
    """The events that one wake stands for."""

    route: str
    likeness: str
    count: int
    first_at: float  # when the launcher took them in
    last_at: float

    @classmethod
    def of(cls, wake: Wake) -> "Group | None":
        return cls(**wake.data["event"]) if wake.source is Source.EVENT and "event" in wake.data else None

    def is_like(self, other: "Group") -> bool:
        return (self.route, self.likeness) == (other.route, other.likeness)


class Arrivals:
    def __init__(self, runtime: Runtime, records: Records, on_stored: Callable[[], None]) -> None:
        self._runtime = runtime
        self._on_stored = on_stored
        self._records = records
        self._branches = Branches(runtime.db)

    def take(self, arrival: Arrival, default_prompt: str = _DEFAULT_PROMPT) -> None:
        """Record the event and its wake together. A repeat changes nothing."""
        runtime, digest = self._runtime, arrival.digest
        since = arrival.received_at - arrival.repeats_for if arrival.repeats_for else 0.0
        if self._records.has(arrival.route, arrival.delivery, since):
            return
        branch = self._branches.find(digest.branch, digest.repository)
        thread = branch.chat_id if branch else None
        likeness = hashlib.sha256(digest.likeness.encode()).hexdigest()[:16]
        with runtime.db.transaction():
            event_id = self._records.add(arrival, likeness, runtime.redactor.mask(digest.text))
            if not arrival.passed_over:
                handling = routes_of(runtime.config.agent)[arrival.route]
                chat_id = thread or handling.channel or runtime.config.agent.home_channel
                if waiting := self._to_share(arrival.route, likeness, chat_id):
                    self._fold(event_id, waiting)
                else:
                    group = Group(arrival.route, likeness, 1, clock.now(), clock.now())
                    self._submit(event_id, group, chat_id, handling, handling.prompt or default_prompt)
            if branch and digest.pull_request:
                self._branches.link(branch, digest.pull_request)
            if branch and digest.ends_branch:
                self._branches.close(branch)
                runtime.timers.poke()
            self._on_stored()
        outcome = "passed over" if arrival.passed_over else "stored"
        log("event", f"event:{event_id} from {arrival.route} is {outcome}", route=arrival.route)

    def _to_share(self, route: str, likeness: str, chat_id: str) -> Wake | None:
        waiting = [row for row in self._records.waiting(route) if row["chat_id"] == chat_id]
        alike = [row for row in waiting if row["likeness"] == likeness]
        chosen = alike or (waiting if len(waiting) >= MOST_WAITING else [])
        entry = self._runtime.inbox.get(chosen[-1]["key"]) if chosen else None
        return entry.wake if entry else None

    def _submit(self, event_id: int, group: Group, chat_id: str, handling: Handling, prompt: str) -> None:
        runtime, key = self._runtime, f"event:{event_id}"
        self._records.join(event_id, key)
        is_narrow = handling.powers == "report"
        sessions = runtime.sessions
        session = (
            sessions.open(SessionKind.EVENT, str(event_id), chat_id)
            if is_narrow
            else sessions.for_chat(chat_id)
        )
        instruction = f"The event below came by the route {group.route}. Your operator says: {prompt}"
        wake = Wake(
            key,
            chat_id,
            "",
            Source.EVENT,
            addressed=True,  # so that a report in plain text is posted
            conversation=session.key,
            origin=ANY_READER,
            background=note(f"{instruction}\n{powers.EXPLANATION}" if is_narrow else instruction),
        )
        runtime.submit(self._written(wake, group, event_id), f"the route {group.route}")

    def _fold(self, event_id: int, wake: Wake) -> None:
        group = Group.of(wake)
        assert group
        self._records.join(event_id, wake.key)
        grown = replace(group, count=group.count + 1, last_at=clock.now())
        self._runtime.inbox.rewrite(self._written(wake, grown, event_id))

    def _written(self, wake: Wake, group: Group, last_id: int) -> Wake:
        rows = self._records.of_wake(wake.key, _MOST_SHOWN + 1)
        if group.count == 1:
            text = rows[0]["digest"]
        else:
            shown = rows[:_MOST_SHOWN]
            room = _LONGEST_FOLDED // len(shown)
            parts = [f"{group.count} events are folded into this one. The last has the id {last_id}."]
            parts += [f"Event {row['id']}:\n{shorten(row['digest'], room)}" for row in shown]
            if len(rows) > len(shown):
                parts.append("More differ from these. `event_payload` lists them all.")
            text = "\n\n".join(parts)
        meta = {
            "source": "event",
            "user": group.route,
            "event_id": str(rows[0]["id"]),
            "count": str(group.count),
            "more": "event_payload has the whole payload",
        }
        return replace(wake, text=text, meta=meta, data={"event": asdict(group)})
