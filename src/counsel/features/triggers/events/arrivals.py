"""Makes a wake of an event, or folds it into a waiting wake of alike ones."""

import hashlib
from collections.abc import Callable
from dataclasses import asdict, replace

from counsel.config.keys.events import Handling
from counsel.core import clock
from counsel.core.askers import Asker, Powers
from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.types import ANY_READER, Wake
from counsel.features.triggers.events import folding, powers
from counsel.features.triggers.events.folding import Group
from counsel.features.triggers.events.records import Arrival, Records, routes_of
from counsel.runtime.runtime import Runtime
from counsel.store.branches import Branches
from counsel.store.inbox import State

MOST_WAITING = 500  # wakes of one route, so that no route fills the queue
_DEFAULT_PROMPT = "Look into it, and report briefly what happened and what you advise."


class RouteFull(CounselError):
    def __init__(self, route: str) -> None:
        super().__init__(f"{MOST_WAITING} different events from {route} are waiting already")


def likeness_of(arrival: Arrival) -> str:
    """A stranger's text never shares a wake with a maintainer's, since a wake has one set of powers."""
    alike = hashlib.sha256(arrival.digest.likeness.encode(errors="replace")).hexdigest()[:16]
    return f"stranger:{alike}" if arrival.digest.is_a_strangers else alike


def _prompt(handling: Handling, default: str) -> str:
    """A followed repository has many kinds of news, so an operator's prompt adds to the note on each."""
    if not handling.prompt:
        return default
    own = f"Your operator says: {handling.prompt}"
    return own if default == _DEFAULT_PROMPT else f"{default} {own}"


class Arrivals:
    def __init__(self, runtime: Runtime, records: Records, on_stored: Callable[[], None]) -> None:
        self._runtime = runtime
        self._on_stored = on_stored
        self._records = records
        self._branches = Branches(runtime.db)

    def take(self, arrival: Arrival, default_prompt: str = _DEFAULT_PROMPT) -> None:
        """Record the event and its wake together. A repeat changes nothing, and neither does `RouteFull`."""
        runtime, digest = self._runtime, arrival.digest
        since = arrival.received_at - arrival.repeats_for if arrival.repeats_for else 0.0
        if self._records.has(arrival.route, arrival.delivery, since):
            return
        branch = self._branches.find(digest.branch, digest.repository)
        with runtime.db.transaction():
            event_id = self.record(arrival)
            if not arrival.passed_over:
                handling = routes_of(runtime.config.agent)[arrival.route]
                if digest.is_a_strangers:
                    handling = handling.model_copy(update={"powers": "report"})
                chat_id = branch.chat_id if branch else handling.channel or runtime.config.agent.home_channel
                if not self.fold(event_id, chat_id):
                    self._submit(event_id, arrival, chat_id, handling, _prompt(handling, default_prompt))
            if branch and digest.pull_request:
                self._branches.link(branch, digest.pull_request)
            if branch and digest.ends_branch:
                self._branches.close(branch, digest.merged_commit)
                runtime.timers.poke()
        outcome = "passed over" if arrival.passed_over else "stored"
        log("event", f"event:{event_id} from {arrival.route} is {outcome}", route=arrival.route)

    def record(self, arrival: Arrival) -> int:
        self._on_stored()
        return self._records.add(
            arrival, likeness_of(arrival), self._runtime.redactor.mask(arrival.digest.text)
        )

    def fold(self, event_id: int, chat_id: str) -> bool:
        """False if no alike wake waits that has room for it."""
        inbox, event = self._runtime.inbox, self._records.existing(event_id)
        entry = inbox.get(self._records.latest_wake(event["route"], event["likeness"], chat_id) or "")
        group = Group.of(entry.wake) if entry and entry.state is State.WAITING else None
        if entry is None or group is None or entry.deliveries:
            return False
        shown = folding.shown_of(event_id, event["digest"], entry.wake.text, group.count + 1)
        if group.size + len(shown) > folding.LONGEST_FOLDED:
            return False
        self._records.join(event_id, entry.wake.key, shown)
        grown = replace(group, count=group.count + 1, last_at=clock.now(), size=group.size + len(shown))
        inbox.rewrite(replace(entry.wake, data={**entry.wake.data, "event": asdict(grown)}))
        return True

    def begin(
        self, event_id: int, wake: Wake, handling: Handling, instruction: str, *, wants_words: bool = False
    ) -> Wake:
        """The wake as it is to be submitted, as the first of its group. Raises `RouteFull`."""
        sessions, event = self._runtime.sessions, self._records.existing(event_id)
        if self._records.count_open(event["route"]) >= MOST_WAITING:
            raise RouteFull(event["route"])
        self._records.open(event, wake.key, wake.chat_id)
        asker = Asker.of_route(event["route"], handling.powers)
        if asker.powers is Powers.REPORT:
            session = sessions.open(SessionKind.EVENT, str(event_id), wake.chat_id)
            instruction = f"{instruction}\n{powers.EXPLANATION}".strip()
        else:
            session = sessions.for_chat(wake.chat_id)
        now = clock.now()
        group = Group(event["route"], event["likeness"], 1, now, now, 0, instruction, wants_words)
        return replace(
            wake, conversation=session.key, asker=asker, data={**wake.data, "event": asdict(group)}
        )

    def present(self, wake: Wake) -> Wake:
        if (group := Group.of(wake)) is None:
            return wake
        if others := self._records.shown_with(wake.key):
            wake = replace(
                wake, text=folding.together(wake.text, len(others) + 1, list(filter(None, others)))
            )
        background = f"{wake.background}\n{note(group.instruction)}" if group.instruction else wake.background
        return replace(wake, background=background.strip(), meta={**wake.meta, "count": str(group.count)})

    def _submit(self, event_id: int, arrival: Arrival, chat_id: str, handling: Handling, prompt: str) -> None:
        meta = {
            "source": "event",
            "user": arrival.route,
            "event_id": str(event_id),
            "more": "event_payload has the whole payload",
        }
        text = self._runtime.redactor.mask(arrival.digest.text)
        # It is addressed, so that a report in plain text is posted.
        wake = Wake(
            f"event:{event_id}", chat_id, text, Source.EVENT, addressed=True, origin=ANY_READER, meta=meta
        )
        instruction = f"The event below came by the route {arrival.route}. {prompt}"
        self._runtime.submit(self.begin(event_id, wake, handling, instruction), f"the route {arrival.route}")
