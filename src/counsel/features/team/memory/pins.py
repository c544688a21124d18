"""Pinned entries, which are in every session: `/NAME pin`, its buttons, and the text that a session gets."""

import asyncio
from typing import TYPE_CHECKING, Annotated

from counsel.chat.interaction import Interaction
from counsel.core.audiences import Audience
from counsel.core.components import Button, Row, rows
from counsel.core.envelope import tag
from counsel.core.errors import CounselError
from counsel.features.team.memory import layout
from counsel.features.team.memory.briefing import TAG, listed
from counsel.features.team.memory.entries import ID, Entry, quoted
from counsel.features.team.memory.service import Service
from counsel.features.team.memory.store import PINNED_ROOM, Memory

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

PIN, UNPIN = "memory-pin", "memory-unpin"

_LISTED = 15
_LISTED_LENGTH = 100


def told(pinned: dict[Audience, list[Entry]]) -> str:
    """Return the pinned entries as a session is given them. Only a file that was edited can be too long."""
    parts = []
    for audience, entries in pinned.items():
        if entries:
            text, missing = listed(entries, PINNED_ROOM)
            facts = {
                "section": "pinned, of this chat alone" if audience.is_private else "pinned",
                "note": "rules that people have pinned; this list replaces any earlier one",
            }
            if missing:
                facts["left_out"] = f"{missing}; read them in {layout.PINNED}"
            parts.append(tag(TAG, f"\n{text}", facts))
    return "\n".join(parts)


class Pins:
    def __init__(self, runtime: "Runtime", service: Service) -> None:
        self._runtime = runtime
        self._service = service

    async def command(
        self,
        interaction: Interaction,
        rule: Annotated[str, "The rule, or an entry's id. Leave it out to see what is pinned."] = "",
    ) -> None:
        done = await self._pin(interaction, rule.strip()) if rule.strip() else ""
        text, buttons = await asyncio.to_thread(self._render, interaction.audience)
        await interaction.reply(done + text, components=buttons)

    async def pin(self, interaction: Interaction) -> None:
        await self.command(interaction, interaction.argument)

    async def unpin(self, interaction: Interaction) -> None:
        person = await self._service.author_of(interaction, "unpin an entry")
        audience, memory = await self._holder(interaction, interaction.argument)
        entry = await self._service.write(memory.unpin, person, interaction.argument)
        self._service.acted(interaction, "unpinned an entry", entry.id, audience)
        text, buttons = await asyncio.to_thread(self._render, interaction.audience)
        await interaction.update(f"Unpinned {quoted(entry.text)}\n\n{text}", components=buttons)

    async def _pin(self, interaction: Interaction, what: str) -> str:
        person = await self._service.author_of(interaction, "pin an entry")
        if ID.fullmatch(what):
            audience, memory = await self._holder(interaction, what)
        else:
            audience, memory = interaction.audience, self._service.of(interaction.audience)
        entry = await self._service.write(memory.pin, person, what)
        self._service.acted(interaction, "pinned an entry", entry.id, audience)
        reach = "this private chat" if audience.is_private else "every session of every agent"
        return f"Pinned for {reach}.\n\n"

    async def _holder(self, interaction: Interaction, id_: str) -> tuple[Audience, Memory]:
        for audience, memory in self._service.readable_by(interaction.audience).items():
            if await asyncio.to_thread(memory.index.find, id_):
                return audience, memory
        raise CounselError(f"No entry that this chat can read has the id {id_[:40]}.")

    def _render(self, reader: Audience) -> tuple[str, tuple[Row, ...]]:
        found = [(source, entry) for source, pins in self._service.pinned(reader).items() for entry in pins]
        if not found:
            return f"Nothing is pinned. Pin a rule with `/{self._runtime.config.name} pin RULE`.", ()
        lines, buttons = ["**Pinned**"], []
        for number, (source, entry) in enumerate(found[-_LISTED:], 1):
            lines.append(f"{number}. {'(private) ' * source.is_private}{quoted(entry.text, _LISTED_LENGTH)}")
            buttons.append(Button(f"Unpin {number}", f"{UNPIN}:{entry.id}"))
        if len(found) > _LISTED:
            lines.append(f"There are {len(found) - _LISTED} older ones. `counselctl memory pin` lists them.")
        return "\n".join(lines), rows(*buttons)
