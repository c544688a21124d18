"""`/NAME memory`: what the agent lately learned, with a button to undo each."""

import asyncio
from typing import TYPE_CHECKING

from counsel.core.components import button, rows
from counsel.core.types import Json
from counsel.features.memory import layout
from counsel.features.memory.entries import one_line
from counsel.features.memory.index import Hit
from counsel.features.memory.repository import Change
from counsel.features.memory.service import Service
from counsel.features.memory.store import Author
from counsel.runtime.interactions import Interaction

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
        text, buttons = await asyncio.to_thread(self._render)
        await interaction.reply(text, components=buttons)

    async def undo(self, interaction: Interaction) -> None:
        person = Author(f"discord:{interaction.user_name}")
        change = await self._service.write(self._service.memory.undo, person, interaction.argument)
        text, buttons = await asyncio.to_thread(self._render)
        await interaction.update(f"Undid {_quoted(change.summary)}\n\n{text}", components=buttons)

    def _render(self) -> tuple[str, tuple[Json, ...]]:
        if not (lately := self._lately()):
            return f"{self._name} has remembered nothing lately.", ()
        lines, buttons = [f"**What {self._name} lately remembered**"], []
        for number, (change, hit) in enumerate(lately, 1):
            source = f" [source](<{change.link}>)" if change.link else ""
            lines.append(f"{number}. {_kind(hit)}, {change.date[:10]}: {_quoted(hit.text)}{source}")
            buttons.append(button(f"Undo {number}", f"{UNDO}:{change.id}"))
        return "\n".join(lines), rows(*buttons)

    def _lately(self) -> list[tuple[Change, Hit]]:
        """The agent's changes that still stand, newest first."""
        memory = self._service.memory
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
        return "shared"
    if hit.file == layout.tasks(agent):
        return "task"
    return "self" if "self_persona/" in hit.file else "note"


def _quoted(text: str) -> str:
    """As code, so that none of it is read as markup."""
    return "`" + one_line(text.replace("`", "'"), 200) + "`"
