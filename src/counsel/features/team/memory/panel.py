"""`/NAME memory`: what the agent lately learned, with buttons to undo or pin each."""

import asyncio
from typing import TYPE_CHECKING

from counsel.chat.interaction import Interaction
from counsel.core.audiences import Audience
from counsel.core.components import Button, Row, rows
from counsel.core.errors import CounselError
from counsel.features.team.memory import layout
from counsel.features.team.memory.entries import one_line, quoted
from counsel.features.team.memory.index import Hit
from counsel.features.team.memory.pins import PIN
from counsel.features.team.memory.repository import Change
from counsel.features.team.memory.service import Service
from counsel.features.team.memory.store import Memory

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

UNDO = "memory-undo"

_CHANGES_READ = 200
_SHOWN = 5
_ROUTINE = ("note", "task")
_ROUTINE_SHOWN = 2  # they are frequent, and would crowd out the facts


class Panel:
    def __init__(self, runtime: "Runtime", service: Service) -> None:
        self._name = runtime.config.name
        self._service = service

    async def show(self, interaction: Interaction) -> None:
        text, buttons = await asyncio.to_thread(self._render, self._service.readable_by(interaction.audience))
        await interaction.reply(text, components=buttons)

    async def undo(self, interaction: Interaction) -> None:
        person = await self._service.author_of(interaction, "undo a change of memory")
        change_id, _, chat_id = interaction.argument.partition(":")
        memories = self._service.readable_by(interaction.audience)
        if (memory := memories.get(Audience(chat_id))) is None:
            raise CounselError("That is not in this chat's memory. Show it again.")
        change = await self._service.write(memory.undo, person, change_id)
        self._service.acted(interaction, "undid a change of memory", change.id, Audience(chat_id))
        text, buttons = await asyncio.to_thread(self._render, memories)
        await interaction.update(f"Undid {quoted(change.summary)}\n\n{text}", components=buttons)

    def _render(self, memories: dict[Audience, Memory]) -> tuple[str, tuple[Row, ...]]:
        found = [
            (*item, audience)
            for audience, memory in reversed(memories.items())
            for item in self._lately(memory)
        ]
        if not (lately := sorted(found, key=lambda item: item[0].date, reverse=True)[:_SHOWN]):
            return f"{self._name} has remembered nothing lately.", ()
        lines, undo, pin = [f"**What {self._name} lately remembered**"], [], []
        for number, (change, hit, audience) in enumerate(lately, 1):
            source = f" [source](<{change.link}>)" if change.link else ""
            kind = f"private {_kind(hit)}" if audience.is_private else _kind(hit)
            lines.append(f"{number}. {kind}, {change.date[:10]}: {quoted(hit.text)}{source}")
            undo.append(Button(f"Undo {number}", f"{UNDO}:{change.id}:{audience.chat_id}"))
            if _kind(hit) not in ("task", "pinned"):
                pin.append(Button(f"Pin {number}", f"{PIN}:{hit.id}"))
        return "\n".join(lines), (*rows(*undo), *rows(*pin))

    def _lately(self, memory: Memory) -> list[tuple[Change, Hit]]:
        """The agent's changes that still stand, newest first."""
        changes = memory.repository.log(_CHANGES_READ, author=self._name)
        hits = {hit.id: hit for hit in reversed(memory.index.find(*{change.entry for change in changes}))}
        shown: list[tuple[Change, Hit]] = []
        for change in changes:
            if (hit := hits.get(change.entry)) and change.summary.endswith(one_line(hit.text)):
                del hits[hit.id]
                if _kind(hit) not in _ROUTINE or sum(_kind(h) in _ROUTINE for _, h in shown) < _ROUTINE_SHOWN:
                    shown.append((change, hit))
        return shown[:_SHOWN]


def _kind(hit: Hit) -> str:
    if (agent := layout.owner(hit.file)) is None:
        return "pinned" if hit.file == layout.PINNED else "shared"
    if hit.file == layout.tasks(agent):
        return "task"
    return "self" if "self_persona/" in hit.file else "note"
