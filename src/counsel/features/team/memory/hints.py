"""Gives a session the few entries that bear on a person's message, and that it has not seen.

Those that share its words go with the message. A reply never waits for the model, so those that only share
its meaning go with the message if they are ready, as while Claude starts, and else with a tool's result.
"""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from counsel.claude.hooks import added_context
from counsel.core.envelope import escape, shorten, tag
from counsel.core.errors import CounselError
from counsel.core.sources import Source
from counsel.core.types import Json, Wake
from counsel.features.team.memory import layout, showing
from counsel.features.team.memory.briefing import TAG
from counsel.features.team.memory.index import Hit, Index
from counsel.features.team.memory.service import Service
from counsel.features.team.memory.shown import Shown
from counsel.runtime.signals import HandedOver
from counsel.runtime.turn import CallSite, Turn

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_BY_WORDS, _BY_MEANING = 4, 2  # entries for one message
_LONGEST_LINE = 400
_WAIT_FOR_WORDS = 2.0  # seconds; only an index that is being built takes that long
_MOST_WAITING = 2  # searches that wait for the model, each in one of the launcher's few threads


@dataclass
class _InThisTurn:
    by_words: asyncio.Future[list[Hit]] | None = None
    by_meaning: list[Hit] = field(default_factory=list)  # found, and not yet given


class Hints:
    def __init__(self, runtime: "Runtime", service: Service, shown: Shown) -> None:
        self._runtime = runtime
        self._service = service
        self._shown = shown
        self._waiting = 0

    def on_handed_over(self, event: HandedOver) -> None:
        """Both searches begin now, and run while the launcher prepares the turn."""
        turn, meaning = event.turn, self._service.memory.index.meaning
        text = _said_by_people(entry.wake for entry in event.entries)
        if not text or not (indexes := self._indexes(turn)):
            return
        loop = asyncio.get_running_loop()
        turn.state(_InThisTurn).by_words = loop.run_in_executor(None, _by_words, indexes, text)
        if self._waiting < _MOST_WAITING and meaning and meaning.is_available:
            self._waiting += 1
            self._runtime.jobs.background(self._search_by_meaning(turn, indexes, text))

    async def with_a_message(self, turn: Turn, _wakes: Sequence[Wake]) -> list[str]:
        state = turn.state(_InThisTurn)
        search, state.by_words = state.by_words, None
        if search is None:
            return []
        if not search.done():
            await asyncio.wait([search], timeout=_WAIT_FOR_WORDS)
        by_words = self._unseen(turn, search.result() if search.done() else [], _BY_WORDS)
        return [self._told([*by_words, *self._ready(turn)])]

    async def after_a_tool(self, site: CallSite, event: Json) -> Json | None:
        if site.turn and not event.get("agent_id") and (text := self._told(self._ready(site.turn))):
            return added_context(event, text)
        return None

    async def _search_by_meaning(self, turn: Turn, indexes: Sequence[Index], text: str) -> None:
        try:
            if search := turn.state(_InThisTurn).by_words:  # the reply waits for that one, so it goes first
                await asyncio.wait([search])
            for index in indexes:
                hits = await asyncio.to_thread(index.close_in_meaning, text)
                turn.state(_InThisTurn).by_meaning += hits
        finally:
            self._waiting -= 1

    def _indexes(self, turn: Turn) -> list[Index]:
        if not self._runtime.config.agent.hooks.session_start:
            return []
        memories = reversed(self._service.readable_by(turn.audience).values())
        return [memory.index for memory in memories if not layout.is_empty(memory.root)]

    def _ready(self, turn: Turn) -> list[Hit]:
        state = turn.state(_InThisTurn)
        hits, state.by_meaning = state.by_meaning, []
        return self._unseen(turn, hits, _BY_MEANING) if hits else []

    def _unseen(self, turn: Turn, hits: Iterable[Hit], most: int) -> list[Hit]:
        """They then count as shown."""
        record, chosen = self._shown.of(turn), list[Hit]()
        for hit in hits:
            text = self._runtime.redactor.mask(hit.text)
            if len(chosen) < most and is_of_use_to(self._runtime.config.name, hit) and not record.has(text):
                record.add([text])
                chosen.append(hit)
        return chosen

    def _told(self, hits: Sequence[Hit]) -> str:
        if not hits:
            return ""
        lines = (escape(self._runtime.redactor.mask(showing.entries([hit]))) for hit in hits)
        text = "".join(f"{shorten(line, _LONGEST_LINE)}\n" for line in lines)
        return tag(TAG, f"\n{text}", {"section": "may bear on this message; `recall` has more"})


def is_of_use_to(agent: str, hit: Hit) -> bool:
    """Not a task, which is for one chat alone, nor a teammate's lesson, nor a bare heading."""
    is_anothers_lesson = "self_persona/" in hit.file and layout.owner(hit.file) != agent
    return not (layout.is_tasks(hit.file) or is_anothers_lesson or hit.text.startswith(("# ", "## ", "### ")))


def _said_by_people(wakes: Iterable[Wake]) -> str:
    said = (f"{wake.text} {wake.added_text}" for wake in wakes if wake.source is Source.PERSON)
    return "\n".join(said).strip()


def _by_words(indexes: Sequence[Index], text: str) -> list[Hit]:
    """The indexes take turns, so that neither crowds out the other."""
    found = []
    for index in indexes:
        with suppress(CounselError):  # a fault of the index must not cost the reply; `recall` reports it
            found.append(index.close_in_words(text, wait=_WAIT_FOR_WORDS))
    ranked = ((rank, hit) for hits in found for rank, hit in enumerate(hits))
    return [hit for _, hit in sorted(ranked, key=lambda item: item[0])]
