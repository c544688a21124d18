"""What flows through a launcher. An id is opaque text, which its chat platform makes unique."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Any

from counsel.core.askers import UNKNOWN, Asker
from counsel.core.components import Pings, Row
from counsel.core.sources import Source
from counsel.core.wake_data import WakeData

Json = dict[str, Any]

# Begins each message that Counsel itself writes, so that teammates know to ignore it.
NOTICE_MARK = "⚙️ "


# The `origin` of a wake from outside, which may be shown in its chat whoever the chat's readers are.
ANY_READER = "any"


class ChatKind(StrEnum):
    CHANNEL = "channel"
    THREAD = "thread"
    FORUM = "forum"  # it takes only posts, which are threads
    DM = "dm"
    LOCAL = "local"  # on the host itself: one `counselctl ask`, or an owner's box in the dashboard


@dataclass(frozen=True)
class Chat:
    """A channel, a forum, a thread or a DM."""

    id: str
    name: str = ""
    server_id: str | None = None
    parent_id: str | None = None  # of a thread
    recipient_id: str | None = None  # of a DM
    is_forum: bool = False
    is_private_thread: bool = False  # only those who were added can see it

    @property
    def follows(self) -> str:
        """The chat whose readers it has: for a public thread its channel, and otherwise itself."""
        return self.parent_id if self.parent_id and not self.is_private_thread else self.id

    @property
    def kind(self) -> ChatKind:
        if self.is_dm:
            return ChatKind.DM
        return ChatKind.THREAD if self.parent_id else ChatKind.FORUM if self.is_forum else ChatKind.CHANNEL

    @property
    def is_dm(self) -> bool:
        return self.server_id is None


@dataclass(frozen=True)
class Attachment:
    id: str
    name: str
    size: int
    content_type: str
    url: str
    message_id: str = ""  # and its chat, where the file is of another message than the wake's own
    chat_id: str = ""
    seconds: float = 0  # of a voice note; 0 where the platform does not say


@dataclass(frozen=True)
class Message:
    """A message in a chat. `text` has all of its meaning: embeds, polls, forwards and names."""

    id: str
    chat: Chat
    author_id: str
    author_name: str
    text: str
    is_bot: bool = False
    webhook_id: str | None = None
    author_roles: frozenset[str] = frozenset()
    # Written in the message, by id, with names. The ping of a reply is not one.
    mentions: dict[str, str] = field(default_factory=dict)
    reply_to_id: str | None = None
    reply_to_author_id: str | None = None
    quote: str = ""
    attachments: tuple[Attachment, ...] = ()
    quote_has_files: bool = False
    sent_at: float = 0.0  # by the platform's clock
    markup: str = ""  # only what its author wrote, with mentions and times as in `core/markup.py`
    links: tuple[str, ...] = ()  # the messages that it links to, each as CHAT/MESSAGE
    is_edited: bool = False
    button_ids: tuple[str, ...] = ()
    answers_a_click: bool = False  # which no model can make a message do
    # Of a message in a channel, on a platform whose custom is to answer in a thread under the message.
    thread: Chat | None = None
    native: Json = field(default_factory=dict, repr=False, compare=False)  # for features of one platform


@dataclass(frozen=True)
class Wake:
    """One reason to run the model. It is stored before anything else happens to it."""

    key: str  # a second wake with the same key is ignored; a message's key is its id
    chat_id: str
    text: str
    source: Source = Source.PERSON
    addressed: bool = False  # somebody waits for an answer, so the final text is posted
    message_id: str | None = None
    user_id: str | None = None
    asker: Asker = UNKNOWN  # whose work it is, which need not be the sender of its message
    sent_at: float = 0.0  # of its message, by the platform's clock
    conversation: str = ""  # `submit` picks it; give it only to continue the work of one session
    # The key of the audience that its text belongs to. Empty if whoever reads its chat may read it.
    origin: str = ""
    meta: dict[str, str] = field(default_factory=dict)  # the envelope's attributes
    attachments: tuple[Attachment, ...] = ()
    is_command: bool = False  # Counsel's own `/compact`: sent bare and alone. Never users' text.
    is_quiet: bool = False  # its feature tells of a failed turn, so the core does not
    data: WakeData = field(default_factory=lambda: WakeData())  # the model does not see it
    points_at: tuple[str, ...] = ()  # messages that it quotes or links to, each as CHAT/MESSAGE

    # What preparing it has added.
    is_prepared: bool = False
    added_text: str = ""  # follows `text`, such as a long paste
    background: str = ""  # goes ahead of its envelope, and is escaped already
    linked_files: tuple[Attachment, ...] = ()  # of the messages that it points at

    @property
    def is_message(self) -> bool:
        """Whether the wake stands for a message that is in its own chat."""
        return self.key == self.message_id

    @property
    def needs_preparing(self) -> bool:
        return not self.is_prepared and bool(self.attachments or self.points_at)

    @property
    def size(self) -> int:
        """In characters, as the model gets it."""
        event = self.data.get("event", {})
        of_events: int = event.get("size", 0) + len(event.get("instruction", ""))
        return len(self.text) + len(self.added_text) + len(self.background) + of_events

    def unprepared(self) -> "Wake":
        return replace(self, is_prepared=False, added_text="", background="", linked_files=())


@dataclass(frozen=True)
class Hold:
    """Why a wake may not run yet. It stays in the inbox."""

    reason: str  # for `status` and `why`
    notice: str = ""  # posted once for each `key` in each chat that has a wake held
    key: str = ""
    until: float | None = None  # when to ask again; otherwise at the next `runtime.poke()`
    components: tuple[Row, ...] = ()
    is_brief: bool = False  # a step of the launcher's own, so the agent counts as working and not as held
    lets_others_pass: bool = False  # otherwise later wakes of its source in its chat wait behind it


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes = field(repr=False)


@dataclass(frozen=True)
class Post:
    """Something to say. Buttons and files go on its last chunk."""

    chat_id: str
    text: str
    reply_to: str | None = None
    files: tuple[Upload, ...] = ()
    components: tuple[Row, ...] = ()
    key: str | None = None  # a second post with the same key is ignored
    silent: bool = False  # no push notification
    pings: Pings | None = None  # default: any person, and what the config's `pings` allows
    pings_author: str = ""  # the id of a person to notify, who wrote `reply_to` if there is one
    asker: Asker | None = None  # whose work a teammate goes on with if this wakes it; default: the turn's
    may_wake: bool = False  # a teammate, even without a mention
