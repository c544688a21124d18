"""session-start and post-compact: memory goes into a session that has none.

Claude Code calls no in-process hook when a session starts, so a fresh one gets it with its first message.
"""

import asyncio
from collections.abc import Sequence
from dataclasses import replace

from counsel.claude.hooks import added_context
from counsel.config.wording import wording
from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.types import Json, Wake
from counsel.features.team.memory import briefing, tasks
from counsel.features.team.memory.service import Service
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn

SIZE = 9800  # characters; past 10,000, Claude Code shows only the beginning of a hook's text


async def session_start(runtime: Runtime, service: Service, turn: Turn, wakes: Sequence[Wake]) -> list[str]:
    if not (runtime.config.agent.hooks.session_start and turn.is_fresh_session) or len(turn.wakes) > len(
        wakes
    ):
        return []
    opening = note(wording(runtime.config, "session-start"))
    memory = await _memory(runtime, service, turn.session, SIZE - len(opening))
    return [f"{opening}\n{memory}"] if memory else []


async def post_compact(runtime: Runtime, service: Service, site: CallSite, event: Json) -> Json | None:
    config = runtime.config
    if not config.agent.hooks.post_compact or event.get("source") != "compact":
        return None
    chat_id = site.chat_id
    opening = note(wording(config, "post-compact", chat_id=chat_id, persona=config.agent.persona))
    return added_context(
        event, f"{opening}\n{await _memory(runtime, service, site.session, SIZE - len(opening))}"
    )


async def _sections(runtime: Runtime, service: Service, session: Session) -> list[briefing.Section]:
    found = []
    for audience, memory in service.readable_by(session.audience).items():
        *sections, pending = await asyncio.to_thread(
            briefing.read_sections, memory.root, runtime.config.name, runtime.redactor.mask
        )
        sections.append(replace(pending, entries=tasks.of_session(runtime, session, pending.entries)))
        found += [
            replace(s, name=f"{s.name}, of this chat alone") if audience.is_private else s for s in sections
        ]
    return found


async def _memory(runtime: Runtime, service: Service, session: Session, size: int) -> str:
    config = runtime.config
    try:
        sections = await _sections(runtime, service, session)
    except CounselError as error:
        runtime.problems.report(str(error))
        return note(f"Your memory cannot be read: {error}")

    def plea(left_out: str) -> str:
        return note(wording(config, "memory-full", left_out=left_out, folder=config.paths.memory))

    found = briefing.compose(sections, size)
    if not found.left_out:
        return found.text
    found = briefing.compose(sections, size - len(plea(found.left_out)))
    return f"{found.text}\n{plea(found.left_out)}"
