"""Puts memory into a session: the pinned entries, and the briefing of session-start and post-compact.

Claude Code calls no in-process hook when a session starts, so a fresh one gets it with its first message.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from counsel.claude.hooks import added_context
from counsel.config.wording import wording
from counsel.core.envelope import note, tag
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.splitting import units
from counsel.core.types import Json, Wake
from counsel.features.team.memory import briefing, pins, tasks
from counsel.features.team.memory.service import Service
from counsel.features.team.memory.shown import Record, Shown, digest
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn

SIZE = 9800  # characters; past 10,000, Claude Code shows only the beginning of a hook's text
_LEAST_BRIEFING = 2500
_NO_PINS = tag(briefing.TAG, "Nothing is pinned any more.", {"section": "pinned"})


class Injection:
    def __init__(self, runtime: Runtime, service: Service, shown: Shown) -> None:
        self._runtime = runtime
        self._service = service
        self._shown = shown

    async def with_a_message(self, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
        """Every session gets the pinned entries, whatever its hooks are, and again when they change."""
        config, record = self._runtime.config, self._shown.of(turn)
        pinned = self._new_pins(turn.session, record)
        is_first = turn.is_fresh_session and len(turn.wakes) <= len(wakes)
        if not (config.agent.hooks.session_start and is_first):
            return [pinned]
        opening = note(wording(config, "session-start"))
        memory = await self._briefing(turn.session, record, SIZE - len(opening))
        return [f"{opening}\n{memory}" if memory else "", pinned]

    async def post_compact(self, site: CallSite, event: Json) -> Json | None:
        if event.get("source") != "compact":
            return None
        config, record = self._runtime.config, self._shown.begin_again(site.conversation, site.turn)
        parts = [self._new_pins(site.session, record)]
        if config.agent.hooks.post_compact:
            opening = note(
                wording(config, "post-compact", chat_id=site.chat_id, persona=config.agent.persona)
            )
            room = max(SIZE - len(opening) - units(parts[0]), _LEAST_BRIEFING)
            parts = [opening, *parts, await self._briefing(site.session, record, room)]
        text = "\n".join(filter(None, parts))
        return added_context(event, text) if text else None

    def _new_pins(self, session: Session, record: Record) -> str:
        """Return the list of pinned entries, unless the session has it as it now is."""
        try:
            pinned = self._service.pinned(session.audience)
        except CounselError as error:
            self._runtime.problems.report(str(error))
            return ""
        text = pins.told(pinned)
        if (now := digest(text) if text else "") == record.pins:
            return ""
        record.pins = now
        record.add(entry.text for entries in pinned.values() for entry in entries)
        return text or _NO_PINS

    async def _sections(self, session: Session) -> list[briefing.Section]:
        runtime, found = self._runtime, []
        for audience, memory in self._service.readable_by(session.audience).items():
            *sections, pending = await asyncio.to_thread(
                briefing.read_sections, memory.root, runtime.config.name, runtime.redactor.mask
            )
            sections.append(replace(pending, entries=tasks.of_session(runtime, session, pending.entries)))
            suffix = ", of this chat alone" if audience.is_private else ""
            found += [replace(section, name=section.name + suffix) for section in sections]
        return found

    async def _briefing(self, session: Session, record: Record, size: int) -> str:
        config = self._runtime.config
        try:
            sections = await self._sections(session)
        except CounselError as error:
            self._runtime.problems.report(str(error))
            return note(f"Your memory cannot be read: {error}")

        def plea(left_out: str) -> str:
            return note(wording(config, "memory-full", left_out=left_out, folder=config.paths.memory))

        found = briefing.compose(sections, size)
        if found.left_out:
            found = briefing.compose(sections, size - len(plea(found.left_out)))
        record.add(entry.text for entry in found.entries)
        return f"{found.text}\n{plea(found.left_out)}" if found.left_out else found.text
