"""The agent's tools for memory. A private chat reads the team's and writes its own."""

import asyncio
from contextlib import suppress
from itertools import zip_longest
from typing import TYPE_CHECKING, Literal

from counsel.core import clock
from counsel.core.askers import Powers
from counsel.core.audiences import TEAM, Audience
from counsel.core.envelope import escape
from counsel.core.errors import CounselError
from counsel.features.team.memory import layout, showing, tasks
from counsel.features.team.memory.conversations import Conversations
from counsel.features.team.memory.entries import Entry, checked_text
from counsel.features.team.memory.hints import is_of_use_to
from counsel.features.team.memory.index import Hit
from counsel.features.team.memory.service import EntryWritten, Service
from counsel.features.team.memory.shown import Shown
from counsel.features.team.memory.store import RERANK_TOKENS, Author, Memory
from counsel.runtime.signals import Acted
from counsel.runtime.tools import Caller

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

MOST_TASKS = 100  # of one conversation
_MOST_CLOSEST = 3
_CLOSEST_LENGTH = 300
_CLOSEST = (
    "These entries are the closest. If the new one contradicts or repeats one of them, "
    "keep one true entry: use `correct_memory` or `forget`."
)


class MemoryTools:
    def __init__(
        self, runtime: "Runtime", service: Service, conversations: Conversations, shown: Shown
    ) -> None:
        self._shown = shown
        self._conversations = conversations
        self._runtime = runtime
        self._service = service
        self._name = runtime.config.name

    async def remember(
        self, caller: Caller, text: str, scope: Literal["note", "self", "shared"] = "note"
    ) -> str:
        """Store one entry. `scope`: note (what you are doing), self (a lesson) or shared (a team fact)."""
        audience = TEAM if scope == "shared" else caller.audience
        self._require_leave(caller, audience, "put this in the team's memory", checked_text(text))
        id_ = await self._store(caller, audience, text, scope)
        if scope == "shared":
            self._record(caller, "added to the team's memory", id_)
        closest = await self._closest(caller, text, id_, by_meaning=scope != "note")
        return f"Remembered as {id_}." + (f"\n{_CLOSEST}\n{escape(closest)}" if closest else "")

    async def recall(self, caller: Caller, query: str) -> str:
        """Search your memory, the team's, and your past conversations."""
        parts = []
        for audience, memory in reversed(self._service.readable_by(caller.audience).items()):
            hits = await asyncio.to_thread(_recall, memory, query, is_private=audience.is_private)
            self._count_as_shown(caller, hits)
            parts.append("Of this chat alone:\n" * bool(hits and audience.is_private) + showing.entries(hits))
        try:
            parts.append(showing.messages(await self._conversations.search(query, caller)))
        except CounselError as error:
            parts.append(f"Past conversations were not searched. {error}")
        return escape("\n\n".join(filter(None, parts))) or "Nothing found."

    async def correct_memory(self, caller: Caller, id: str, text: str) -> str:
        """Replace the text of one memory entry, shared or your own. `recall` shows ids."""
        audience, old = await self._find(caller, id)
        self._require_leave(caller, audience, f"make this the text of the team's entry {old.id}", text)
        correct, author = self._service.of(audience).correct, self._author(caller)
        hit = await self._service.write(correct, author, id, text, only_of=self._name)
        self._tell(caller, audience, hit.file, hit.id, hit.text)
        self._record(caller, "corrected an entry of memory", hit.id)
        return f"Corrected {hit.id}."

    async def forget(self, caller: Caller, id: str) -> str:
        """Remove one memory entry, shared or your own. `recall` shows ids. It stays in git's history."""
        audience, old = await self._find(caller, id)
        self._require_leave(caller, audience, "remove this from the team's memory", old.text)
        await self._remove(caller, audience, id, "Forget")
        self._record(caller, "removed an entry of memory", old.id)
        return f"Forgot {id}."

    async def pending_tasks(self, caller: Caller, add: str | None = None, done: str | None = None) -> str:
        """List this chat's open tasks, which outlast a session. add: a new task. done: the id of one."""
        held_by = {task.id: audience for audience, task in await self._tasks(caller)}
        if done and done not in held_by:
            raise CounselError(f"No pending task has the id {done[:40]!r}. List them with no arguments.")
        if add and not done and len(held_by) >= MOST_TASKS:
            raise CounselError(f"You have {MOST_TASKS} pending tasks. Finish or merge some first.")
        if add:
            await self._store(caller, caller.audience, checked_text(add) + tasks.ending_for(caller), "task")
        if done:
            await self._remove(caller, held_by[done], done, "Finish")
        lines = (f"- {task.id}: {task.text}" for _, task in await self._tasks(caller))
        return escape("\n".join(lines)) or "No pending tasks."

    async def _closest(self, caller: Caller, text: str, id_: str, *, by_meaning: bool) -> str:
        """The entries that a new one may contradict. Notes are frequent, so they do not load the model."""
        found: list[list[Hit]] = []
        for memory in self._service.readable_by(caller.audience).values():
            with suppress(CounselError):  # the entry is stored, whatever happens to this search
                if by_meaning:
                    found.append(await asyncio.to_thread(memory.index.close_in_meaning, text))
                found.append(await asyncio.to_thread(memory.index.close_in_words, text))
        by_turns = (hit for hits in zip_longest(*found) for hit in hits if hit and hit.id != id_)
        hits = list({hit.id: hit for hit in by_turns if is_of_use_to(self._name, hit)}.values())[
            :_MOST_CLOSEST
        ]
        return showing.entries(hits, _CLOSEST_LENGTH)

    def _require_leave(self, caller: Caller, audience: Audience, doing: str, text: str) -> None:
        """A private chat changes the team's memory only if an asker with full powers taps Share."""
        if audience != caller.audience and caller.asker.powers is not Powers.FULL:
            raise CounselError(
                f"This work is for {caller.asker.name}, whose powers are `report`, so it cannot change "
                "the team's memory from a private chat. Somebody with full powers must ask for that."
            )
        self._runtime.sharing.require(caller, audience, doing, text)

    def _count_as_shown(self, caller: Caller, hits: list[Hit]) -> None:
        if caller.turn:
            self._shown.of(caller.turn).add(hit.text for hit in hits)

    def _record(self, caller: Caller, action: str, id_: str) -> None:
        asker = caller.asker
        self._runtime.signals.emit(Acted(asker.id, asker.name, action, id_, caller.chat_id))

    async def _tasks(self, caller: Caller) -> list[tuple[Audience, Entry]]:
        runtime, found = self._runtime, []
        for audience, memory in self._service.readable_by(caller.audience).items():
            entries = await asyncio.to_thread(memory.entries, layout.tasks(self._name))
            if not caller.is_operator:
                entries = tasks.of_session(runtime, runtime.sessions.for_chat(caller.chat_id), entries)
            found += [(audience, entry) for entry in entries]
        return found

    async def _find(self, caller: Caller, id_: str) -> tuple[Audience, Hit]:
        for audience, memory in reversed(self._service.readable_by(caller.audience).items()):
            for hit in await asyncio.to_thread(memory.index.find, id_):
                return audience, hit
        raise CounselError(f"No entry has the id {id_[:40]!r}. A search shows each entry's id.")

    async def _store(self, caller: Caller, audience: Audience, text: str, scope: layout.Scope) -> str:
        entry = await self._service.write(
            self._service.of(audience).remember, self._author(caller), text, scope
        )
        self._tell(caller, audience, layout.file_for(scope, self._name, clock.now()), entry.id, entry.text)
        return entry.id

    async def _remove(self, caller: Caller, audience: Audience, id_: str, verb: str) -> None:
        forget, author = self._service.of(audience).forget, self._author(caller)
        author = author if audience == caller.audience else Author(self._name)
        hit = await self._service.write(forget, author, id_, only_of=self._name, verb=verb)
        self._tell(caller, audience, hit.file, hit.id, None)

    def _tell(self, caller: Caller, audience: Audience, file: str, id_: str, text: str | None) -> None:
        self._runtime.signals.emit(EntryWritten(caller.turn, caller.session.key, audience, file, id_, text))

    def _author(self, caller: Caller) -> Author:
        for wake in reversed(caller.turn.wakes if caller.turn else ()):
            if wake.message_id:
                return Author(self._name, self._runtime.chat.link(wake.chat_id, wake.message_id))
        return Author(self._name)


def _recall(memory: Memory, query: str, *, is_private: bool) -> list[Hit]:
    """No indexer follows a private memory, so each search brings it a step closer to having its vectors."""
    if is_private:
        with suppress(CounselError):
            memory.index.embed_some()
    return memory.recall(query, rerank_tokens=RERANK_TOKENS // 4 if is_private else RERANK_TOKENS)
