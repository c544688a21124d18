"""A launcher's way to memory, which never blocks its event loop."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from counsel.chat.interaction import Interaction
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import Entry
from counsel.features.team.memory.store import Author, Memory
from counsel.runtime.signals import Acted
from counsel.runtime.turn import Turn

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class EntryWritten:
    """An event: this agent stored, corrected or forgot an entry."""

    turn: Turn | None
    conversation: str
    audience: Audience  # of the memory
    file: str
    id: str
    text: str | None  # None if it is gone


class Service:
    def __init__(self, runtime: "Runtime") -> None:
        config = runtime.config
        self.memory = Memory.of(config.paths, config.name, runtime.redactor.mask, config.agent.memory.model)
        self._runtime = runtime
        self._turn_to_write = asyncio.Lock()

    def of(self, audience: Audience) -> Memory:
        """The one that this audience writes. A private one is a git repository of its own, with no remote."""
        if not audience.is_private:
            return self.memory
        root = self._runtime.config.dirs.private_memories / audience.chat_id
        root.mkdir(0o700, parents=True, exist_ok=True)
        memory = Memory(root, root / layout.PRIVATE_INDEX, self._runtime.redactor.mask)
        memory.index.meaning = self.memory.index.meaning
        return memory

    def private_audiences(self) -> list[Audience]:
        """Those that have remembered something."""
        return [
            Audience(git.parent.name) for git in self._runtime.config.dirs.private_memories.glob("*/.git")
        ]

    def readable_by(self, reader: Audience) -> dict[Audience, Memory]:
        """The team's first. A private chat has none of its own until it has written."""
        folder = self._runtime.config.dirs.private_memories / reader.chat_id
        sources = [TEAM, *([reader] if reader.is_private and folder.is_dir() else [])]
        return {source: self.of(source) for source in sources if may_read(reader, source)}

    def pinned(self, reader: Audience) -> dict[Audience, list[Entry]]:
        """The files are small, so they may be read in the event loop."""
        return {
            source: memory.entries(layout.PINNED) if layout.version(memory.root, layout.PINNED) else []
            for source, memory in self.readable_by(reader).items()
        }

    async def author_of(self, interaction: Interaction, doing: str) -> Author:
        """Return the person behind a command or click that changes memory, if they have the powers."""
        await self._runtime.people.require_full(interaction, doing)
        return Author(f"{self._runtime.config.team.platform}:{interaction.user_name}")

    def acted(self, interaction: Interaction, action: str, id_: str, audience: Audience) -> None:
        """The record names the entry or the change, and never has its text."""
        chat_id = audience.chat_id or interaction.chat_id
        self._runtime.signals.emit(Acted(interaction.user_id, interaction.user_name, action, id_, chat_id))

    async def write(self, change: Callable[P, T], /, *args: P.args, **kwargs: P.kwargs) -> T:
        """One at a time, so that writers who wait for the folder's lock do not use up the threads."""
        async with self._turn_to_write:
            return await asyncio.to_thread(change, *args, **kwargs)
