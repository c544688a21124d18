"""What the local Discord shows to a test."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from counsel.core.types import NOTICE_MARK, Json
from counsel.testing.waiting import until


def components_in(components: list[Json]) -> Iterator[Json]:
    for component in components:
        yield component
        yield from components_in(component.get("components", []))
        yield from components_in([component[key] for key in ("accessory", "component") if key in component])


@dataclass(frozen=True)
class Posted:
    """A message, as it was when it was looked up."""

    id: str
    chat_id: str
    author_id: str
    author: str
    text: str
    files: dict[str, bytes] = field(repr=False)
    reactions: list[str] = field(repr=False)
    pinged: list[str] = field(repr=False)  # ids of users and roles, and "everyone"
    is_private: bool = field(repr=False)  # seen only by who used a command or button
    raw: Json = field(repr=False)

    @property
    def is_notice(self) -> bool:
        return self.text.startswith(NOTICE_MARK)

    @property
    def buttons(self) -> dict[str, str]:
        """The custom ids of those that can be clicked, by label."""
        found = (item for item in components_in(self.raw["components"]) if item["type"] == 2)
        return {
            b.get("label", ""): b["custom_id"] for b in found if "custom_id" in b and not b.get("disabled")
        }

    @property
    def link(self) -> str:
        return f"https://discord.com/channels/{self.raw.get('guild_id', '@me')}/{self.chat_id}/{self.id}"


@dataclass(frozen=True)
class Answer:
    """A bot's answer to a command, click or form. Each property waits for what it returns.

    As on Discord, an answer that begins later than three seconds is refused, and so never comes.
    """

    bot_id: str
    chat_id: str
    user_id: str
    _state: Callable[[], tuple[bool, list[Posted], Json | None]] = field(repr=False)

    def acknowledged(self) -> "Answer":
        until(lambda: self._state()[0], "the interaction to be acknowledged")
        return self

    @property
    def messages(self) -> list[Posted]:
        """What it has posted or updated so far. This one does not wait."""
        return self._state()[1]

    @property
    def message(self) -> Posted:
        return until(lambda: self.messages, "an answer to the interaction")[-1]

    @property
    def text(self) -> str:
        return self.message.text

    @property
    def modal(self) -> Json:
        return until(lambda: self._state()[2], "a form")
