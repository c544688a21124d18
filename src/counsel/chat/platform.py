"""What Counsel needs from a place to chat. Every adapter is an `Adapter`; the other protocols are optional.

An id is opaque text. The adapter makes each message's id unique across all chats, since it is also the key of
the message's wake. A method raises `Refused` if trying again cannot help, and `Unavailable` if it may.
"""

import asyncio
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import Any, Literal, Protocol, runtime_checkable

from counsel.chat.incoming import Incoming
from counsel.chat.interaction import Command
from counsel.core.audiences import Member, Viewers
from counsel.core.components import Pings
from counsel.core.types import Attachment, Chat, Json, Message, Post, Upload


@dataclass(frozen=True)
class Capabilities:
    """What the agent can do in one chat, by the platform's nature and by the bot's permissions there."""

    see: bool = True
    post: bool = True
    show_tables: bool = False
    show_progress: bool = False  # people see a message change in place
    read_history: bool = False
    react: bool = False
    show_typing: bool = False
    answer_in_threads: bool = False  # each message of a channel is answered in a thread under it


@dataclass(frozen=True)
class Part:
    """One message of a post, as the outbox has stored it."""

    chat_id: str
    body: Json  # from `Adapter.render`, with a `nonce` that is the same at every try
    files: Sequence[Upload]
    first_tried_at: float | None  # as given to `record_try`; None if it has never been tried
    record_try: Callable[[float], None]  # call it before a try that may arrive without an answer
    is_of_another_part: Callable[[str], bool]  # whether the message with this id is accounted for


@dataclass(frozen=True)
class Sent:
    message_id: str
    sent_at: float


class Redirected(Exception):
    """The chat takes no messages, so what waits for it must go to another."""

    def __init__(self, chat_id: str) -> None:
        self.chat_id = chat_id


@dataclass(frozen=True)
class Connection:
    reconnects: int
    sequence: int  # of the last event
    last_drop: str
    unread: int  # events that have arrived and are not passed on yet
    down_since: float | None  # by the monotonic clock
    behind_since: float | None  # the same; it is None once catch-up has ended
    # Where an app must subscribe to events, `doctor` compares these two with the history.
    up_since: float | None = None
    events: frozenset[str] = frozenset()  # the kinds that have arrived


class Receiver(Protocol):
    """The runtime, as an adapter sees it."""

    def receive(self, incoming: Incoming) -> None: ...

    async def complete(self, message: Message) -> Message | None:
        """Look up what routing needs. Pass on only a completed message. None means that its chat is gone."""

    def has_record_of(self, message_id: str) -> bool: ...

    def waiting_messages(self) -> list[tuple[str, str]]:
        """Return the chat's id and the id of each message that has not had its turn."""

    async def review_waiting(self) -> None:
        """Await this at the end of catch-up, before any turn may run."""

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Future[None]: ...


class Notebook(Protocol):
    """Small JSON values that outlive the process, such as how far catch-up has come."""

    def get(self, key: str, default: Any = None) -> Any: ...

    def put(self, key: str, value: Any) -> None: ...

    def transaction(self) -> AbstractContextManager[None]: ...

    async def synced(self) -> None:
        """Await this before any request whose effect people can see."""


@runtime_checkable
class Adapter(Protocol):
    async def run(self, receiver: Receiver) -> None:
        """Pass on what happens, until cancelled."""

    def is_id(self, text: str) -> bool:
        """Return whether this could be the id of one of its chats, messages or people."""

    def capabilities(self, chat_id: str) -> Capabilities: ...

    async def describe(self, chat_id: str) -> Chat: ...

    def render(self, post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
        """Return the body of each message, with its text under `content`, and the files of the last one.

        The texts go through `finish` once they are split. It may add a few characters to each.
        """

    async def send(self, part: Part) -> Sent:
        """Post it once, however often this is called for the same part."""

    async def message(self, chat_id: str, message_id: str) -> Message | None:
        """Fetch one message. Return None for one that the platform itself wrote, such as of a pin."""

    async def edit(
        self, chat_id: str, message_id: str, text: str | None, pings: Pings, *, keep_buttons: bool
    ) -> None: ...

    async def delete(self, chat_id: str, message_id: str) -> None: ...

    async def download(self, file: Attachment, limit: int) -> bytes: ...

    def link(self, chat_id: str, message_id: str) -> str:
        """Return the address at which a person can open the message, or "" if it has none.

        With an empty `message_id`, it is the address of the chat.
        """


class Directory(Protocol):
    """The team's server: its chats and people, and who can see what."""

    def known(self, chat_id: str) -> Chat | None:
        """Describe a chat without asking the platform."""

    async def chat(self, chat_id: str) -> Chat: ...

    def visible(self) -> list[Chat]: ...

    def channel_name(self, channel_id: str) -> str | None: ...

    def category_of(self, channel_id: str) -> str | None: ...

    def viewers(self, channel_id: str) -> Viewers | None: ...

    def role(self, role_id: str) -> tuple[str, str | None] | None:
        """Return its name, and the id of the bot whose own role it is."""

    async def member(self, user_id: str, fresh_for: float = ...) -> Member | None: ...

    async def roles_of(self, user_id: str) -> frozenset[str]: ...

    async def is_in_thread(self, thread_id: str, user_id: str) -> bool: ...

    async def bot_can_see(self, bot_id: str, channel_id: str) -> bool: ...


class Platform(Adapter, Protocol):
    """The adapter for the place where the team's people are."""

    @property
    def directory(self) -> Directory: ...

    @property
    def connected(self) -> asyncio.Event: ...

    @property
    def connection(self) -> Connection: ...

    @property
    def settled_before(self) -> float:
        """Catch-up will bring no message from before this time, so older records may be deleted."""

    def position(self, message_id: str) -> int:
        """Return a number that is greater for each later message of one chat."""

    def chat_of_link(self, link: str) -> str | None:
        """Return the id of the chat in an address that `link` has made for a message."""

    async def open_dm(self, user_id: str) -> Chat: ...

    def catch_up_on_dm(self, chat_id: str) -> None:
        """Include this DM in catch-up, for a platform on which a bot cannot list its DMs."""


@runtime_checkable
class History(Protocol):
    async def messages(self, chat_id: str, limit: int, before: str | None) -> list[Message]:
        """Fetch the latest messages, oldest first."""

    def likely_chats_of(self, message_id: str) -> list[str]:
        """Return the ids of the chats in which a message may be, the likeliest first."""


@runtime_checkable
class Reactions(Protocol):
    async def react(self, chat_id: str, message_id: str, emoji: str, *, remove: bool) -> None: ...


@runtime_checkable
class Typing(Protocol):
    async def typing(self, chat_id: str) -> None: ...


@runtime_checkable
class Threads(Protocol):
    async def open_thread(self, channel_id: str, name: str, first_post: str) -> str: ...

    async def own_threads(self, channel_id: str, name: str, since: float) -> list[str]:
        """Return the ids of the threads with this name that the bot has made since then, newest first."""


@runtime_checkable
class Commands(Protocol):
    async def publish_commands(self, agent: str, commands: Sequence[Command]) -> None: ...


@runtime_checkable
class Presence(Protocol):
    async def set_presence(self, status: Literal["online", "idle", "dnd"], text: str) -> None: ...
