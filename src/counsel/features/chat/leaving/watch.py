"""Notices that a person has lost access, and ends their work.

A platform need not say when somebody loses a role. So roles are looked up every few minutes, and again just
before work runs that its asker has not just written.
"""

import asyncio
from collections.abc import Iterable
from contextlib import suppress

from counsel.core import clock, markup
from counsel.core.audiences import Member
from counsel.core.errors import Unavailable
from counsel.core.sources import Source
from counsel.core.types import Hold, Wake
from counsel.features.chat.leaving.levels import Level, level_of
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, Acted, EntryChanged
from counsel.runtime.timers import wait_for_event
from counsel.store.inbox import State

_LOOK_EVERY = 300.0
_STAYS_FRESH = 30.0
_ASK_AGAIN_AFTER = 15.0
_REPORTED_FOR = 120.0
_REASON = "its asker is no longer listed under `allow`"
_TOLD = "Your work for somebody who has lost access was cut off. Do not take that work up again."


class Watch:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db
        self._checked_at: dict[str, float] = {}
        self._checking: set[str] = set()
        self._lately_ended: dict[str, tuple[float, list[str]]] = {}  # not stored: it may quote a private chat
        self._look_now = asyncio.Event()

    def on_entry(self, event: EntryChanged) -> None:
        """A person's message that has just passed routing shows what access they have."""
        entry, wake = event.entry, event.entry.wake
        is_new = entry.state is State.WAITING and not entry.reason
        if not (is_new and wake.asker.is_person):
            return
        person = wake.asker.id
        if wake.source is Source.PERSON and wake.is_message:
            is_guest = self._runtime.audiences.of(wake.chat_id).is_guest
            level = Level.PAIRED if is_guest else Level.LISTED
            self._checked_at[person] = clock.now()
            if level > (self._stored(person) or Level.NONE):
                self._store(person, level)
        elif self._stored(person) is None:
            self._check_soon(person)

    def hold(self, wake: Wake) -> Hold | None:
        person = self._asker_of(wake)
        if (had := self._stored(person)) is None or self._level(person) >= max(had, Level.THROUGH_A_TEAMMATE):
            return None
        if had and 0 <= clock.now() - self._checked_at.get(person, 0) < _STAYS_FRESH:
            return None
        self._check_soon(person)
        return Hold(
            "its asker's access is being checked", until=clock.now() + _ASK_AGAIN_AFTER, is_brief=True
        )

    def look_again(self, _event: object = None) -> None:
        self._checked_at.clear()
        self._look_now.set()

    async def run(self) -> None:
        while True:
            self._look_now.clear()
            await self._review()
            await wait_for_event(self._look_now, _LOOK_EVERY)

    async def report(self) -> dict[str, list[str]]:
        """Look at everybody's access now, and return the work that has just ended, by its asker's id."""
        await self._review()
        ended, self._lately_ended = self._lately_ended, {}
        return {person: work for person, (at, work) in ended.items() if clock.now() - at < _REPORTED_FOR}

    def end_own_work(self, event: AccessLost) -> None:
        """End what the runtime itself has of theirs: waiting wakes, turns and background work."""
        runtime, person = self._runtime, event.person_id
        if dropped := self._drop_waiting(person):
            event.ended.append(f"{dropped} waiting message(s) or job(s)")
        for conversation in list(runtime.conversations.values()):
            turn, background = conversation.turn, conversation.background
            has_turn = turn is not None and person in map(self._asker_of, turn.wakes)
            if has_turn or any(asker.id == person for asker in background.askers):
                runtime.signals.emit(WorkStopped(frozenset(background.chats), _REASON))
                # Only ending the process ends background work. Other people's messages are then run again.
                conversation.stop(_REASON, requeue=True)
                self._drop_waiting(person)
                runtime.notes.add(_TOLD, conversation.key)
                event.ended.append("a running turn" if has_turn else "background work")

    def _drop_waiting(self, person: str) -> int:
        inbox = self._runtime.inbox
        waiting = (*inbox.in_state(State.WAITING), *inbox.in_state(State.FAILED))
        return len(inbox.drop([entry for entry in waiting if self._asker_of(entry.wake) == person], _REASON))

    async def _review(self) -> None:
        config = self._runtime.config
        self._assume(config.policy.owners | config.policy.users, Level.LISTED)
        self._assume(self._dm_partners(), Level.THROUGH_A_TEAMMATE)
        for (person,) in self._db.all("SELECT user_id FROM standings WHERE level"):
            with suppress(Unavailable):  # their work is held until the platform can say
                await self._check(person)

    def _check_soon(self, person: str) -> None:
        async def check() -> None:
            try:
                await self._check(person)
            finally:
                self._checking.discard(person)
            self._runtime.poke()

        if person not in self._checking:
            self._checking.add(person)
            self._runtime.jobs.background(check())

    async def _check(self, person: str) -> None:
        needs_roles = self._runtime.config.listed_roles and self._level(person) < Level.LISTED
        member = await self._member(person) if needs_roles else None
        level, had = self._level(person, member.roles if member else frozenset()), self._stored(person)
        with self._db.transaction():
            # Work may also come from somebody whom only another host lists. That host judges them.
            if level != had and (level or had is not None):
                self._store(person, level)
            if had is not None and (level < had or not level):
                self._end_work_of(person)
        self._checked_at[person] = clock.now()

    async def _member(self, person: str) -> Member | None:
        directory = self._runtime.chat.directory
        if member := await directory.member(person, fresh_for=0):
            return member
        # A bot that was removed from the server finds nobody in it, and must not end everybody's work.
        if await directory.member(self._runtime.config.agent.bot_id, fresh_for=0) is None:
            raise Unavailable("The bot cannot look up the members of the server.")
        return None

    def _end_work_of(self, person: str) -> None:
        runtime = self._runtime
        runtime.signals.emit(event := AccessLost(person, []))
        if not event.ended:
            return
        self._lately_ended[person] = clock.now(), event.ended
        amount = f"{len(event.ended)} piece(s) of work"
        runtime.signals.emit(Acted("counsel", "Counsel", "ended work", f"{person} lost access: {amount}"))
        runtime.delivery.tell_owners(
            f"{markup.person(person)} has lost access to me, so I have ended {amount} of theirs.", silent=True
        )

    def _asker_of(self, wake: Wake) -> str:
        """What an earlier version stored names no asker. In a DM, it is the work of that DM's person."""
        if wake.asker.is_person:
            return wake.asker.id
        chat = self._runtime.audiences.chat(wake.chat_id)
        return (chat and chat.recipient_id) or (wake.source is Source.PERSON and wake.user_id) or ""

    def _dm_partners(self) -> list[str]:
        chat_ids = self._runtime.sessions.table.chat_ids()
        chats = filter(None, map(self._runtime.audiences.chat, chat_ids))
        return [chat.recipient_id for chat in chats if chat.recipient_id]

    def _level(self, person: str, roles: frozenset[str] = frozenset()) -> Level:
        return level_of(self._runtime.config, self._runtime.access.dm_guests(), person, roles)

    def _stored(self, person: str) -> Level | None:
        level = self._db.value("SELECT level FROM standings WHERE user_id = ?", person)
        return None if level is None else Level(level)

    def _store(self, person: str, level: Level) -> None:
        self._db.execute("REPLACE INTO standings VALUES (?, ?)", person, level)

    def _assume(self, people: Iterable[str], level: Level) -> None:
        """Give this level to those who have none, or who had lost theirs and are listed again."""
        for person in people:
            if (had := self._stored(person)) is None or had < level <= self._level(person):
                self._store(person, level)
