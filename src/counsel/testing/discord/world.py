"""One server with several bots. simcord knows one bot, so each call first becomes the bot that makes it."""

import threading
import time
from collections import deque
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any

from simcord.backend import Backend
from simcord.backend.access import channel_accessible

from counsel.core.types import Json

ATTACHMENT_LIFETIME = 24 * 3600
_SIMCORD_CDN = "https://cdn.simcord.invalid"


class Clock:
    """Real time, which a test can move."""

    def __init__(self) -> None:
        self.offset = 0.0

    @property
    def elapsed(self) -> float:
        return time.time() + self.offset

    def now(self) -> datetime:
        return datetime.fromtimestamp(self.elapsed, UTC)


@dataclass
class Bot:
    """A Discord application, with the switches of its page in the developer portal."""

    name: str
    id: str
    token: str
    owner_id: str
    role_id: str = ""
    message_content_intent: bool = True
    members_intent: bool = True
    may_set_intents: bool = True  # False for a large application, which must apply for them
    identifies: int = 0
    identifies_left: int = 1000
    presence: Json = field(default_factory=dict)
    commands: dict[Any, Any] = field(default_factory=dict, repr=False)
    dm_channels: dict[int, int] = field(default_factory=dict, repr=False)


class World:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held for every use of the backend
        self.clock = Clock()
        self.backend: Any = Backend(clock=self.clock)  # type: ignore[arg-type]
        vars(self.backend).update(http_requests=deque(maxlen=0), transcript=deque(maxlen=0))  # no records
        self.owner = self.backend.make_user("owner")
        self.guild = self.backend.create_guild("Local server", owner_id=self.owner.id)
        builtin = self.guild.members.pop(self.backend.bot_user.id)
        del self.guild.roles[builtin.role_ids[0]]
        self.bots: dict[str, Bot] = {}
        self.base_url = ""

    def become(self, bot: Bot) -> None:
        backend = self.backend
        backend.bot_user, backend.application_id = backend.users[int(bot.id)], int(bot.id)
        backend.commands, backend.dm_channels = bot.commands, bot.dm_channels

    def bot_with(self, token: str) -> Bot | None:
        return next((bot for bot in self.bots.values() if bot.token == token), None)

    def has_joined(self, bot: Bot) -> bool:
        return int(bot.id) in self.guild.members

    def may_view(self, bot: Bot, channel_id: str) -> bool:
        return channel_accessible(self.backend, int(channel_id), int(bot.id))

    def dm_bot(self, channel_id: int) -> Bot | None:
        return next((bot for bot in self.bots.values() if channel_id in bot.dm_channels.values()), None)

    def outward(self, value: Any) -> Any:
        """A copy as Discord would send it: attachment addresses expire, and a bot's role says whose it is."""
        if isinstance(value, list | tuple):
            return [self.outward(item) for item in value]
        if isinstance(value, str) and value.startswith(_SIMCORD_CDN):
            expires = int(self.clock.elapsed + ATTACHMENT_LIFETIME)
            path = "/".join(value.removeprefix(_SIMCORD_CDN).split("/")[:4])
            return f"{self.base_url}/cdn{path}/file?ex={expires:x}"
        if not isinstance(value, dict):
            return value
        copy = {key: self.outward(item) for key, item in value.items()}
        if copy.get("managed") and "hoist" in copy:
            copy["tags"] = {
                "bot_id": next((b.id for b in self.bots.values() if b.role_id == copy["id"]), "1")
            }
        return copy

    def blob(self, channel_id: str, attachment_id: str) -> bytes | None:
        prefix = f"{_SIMCORD_CDN}/attachments/{channel_id}/{attachment_id}/"
        return next((data for url, data in self.backend.cdn._blobs.items() if url.startswith(prefix)), None)
