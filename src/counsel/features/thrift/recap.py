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
from counsel.runtime.events import TurnEnded
from counsel.runtime.runtime import Runtime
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
            span = db.get(FIRST_TURN + turn.conversation, 0), compacted_in
            lines = await self._lines("conversation = ? AND id BETWEEN ? AND ?", turn.conversation, *span)
            when = "your context was compacted"
        about = f"the last exchanges before {when}; they are answered already"
        return [tag("counsel-earlier", "\n".join(["", *lines, ""]), {"about": about})] if lines else []

    async def _from_the_shared_session(self, turn: Turn) -> list[str]:
        """Nothing once the chat has had an answer since, so that `new` starts afresh."""
        db, last = self._runtime.db, self._runtime.db.get(LAST_SHARED_TURN)
        sql = "SELECT 1 FROM turns WHERE chat_id = ? AND id > ? AND outcome = 'done' AND conversation = ?"
        if not (last and turn.session.is_chat) or db.one(sql, turn.chat_id, last, turn.conversation):
            return []
        return await self._lines(
            "chat_id = ? AND audience = ? AND id <= ?", turn.chat_id, turn.audience.key, last
        )

    async def _still_stands(self, wake: Wake) -> bool:
        """It may have been deleted while the agent was away. If Discord cannot say, it is left out."""
        if not wake.is_message:
            return True
        with suppress(CounselError, TimeoutError):
            async with asyncio.timeout(_WAIT_FOR_DISCORD):
                return not await self._runtime.deletions.is_deleted(wake.chat_id, wake.key)
        return False

    async def _lines(self, condition: str, *parameters: object) -> list[str]:
        runtime, lines = self._runtime, []
        turns = runtime.db.all(
            f"SELECT id, chat_id FROM turns WHERE {condition} AND cause = ? AND outcome = 'done'"
            " ORDER BY id DESC LIMIT ?",
            *(*parameters, Source.PERSON.cause, _TURNS),
        )
        for turn_id, chat_id in reversed(turns):
            sql = "SELECT key FROM inbox JOIN deliveries ON inbox_id = id WHERE turn_id = ? ORDER BY id"
            entries = filter(None, (runtime.inbox.get(key) for (key,) in runtime.db.all(sql, turn_id)))
            wakes = [e.wake for e in entries if e.wake.source is Source.PERSON and e.wake.text][-_MOST_LINES:]
            for wake, stands in zip(
                wakes, await asyncio.gather(*map(self._still_stands, wakes)), strict=True
            ):
                if stands:
                    lines.append(f"{wake.meta.get('user', 'a person')} in {wake.chat_id}: {wake.text}")
            for chunk in runtime.outbox.of_turns({turn_id}):
                if chunk.chat_id == chat_id and not (text := chunk.body["content"]).startswith(NOTICE_MARK):
                    lines.append(f"you in {chunk.chat_id}: {text}")
        # One to a line, so that nobody's text can pass for another's.
        return [shorten(" ".join(line.split()), _LONGEST_LINE) for line in lines[-_MOST_LINES:]]
