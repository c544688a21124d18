"""The one way in. Every model request belongs to a wake that was submitted and admitted here."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field, replace

from counsel.config.load import Config
from counsel.core import clock, limits
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.types import Hold, Wake
from counsel.runtime.delivery import Delivery
from counsel.runtime.order import HoldKind
from counsel.runtime.people import People
from counsel.runtime.plugs import Plugs
from counsel.runtime.sessions import Sessions
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox, State


@dataclass(kw_only=True)
class Wakes:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    delivery: Delivery
    plugs: Plugs
    sessions: Sessions
    people: People
    poke: Callable[[str], None]  # makes that conversation look at the inbox
    _rates: dict[str, Window] = field(
        default_factory=lambda: defaultdict(lambda: Window(limits.MESSAGES_PER_MINUTE, 60))
    )

    def submit(self, wake: Wake, rule: str) -> bool:
        """Store a wake, and run it when its turn comes. False if its key is known, or it is over a limit.

        A wake that names its conversation continues work that was let in before, so no limit refuses it.
        """
        if self.inbox.get(wake.key):
            return False
        wake = replace(wake, asker=self.people.current(wake.asker))
        refusal = None if wake.conversation else self._over_limit(wake)
        if (continued := self.sessions.get(wake.conversation)) and continued.is_chat and not wake.origin:
            wake = replace(wake, origin=continued.audience.key)
        seated = self.sessions.seat(wake)
        if refusal:
            self._refuse(seated or wake, rule, refusal)
            return False
        with self.db.transaction():
            entry = self.inbox.add(seated or wake, rule)
            if entry and not seated:
                self.withhold(entry)
        if seated:
            self.poke(seated.conversation)
        return seated is not None

    def review_powers(self) -> None:
        """Give the work that waits the powers that its askers have under a new config."""
        for entry in (*self.inbox.in_state(State.WAITING), *self.inbox.in_state(State.CLAIMED)):
            if (asker := self.people.current(entry.wake.asker)) != entry.wake.asker:
                self.inbox.reassign(replace(entry.wake, asker=asker))

    def withhold(self, entry: Entry) -> None:
        """Drop a wake whose text is from when its chat had other readers."""
        self.inbox.drop([entry], "it is from when its chat had other readers")
        text = "Who can see this chat has changed, so I have dropped work that was set up before. Ask again."
        self.delivery.notice(
            entry.wake.chat_id, text, key=f"withheld:{entry.wake.chat_id}:{entry.wake.origin}"
        )

    def admit(self, wake: Wake, but: Collection[HoldKind] = ()) -> Hold | None:
        """Return why the wake may not run yet, or None. Holds of the kinds in `but` are ignored."""
        for plug in self.plugs.admission:
            if plug.name in but:
                continue
            with plug as check:
                if hold := check(wake):
                    return hold
                continue
            name = self.config().name
            return Hold(
                f"the check `{plug.name}` fails",
                f"A fault of mine holds messages here. See `journalctl -u counsel@{name}`.",
            )
        return None

    def tell_held(self, chat_id: str, hold: Hold) -> None:
        if hold.notice:
            key = f"hold:{hold.key or hold.reason}:{chat_id}"
            self.delivery.notice(chat_id, hold.notice, key=key, components=hold.components)

    def set_aside_if_fatal(self, entries: Iterable[Entry]) -> bool:
        """A message that keeps killing its turn must not block the queue."""
        most = limits.CRASHES_PER_MESSAGE
        fatal = [entry for entry in entries if entry.crashes >= most]
        for entry in self.inbox.settle(fatal, State.FAILED, f"its turn died {most} times"):
            if not entry.wake.is_quiet:
                self.delivery.notice(
                    entry.wake.chat_id,
                    f"My turn for this died {most} times, so I have set it aside. Put it another way, "
                    f"or run `counselctl queue {self.config().name} --retry {entry.wake.key}`.",
                    reply_to=entry.wake.message_id,
                )
        return bool(fatal)

    def _over_limit(self, wake: Wake) -> str | None:
        if self.inbox.count(State.WAITING) >= limits.QUEUE_LENGTH:
            return f"{limits.QUEUE_LENGTH} messages are waiting already; send it again once they are answered"
        if wake.user_id and wake.user_id not in self.config().team.owners:
            rate, sent = self._rates[wake.user_id], _time_of(wake)
            if rate.is_full(sent):
                return f"more than {limits.MESSAGES_PER_MINUTE} messages a minute; wait, then send it again"
            rate.add(sent)
        return None

    def _refuse(self, wake: Wake, rule: str, reason: str) -> None:
        """Record the reason for dropping the message, but not its text."""
        with self.db.transaction():
            bare = replace(wake, text="", meta={}, attachments=(), addressed=False)
            self.inbox.add(bare, rule, State.DROPPED, reason)
            key = f"limit:{wake.chat_id}:{wake.user_id}:{int(_time_of(wake) // 600)}"
            self.delivery.notice(wake.chat_id, f"Not taken: {reason}.", reply_to=wake.message_id, key=key)
        log("dropped", f"Dropped a message: {reason}", message_id=wake.message_id, user_id=wake.user_id)


def _time_of(wake: Wake) -> float:
    """Catch-up brings hours of messages at once, so a message counts when it was sent."""
    return wake.sent_at or clock.now()
