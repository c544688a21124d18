"""A slash command, a click or a form, as its handler sees it on any platform."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field

from counsel.core.audiences import Audience
from counsel.core.components import Row
from counsel.core.types import Json


@dataclass(frozen=True)
class Option:
    name: str
    kind: type  # str, int, float or bool
    description: str
    is_required: bool


@dataclass(frozen=True)
class Command:
    """A subcommand of the agent's one slash command."""

    name: str
    description: str
    options: tuple[Option, ...]


@dataclass(kw_only=True)
class Interaction(ABC):
    id: str
    user_id: str
    user_name: str
    roles: frozenset[str]
    chat_id: str
    server_id: str | None  # None in a DM
    audience: Audience  # of its chat; the runtime sets it before the handler runs
    acknowledge_after: float  # seconds that the handler gets before the platform must have an answer

    # Of a command:
    is_command: bool = False
    subcommand: str = ""
    options: Json = field(default_factory=dict)

    # Of a button, a menu or a form, whose id is `prefix:argument`:
    prefix: str = ""
    argument: str = ""
    values: list[str] = field(default_factory=list)
    message_id: str | None = None
    message_text: str = ""
    message_has_files: bool = False
    message_is_edited: bool = False

    @property
    def is_in_dm(self) -> bool:
        return self.server_id is None

    @abstractmethod
    async def reply(self, text: str, *, private: bool = True, components: Sequence[Row] = ()) -> None:
        """Send a new message. After `acknowledge`, the first reply to a command is always private."""

    @abstractmethod
    async def update(self, text: str | None = None, *, components: Sequence[Row] = ()) -> None:
        """Edit the message that was clicked. Its buttons are removed unless they are given again."""

    @abstractmethod
    async def ask_for_text(self, form_id: str, title: str, label: str) -> None:
        """Open a form with one optional field, as the first answer to a click.

        What is sent comes as an interaction with that id, and with the text in `values`.
        """

    @abstractmethod
    async def acknowledge(self) -> None:
        """Tell the platform that an answer will follow. It does nothing once an answer has been given."""
