"""Gives the model a chat's last exchanges word for word: after an idle compaction, whatever its summary
kept, and in the first session that a chat has had to itself.
"""

import asyncio
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from counsel.core.envelope import shorten, tag
from counsel.core.errors import CounselError
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Wake
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.turn import Outcome, Turn
from counsel.runtime.upgrade import LAST_SHARED_TURN

OWED = "recap_owed:"
FIRST_TURN = "session_began_with:"
_TURNS = 3
_MOST_LINES = 8
_LONGEST_LINE = 800
_WAIT_FOR_DISCORD = 5.0


@dataclass
class _Given:
    is_given: bool = False


class Recap:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def on_turn_ended(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.is_fresh_session and turn.session.is_chat:
            self._runtime.db.put(FIRST_TURN + turn.conversation, turn.id)  # what came before must stay out
        is_compaction = turn.source is Source.IDLE_COMPACT
        if event.outcome is Outcome.DONE and (is_compaction or turn.state(_Given).is_given):
            self._runtime.db.put(OWED + turn.conversation, turn.id if is_compaction else None)

    async def provide(self, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
        db, given = self._runtime.db, turn.state(_Given)
        compacted_in = db.get(OWED + turn.conversation)
        if given.is_given or turn.by_terminal or not (compacted_in or turn.is_fresh_session):
            return []
        given.is_given = True
        if turn.is_fresh_session:
            lines, when = await self._from_the_shared_session(turn), "this chat got a session of its own"
        else:
            span = range(db.get(FIRST_TURN + turn.conversation, 0), compacted_in + 1)
            lines = await self._lines(span, conversation=turn.conversation)
            when = "your context was compacted"
        about = f"the last exchanges before {when}; they are answered already"
        return [tag("counsel-earlier", "\n".join(["", *lines, ""]), {"about": about})] if lines else []

    async def _from_the_shared_session(self, turn: Turn) -> list[str]:
        """Nothing once the chat has had an answer since, so that `new` starts afresh."""
        runtime, last = self._runtime, self._runtime.db.get(LAST_SHARED_TURN)
        if not (last and turn.session.is_chat) or runtime.turn_log.has_finished_since(
            turn.conversation, last + 1
        ):
            return []
        return await self._lines(range(last + 1), chat_id=turn.chat_id, audience=turn.audience.key)

    async def _still_stands(self, wake: Wake) -> bool:
        """It may have been deleted while the agent was away. If Discord cannot say, it is left out."""
        if not wake.is_message:
            return True
        with suppress(CounselError, TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_DISCORD):
                return not await self._runtime.deletions.is_deleted(wake.chat_id, wake.key)
        return False

    async def _lines(self, turn_ids: range, **columns: str) -> list[str]:
        runtime, lines = self._runtime, []
        for turn_id, chat_id in runtime.turn_log.last_answers(_TURNS, turn_ids, **columns):
            entries = runtime.inbox.handed_to(turn_id)
            wakes = [e.wake for e in entries if e.wake.source is Source.PERSON and e.wake.text][-_MOST_LINES:]
            for wake, stands in zip(
                wakes, await asyncio.gather(*map(self._still_stands, wakes)), strict=True
            ):
                if stands:
                    lines.append(f"{wake.meta.get('user', 'a person')} in {wake.chat_id}: {wake.text}")
            for chunk in runtime.outbox.of_turns({turn_id}):
                if chunk.chat_id == chat_id and not (text := chunk.text).startswith(NOTICE_MARK):
                    lines.append(f"you in {chunk.chat_id}: {text}")
        # One to a line, so that nobody's text can pass for another's.
        return [shorten(" ".join(line.split()), _LONGEST_LINE) for line in lines[-_MOST_LINES:]]
