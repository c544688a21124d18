"""What a chat platform tells the runtime. The runtime passes each of these on to features as a signal."""

from dataclasses import dataclass

from counsel.chat.interaction import Interaction
from counsel.core.types import Chat, Message


class Incoming:
    """An adapter may add kinds of its own, for the features that belong to its platform."""


@dataclass(frozen=True)
class MessageArrived(Incoming):
    message: Message
    live: bool = True  # False if it was fetched after a gap; the same message may then come again


@dataclass(frozen=True)
class OperatorWrote(Incoming):
    """A message in a local chat. The control socket has already checked who its author is."""

    message: Message


@dataclass(frozen=True)
class MessageChanged(Incoming):
    """Its author has edited it, or the platform has added the preview of a link."""

    message: Message


@dataclass(frozen=True)
class MessageRemoved(Incoming):
    message_id: str
    sent_at: float = 0.0  # 0 if the platform cannot say


@dataclass(frozen=True)
class ChatRemoved(Incoming):
    chat_id: str


@dataclass(frozen=True)
class ViewersChanged(Incoming):
    """Permissions have changed, so some chats may now have other readers."""


@dataclass(frozen=True)
class PersonTyping(Incoming):
    chat: Chat
    user_id: str
    roles: frozenset[str]


@dataclass(frozen=True)
class Interacted(Incoming):
    """Somebody has used a command, a button, a menu or a form."""

    interaction: Interaction


@dataclass(frozen=True)
class MessagesLeftOut(Incoming):
    """Catch-up after a gap has passed over some messages."""

    too_old: list[Message]
    crowded_chat_ids: list[str]  # they had more messages than the limit


@dataclass(frozen=True)
class CaughtUp(Incoming):
    """What was missed before a start or during a gap is in the inbox, and turns may run."""
