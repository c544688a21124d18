"""Finds the audience of each chat, and who can see a chat. `core/audiences.py` has the rules."""

import asyncio
import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, dataclass, field

from counsel.chat.platform import Directory
from counsel.config.load import Config
from counsel.core.audiences import TEAM, Audience, Member, Viewers, may_read
from counsel.core.errors import Refused
from counsel.core.routing import Sender
from counsel.core.types import Chat
from counsel.runtime.signals import AudienceChanged, Signals
from counsel.store.database import Database

MEMBERS_STAY_FRESH = 300.0  # Discord does not tell this bot when somebody's roles change


@dataclass(kw_only=True)
class Audiences:
    config: Callable[[], Config]
    db: Database
    directory: Directory
    signals: Signals
    is_paired: Callable[[str], bool]
    is_on_server: Callable[[str], bool]  # any other chat is the operator's, and so the team's
    _members: dict[str, Member | None] = field(default_factory=dict)  # those on whom an audience depends

    def of(self, chat_id: str) -> Audience:
        """Return the chat's audience without asking the platform. An unknown chat counts as private."""
        return self.known(chat_id) or Audience(chat_id)

    def known(self, chat_id: str) -> Audience | None:
        """Return the chat's current audience, or else its last known one.

        Return None if `learn` must ask the platform first.
        """
        if not self.is_on_server(chat_id):
            return TEAM
        stored_chat, stored = self._stored(chat_id)
        chat = self.directory.known(chat_id) or stored_chat
        if (
            chat
            and (current := self._judge(chat, self.config()))
            and (current, chat) != (stored, stored_chat)
        ):
            self._store(chat, current, stored)
            return current
        return stored

    async def learn(self, chat_id: str) -> Audience:
        """Return the chat's audience, after asking the platform for any fact that is missing.

        Raises Unavailable.
        """
        if not self.is_on_server(chat_id):
            return TEAM
        chat = self.chat(chat_id)
        with suppress(Refused):
            chat = chat or await self.directory.chat(chat_id)
        if chat:
            await self._fetch(self._people_who_decide(chat, self.config()))
        if self.known(chat_id) is None:
            self._store(chat, Audience(chat.follows if chat else chat_id), None, chat_id)
        return self.of(chat_id)

    def chat(self, chat_id: str) -> Chat | None:
        return self.directory.known(chat_id) or self._stored(chat_id)[0]

    async def would_be(self, chat_id: str, config: Config) -> Audience | None:
        """The chat's audience under another config."""
        if (chat := self.directory.known(chat_id)) is None:
            return None
        await self._fetch(self._people_who_decide(chat, config))
        return self._judge(chat, config)

    async def can_see(self, user_id: str, chat_id: str) -> bool:
        """Whether that person can open the chat."""
        if (chat := self.chat(chat_id)) is None or not user_id:
            return False
        if chat.is_dm:
            return chat.recipient_id == user_id
        viewers, member = self._viewers_around(chat), await self.directory.member(user_id)
        if not (viewers and member and viewers.include(member)):
            return False
        return not chat.is_private_thread or await self.directory.is_in_thread(chat_id, user_id)

    def is_public(self, chat_id: str) -> bool:
        """Whether every member of the server can see it."""
        viewers = self._viewers_of(chat_id)
        return bool(viewers and viewers.is_open)

    def is_seen_by_role(self, role_id: str, chat_id: str) -> bool:
        viewers = self._viewers_of(chat_id)
        return bool(viewers and viewers.include_role(role_id, ()))

    async def may_quote(self, source_id: str, in_chat: str, reader: Audience) -> bool:
        """Whether the messages of one chat may be given to a session that answers in another.

        Everyone who can read the asking chat must be able to read the source, unless `team_chats` names it.
        A team session's transcript is the whole team's, so it never gets a private chat's messages.
        """
        audience = self.of(source_id)
        source, asking = self.chat(source_id), self.chat(in_chat)
        if reader.is_guest or not reader.is_private:
            if not may_read(reader, audience):
                return False
            if not self.is_on_server(in_chat):  # the operator's
                return True
        if source_id == in_chat:
            return True
        if source is None or asking is None:
            return False
        if source.follows == asking.follows or self._is_named(source, self.config()):
            return True
        if source.is_dm or source.is_private_thread or (viewers := self._viewers_around(source)) is None:
            return False
        if viewers.is_open and not await self._has_outsiders(asking):
            return True
        if asking.is_dm:
            return await self.can_see(asking.recipient_id or "", source_id)
        if (readers := self._viewers_around(asking)) is None:
            return False
        named = readers.allowed_people | readers.denied_people | viewers.denied_people
        return viewers.cover(readers, await self._fetch(named))

    async def _has_outsiders(self, chat: Chat) -> bool:
        if chat.is_dm:
            partner = await self.directory.member(chat.recipient_id) if chat.recipient_id else None
            return bool(partner and partner.is_outsider)
        return bool((viewers := self._viewers_around(chat)) and viewers.has_outsiders)

    def _judge(self, chat: Chat, config: Config) -> Audience | None:
        """Work out the chat's audience. Return None if a fact that it depends on is not known yet."""
        if chat.is_dm:
            if self._is_guest(chat.recipient_id or "", config):
                return Audience(chat.follows, is_guest=True)
            return TEAM if self._is_named(chat, config) else Audience(chat.follows)
        if self._is_named(chat, config):
            return TEAM
        if chat.is_private_thread:
            return Audience(chat.id)
        if (viewers := self._viewers_around(chat)) is None:
            return None
        if viewers.is_open:
            return TEAM
        if chat.follows not in config.home_channels or viewers.has_outsiders:
            return Audience(chat.follows)
        if not self._members.keys() >= self._people_who_decide(chat, config):
            return None
        listed = filter(None, map(self._members.get, config.listed_people))
        denied = list(filter(None, map(self._members.get, viewers.denied_people)))
        is_seen_by_all = all(map(viewers.include, listed)) and all(
            viewers.include_role(role, denied) for role in config.listed_roles
        )
        return TEAM if is_seen_by_all else Audience(chat.follows)

    def _is_guest(self, user_id: str, config: Config) -> bool:
        member = self._members.get(user_id)
        is_listed = (
            config.policy.person(user_id, member.roles if member else frozenset()) is not Sender.STRANGER
        )
        return not is_listed and self.is_paired(user_id)

    def _is_named(self, chat: Chat, config: Config) -> bool:
        """Naming a channel or its category does not name its private threads."""
        if chat.is_dm:
            names = {chat.follows, chat.recipient_id}
        else:
            names = {chat.id, chat.follows, self.directory.category_of(chat.follows)}
        return not names.isdisjoint(config.team.team_chats)

    def _people_who_decide(self, chat: Chat, config: Config) -> frozenset[str]:
        """Return the ids of the people whose roles decide the chat's audience."""
        if chat.is_dm:
            partner = chat.recipient_id or ""
            return frozenset([partner] if config.policy.roles and self.is_paired(partner) else ())
        viewers = self._viewers_around(chat) if chat.follows in config.home_channels else None
        return (
            config.listed_people | viewers.denied_people if viewers and not viewers.is_open else frozenset()
        )

    def _viewers_of(self, chat_id: str) -> Viewers | None:
        """Return None for a private thread, which its channel's viewers cannot all see."""
        chat = self.chat(chat_id)
        return self._viewers_around(chat) if chat and not chat.is_private_thread else None

    def _viewers_around(self, chat: Chat) -> Viewers | None:
        return self.directory.viewers(chat.parent_id or chat.id)

    async def _fetch(self, user_ids: Iterable[str]) -> list[Member]:
        found = {id_: await self.directory.member(id_, MEMBERS_STAY_FRESH) for id_ in user_ids}
        self._members |= found
        return list(filter(None, found.values()))

    def _stored(self, chat_id: str) -> tuple[Chat | None, Audience | None]:
        if (row := self.db.one("SELECT chat, audience FROM chats WHERE id = ?", chat_id)) is None:
            return None, None
        fields = json.loads(row["chat"])
        return Chat(**fields) if fields else None, Audience.from_key(row["audience"])

    def _store(self, chat: Chat | None, now: Audience, before: Audience | None, chat_id: str = "") -> None:
        chat_id = chat.id if chat else chat_id
        self.db.execute(
            "REPLACE INTO chats VALUES (?, ?, ?)", chat_id, json.dumps(chat and asdict(chat)), now.key
        )
        if now != before:
            # Signal this later, because the caller may be in the middle of choosing a turn.
            asyncio.get_running_loop().call_soon(self.signals.emit, AudienceChanged(chat_id, now, before))
