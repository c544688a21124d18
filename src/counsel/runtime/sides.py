"""Notices when a chat changes sides between the team and privacy, and starts its sessions afresh."""

import asyncio
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from counsel.chat.retrying import retrying
from counsel.config.load import Config
from counsel.core.audiences import TEAM
from counsel.core.sessions import Session
from counsel.core.types import Hold, Wake
from counsel.runtime.audiences import MEMBERS_STAY_FRESH, Audiences
from counsel.runtime.conversation import Conversation
from counsel.runtime.delivery import Delivery
from counsel.runtime.jobs import Jobs
from counsel.runtime.sessions import Sessions
from counsel.runtime.signals import AudienceChanged
from counsel.runtime.timers import wait_for_event
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Inbox

_MOVING = Hold("its chat has changed sides, and gets a new session")


@dataclass(kw_only=True)
class Sides:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    audiences: Audiences
    sessions: Sessions
    conversations: Mapping[str, Conversation]
    wakes: Wakes
    delivery: Delivery
    jobs: Jobs
    connected: asyncio.Event
    poke: Callable[[], None]
    _settling: set[str] = field(default_factory=set)  # the ids of chats
    _may_have_changed: asyncio.Event = field(default_factory=asyncio.Event)

    def hold(self, wake: Wake) -> Hold | None:
        """No wake runs in a session of another audience than its chat's."""
        audience, session = self.audiences.known(wake.chat_id), self.sessions.get(wake.conversation)
        if audience and (not wake.conversation or (session and session.audience == audience)):
            return None
        if wake.chat_id not in self._settling:
            self._settling.add(wake.chat_id)
            self.jobs.spawn(self._settle(wake.chat_id))
        platform = self.config().team.platform_name
        return _MOVING if audience else Hold(f"{platform} has yet to say who can see its chat")

    def look_again(self, _event: object = None) -> None:
        self._may_have_changed.set()

    async def watch(self) -> None:
        """Keep the audiences of the home channel and of working chats up to date.

        Any other chat is checked at its next wake.
        """
        while True:
            await self.connected.wait()
            self._may_have_changed.clear()
            at_work = {found.session.chat_id for found in self.conversations.values()}
            for chat_id in {self.config().agent.home_channel, *at_work}:
                await self._learn(chat_id)
            await wait_for_event(self._may_have_changed, MEMBERS_STAY_FRESH)

    def on_change(self, event: AudienceChanged) -> None:
        with self.db.transaction():
            for session in self.sessions.table.of_chat(event.chat_id):
                if self.sessions.is_outdated(session):
                    self._retire(session)
            self._reseat(event.chat_id)
            if event.chat_id == self.config().agent.home_channel:
                self._tell_owners(event)
        self.poke()

    async def _learn(self, chat_id: str) -> None:
        async for attempt in retrying():
            with attempt:
                await self.audiences.learn(chat_id)

    async def _settle(self, chat_id: str) -> None:
        try:
            if self.audiences.known(chat_id) is None:
                await self.connected.wait()
                await self._learn(chat_id)
            self._reseat(chat_id)
        finally:
            self._settling.discard(chat_id)
        self.poke()

    def _retire(self, session: Session) -> None:
        if conversation := self.conversations.get(session.key):
            conversation.stop("who can see its chat has changed", requeue=True)
            conversation.start_afresh("who can see its chat has changed")
        else:
            self.sessions.history(session).forget()
        for chat_id in {entry.wake.chat_id for entry in self.inbox.waiting_for(session.key)}:
            self._reseat(chat_id)

    def _reseat(self, chat_id: str) -> None:
        with self.db.transaction():
            for entry in list(self.inbox.waiting_in(chat_id)):
                if seated := self.sessions.seat(entry.wake):
                    self.inbox.reassign(seated)
                else:
                    self.wakes.withhold(entry)

    def _tell_owners(self, event: AudienceChanged) -> None:
        line = f"`team_chats: [{', '.join([*self.config().team.team_chats, event.chat_id])}]`"
        if event.now.is_private:
            self.delivery.tell_owners(
                "Not every listed person can see my home channel, so it is private. Here I begin afresh, "
                "with notes and a working folder of its own, and I cannot change the team's files. "
                f"To make it the team's, put {line} in counsel.yaml."
            )
        elif event.before not in (None, TEAM):
            self.delivery.tell_owners(
                "My home channel is now the team's, so I begin afresh here. What I stored while it was "
                "private stays private. To undo this, take it out of `team_chats`, or close it to a listed "
                "person."
            )
