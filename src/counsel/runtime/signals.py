"""The signals that the runtime sends to features. Those from the chats are in `chat/incoming.py`."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

from counsel.claude.stream import Event as ClaudeEvent
from counsel.core.audiences import Audience
from counsel.core.faults import Fault
from counsel.core.routing import Verdict
from counsel.core.sessions import Session
from counsel.core.types import Message, Post
from counsel.runtime.problems import Problems
from counsel.runtime.turn import Outcome, Turn
from counsel.store.inbox import Entry
from counsel.store.outbox import Chunk

E = TypeVar("E")


@dataclass(frozen=True)
class Ready:
    """The platform is connected, for the first time in this run."""


@dataclass(frozen=True)
class Reloaded:
    """`runtime.config` is new."""


@dataclass(frozen=True)
class ClockWentBack:
    """The host's clock was set back.

    Timers keep their delays, so a timer for a time of day must be set again.
    """


@dataclass(frozen=True)
class MessageSeen:
    """A message was routed, whoever sent it. Catch-up can show the same one again."""

    message: Message
    verdict: Verdict
    live: bool


@dataclass(frozen=True)
class MessageDeleted:
    """A message was deleted, so every feature must remove its text. Handlers run inside one transaction."""

    message_id: str
    entry: Entry | None  # as it was, if the inbox had it


@dataclass(frozen=True)
class EntryChanged:
    """An inbox entry was added or changed state. Handlers run inside its transaction."""

    entry: Entry


@dataclass(frozen=True)
class AudienceChanged:
    chat_id: str
    now: Audience
    before: Audience | None  # None if nothing was known of the chat


@dataclass(frozen=True)
class SortingRecords:
    """Once, after an upgrade from a version without audiences: put what was stored into its audience."""

    chat_ids: set[str]  # in the first round, handlers add the chats that they must know the audience of
    are_known: bool  # true in the second round, which is one transaction


@dataclass(frozen=True)
class SessionDeleted:
    """An unused session was deleted, so features can delete what they stored under its key."""

    session: Session


@dataclass(frozen=True)
class Acted:
    """Somebody has stopped, approved, cancelled or changed something, which belongs in the record."""

    by_id: str  # as an asker's
    by_name: str
    action: str  # such as "stopped a turn"; never a person's text
    detail: str = ""  # it is not kept if the chat is private
    chat_id: str = ""


@dataclass(frozen=True)
class AccessLost:
    """A person may no longer use the agent. Each feature ends their work, and names it in `ended`."""

    person_id: str
    ended: list[str]


@dataclass(frozen=True)
class PersonErased:
    """Each feature deletes this person's words. The runtime is not connected, and starts no job."""

    person_id: str
    dm_ids: list[str]


@dataclass(frozen=True)
class Unpaired:
    """A person's pairing was revoked."""


@dataclass(frozen=True)
class BackgroundWorkEnded:
    """A conversation has no more tasks in the background."""


@dataclass(frozen=True)
class TurnStarted:
    turn: Turn


@dataclass(frozen=True)
class HandedOver:
    """Entries are being given to the model, either to begin a turn or to join one."""

    turn: Turn
    entries: tuple[Entry, ...]


@dataclass(frozen=True)
class TurnStep:
    turn: Turn
    event: ClaudeEvent


@dataclass(frozen=True)
class PermissionAsked:
    """A call waits for a decision, and has not begun."""

    call_id: str


@dataclass(frozen=True)
class PermissionGiven:
    call_id: str


@dataclass(frozen=True)
class AnswerConcluded:
    """`turn.final_text` is the text that ends its work. Handlers run in the transaction that settles it."""

    turn: Turn


@dataclass(frozen=True)
class TurnEnded:
    turn: Turn
    outcome: Outcome
    fault: Fault | None = None


@dataclass(frozen=True)
class Spent:
    """More of a request's cost has been booked. One request can cause several of these."""

    conversation: str
    turn: Turn | None  # None for a subagent that works on between turns
    usd: float


@dataclass(frozen=True)
class TokensUsed:
    """More of a request's tokens are booked. `prices.counts` has the kinds."""

    kind: str
    count: int


@dataclass(frozen=True)
class HostRefused:
    """The proxy refused a connection of the shell."""


@dataclass(frozen=True)
class Slept:
    """A conversation's Claude process has ended."""

    conversation: str


@dataclass(frozen=True)
class LimitReached:
    """The shell that a conversation's Claude runs in has run out of `memory` or of `tasks`."""

    conversation: str
    chat_id: str
    limit: str


@dataclass(frozen=True)
class PostStored:
    """A post is in the outbox, and none of it has been sent yet."""

    post_id: int
    post: Post  # as it will be shown


@dataclass(frozen=True)
class ChunkSettled:
    """A message of the outbox was sent, or refused for good."""

    chunk: Chunk
    key: str | None  # its post's
    sent_at: float = 0.0  # by the platform's clock


class Signals:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._handlers: dict[type, list[Callable[[Any], object]]] = defaultdict(list)

    def on(self, kind: type[E], handler: Callable[[E], object]) -> Callable[[], None]:
        """Call the handler for each signal of this kind, and return a function that stops that.

        A handler must be quick, must not be async, and must not depend on another handler.
        """
        self._handlers[kind].append(handler)
        return lambda: self._handlers[kind].remove(handler)

    def emit(self, event: object) -> None:
        for handler in tuple(self._handlers[type(event)]):
            try:
                handler(event)
            except Exception as error:
                if not self._problems.absorbs(f"A handler of {type(event).__name__}", error):
                    raise
