"""What the workspace holds: the bot's chats, people and user groups, and who can see what."""

import time
from contextlib import suppress
from dataclasses import dataclass, replace

from counsel.chat.platform import Notebook
from counsel.chat.slack import ids, links
from counsel.chat.slack.api import Api, SlackRefused
from counsel.core import markup
from counsel.core.audiences import Member, Viewers
from counsel.core.errors import Refused, Unavailable
from counsel.core.types import Chat, Json

_ALL_KINDS = "public_channel,private_channel,mpim,im"
_SLACKBOT = "USLACKBOT"
# Slack repeats an event for five minutes, so after a shorter gap the list of people is still right.
_PEOPLE_STAY_FRESH = 240.0
_GROUPS_STAY_FRESH = 300.0
_WORKSPACE_URL = "slack_url"


@dataclass(frozen=True)
class _Channel:
    chat: Chat
    is_private: bool
    is_shared: bool  # with another organisation
    is_archived: bool
    has_bot: bool
    members: frozenset[str]


@dataclass(frozen=True)
class _Group:
    handle: str
    members: frozenset[str]


class Directory:
    def __init__(self, api: Api, notebook: Notebook, workspace: str, bot_id: str) -> None:
        self._api = api
        self._notebook = notebook
        self._workspace, self._bot_id = workspace, bot_id
        self._organisation: str | None = None  # on Enterprise Grid
        self._url: str = notebook.get(_WORKSPACE_URL, links.ANY_WORKSPACE)
        self._channels: dict[str, _Channel] = {}
        self._people: dict[str, Member | None] = {}
        self._groups: dict[str, _Group] = {}
        self._viewers: dict[str, Viewers] = {}  # worked out from the three above
        self._has_people = False
        self._groups_read_at: float | None = None

    def known(self, chat_id: str) -> Chat | None:
        """A thread has its channel's name, since Slack gives it none."""
        channel_id, thread_ts = ids.split(chat_id)
        if (channel := self._channels.get(channel_id)) is None or not ids.is_id(chat_id):
            return None
        return replace(channel.chat, id=chat_id, parent_id=channel_id) if thread_ts else channel.chat

    async def chat(self, chat_id: str) -> Chat:
        if ids.is_id(chat_id) and not self.known(chat_id):
            await self.read_channel(ids.channel_of(chat_id))
        if (chat := self.known(chat_id)) is None:
            raise SlackRefused("channel_not_found")
        return chat

    def joined(self) -> list[Chat]:
        return [found.chat for found in self._channels.values() if found.has_bot and not found.is_archived]

    def visible(self) -> list[Chat]:
        return [chat for chat in self.joined() if not chat.is_dm]

    def is_usable(self, chat_id: str) -> bool:
        """Return whether the bot may read and post there. It is True until Slack has said otherwise."""
        channel = self._channels.get(ids.channel_of(chat_id))
        return channel is None or (channel.has_bot and not channel.is_archived)

    def channel_name(self, channel_id: str) -> str | None:
        chat = self.known(channel_id)
        return chat.name if chat and not chat.is_dm else None

    def category_of(self, channel_id: str) -> str | None:
        return None

    def viewers(self, channel_id: str) -> Viewers | None:
        channel = self._channels.get(channel_id)
        if channel is None or channel.chat.is_dm:
            return None
        if channel_id not in self._viewers:
            self._viewers[channel_id] = self._viewers_of(channel)
        return self._viewers[channel_id]

    def role(self, role_id: str) -> tuple[str, str | None] | None:
        return (group.handle, None) if (group := self._groups.get(role_id)) else None

    def groups_of(self, user_id: str) -> frozenset[str]:
        return frozenset(id_ for id_, group in self._groups.items() if user_id in group.members)

    async def member(self, user_id: str, fresh_for: float = 0) -> Member | None:
        """Events keep people up to date, so `fresh_for` plays no part."""
        if self._groups_read_at is None or time.monotonic() - self._groups_read_at > _GROUPS_STAY_FRESH:
            await self.read_groups()
        person = await self.person(user_id)
        return replace(person, roles=self.groups_of(user_id)) if person else None

    async def person(self, user_id: str) -> Member | None:
        """Return a person without their user groups, or None for one who is unknown or deactivated."""
        if user_id not in self._people and user_id.startswith(("U", "W")):
            try:
                self.note_person((await self._api.call("users.info", user=user_id))["user"])
            except Refused:
                return None
        return self._people.get(user_id)

    async def roles_of(self, user_id: str) -> frozenset[str]:
        member = await self.member(user_id)
        return member.roles if member else frozenset()

    async def is_in_thread(self, thread_id: str, user_id: str) -> bool:
        """Slack has no private threads."""
        return True

    async def bot_can_see(self, bot_id: str, channel_id: str) -> bool:
        """A bot hears only the channels that it is in. Return True where Slack does not say."""
        if (channel := self._channels.get(channel_id)) is None or bot_id not in channel.members:
            with suppress(Refused, Unavailable):
                await self.read_channel(channel_id)
        return (channel := self._channels.get(channel_id)) is None or bot_id in channel.members

    def name_of(self, id_: str) -> str | None:
        if group := self._groups.get(id_):
            return group.handle
        return person.names[0] if (person := self._people.get(id_)) else None

    async def learn_names(self, text: str) -> None:
        """Look up the people whom this Markdown mentions, so that `name_of` knows them."""
        for mention in markup.MENTION.finditer(text):
            if ids.is_id(mention["id"]):
                await self.person(mention["id"])

    def link(self, chat_id: str, message_id: str = "") -> str:
        return links.link(self._url, chat_id, message_id)

    def note_identity(self, identity: Json) -> None:
        """Take the answer of `auth.test`."""
        self._organisation = identity.get("enterprise_id")
        if (url := identity.get("url", self._url)) != self._url:
            self._url = url
            self._notebook.put(_WORKSPACE_URL, url)

    def note_person(self, user: Json) -> bool:
        """Return whether this may have changed who can read a channel."""
        profile, before = user.get("profile") or {}, self._people.get(user["id"])
        organisation = (user.get("enterprise_user") or {}).get("enterprise_id")
        is_colleague = user.get("team_id", self._workspace) == self._workspace or (
            organisation is not None and organisation == self._organisation
        )
        is_guest = user.get("is_restricted") or user.get("is_ultra_restricted") or user.get("is_stranger")
        names = user.get("name") or user["id"], profile.get("display_name"), profile.get("real_name")
        person = Member(
            user["id"],
            is_bot=bool(user.get("is_bot")) or user["id"] == _SLACKBOT,
            names=tuple(filter(None, names)),
            is_outsider=bool(is_guest) or not is_colleague,
        )
        self._people[person.id] = None if user.get("deleted") else person
        if before and before.is_outsider == person.is_outsider and not user.get("deleted"):
            return False
        self._viewers.clear()
        return True

    async def read_all(self, gap: float) -> None:
        """Read what may have changed in a gap of so many seconds."""
        if not self._has_people or gap > _PEOPLE_STAY_FRESH:
            async for page in self._api.pages("users.list", "members", limit=1000):
                for user in page:
                    self.note_person(user)
            self._has_people = True
        await self.read_groups()
        listed = await self._api.all(
            "users.conversations", "channels", types=_ALL_KINDS, exclude_archived=True
        )
        for channel_id in self._channels.keys() - {channel["id"] for channel in listed}:
            self.forget_channel(channel_id)
        for channel in listed:
            with suppress(Refused):
                await self._note_channel(channel)

    async def read_groups(self) -> None:
        try:
            listed = (await self._api.call("usergroups.list", include_users=True))["usergroups"]
        except Refused:  # Slack's free plan has none
            listed = []
        self._groups = {
            group["id"]: _Group(group["handle"], frozenset(group.get("users") or ()))
            for group in listed
            if not group.get("date_delete")
        }
        self._groups_read_at = time.monotonic()
        self._viewers.clear()

    async def read_channel(self, channel_id: str) -> None:
        try:
            await self._note_channel(
                (await self._api.call("conversations.info", channel=channel_id))["channel"]
            )
        except Refused:
            self.forget_channel(channel_id)
            raise

    async def note_membership(self, channel_id: str, user_id: str, *, has_joined: bool) -> None:
        """Slack may repeat an event after a later one, so a departure is checked before it counts."""
        if has_joined and user_id != self._bot_id and channel_id in self._channels:
            await self.person(user_id)
            if channel := self._channels.get(channel_id):
                self._store(replace(channel, members=channel.members | {user_id}))
        else:
            await self.read_channel(channel_id)

    async def recheck(self, channel_id: str, *, is_private: bool, is_shared: bool) -> bool:
        """No event says that a channel was made private. Read it again if it differs, and return True."""
        known = self._channels.get(channel_id)
        if (
            known is None
            or known.chat.is_dm
            or (known.is_private, known.is_shared) == (is_private, is_shared)
        ):
            return False
        await self.read_channel(channel_id)
        return True

    async def recheck_all(self) -> bool:
        listed = await self._api.all(
            "users.conversations", "channels", types="public_channel,private_channel"
        )
        changes = [
            await self.recheck(
                found["id"], is_private=bool(found.get("is_private")), is_shared=_is_shared(found)
            )
            for found in listed
        ]
        return any(changes)

    def forget_channel(self, channel_id: str) -> None:
        self._channels.pop(channel_id, None)

    async def _note_channel(self, channel: Json) -> None:
        id_, is_dm = channel["id"], bool(channel.get("is_im"))
        is_shared = _is_shared(channel)
        members = (
            [] if is_dm else await self._api.all("conversations.members", "members", channel=id_, limit=1000)
        )
        for user_id in () if is_shared else members:
            await self.person(user_id)
        chat = (
            Chat(id_, "DM", recipient_id=channel.get("user"))
            if is_dm
            else Chat(id_, channel["name"], self._workspace)
        )
        is_private = bool(channel.get("is_private") or channel.get("is_mpim"))
        has_bot = is_dm or self._bot_id in members
        self._store(
            _Channel(
                chat, is_private, is_shared, bool(channel.get("is_archived")), has_bot, frozenset(members)
            )
        )

    def _store(self, channel: _Channel) -> None:
        self._channels[channel.chat.id] = channel
        self._viewers.pop(channel.chat.id, None)

    def _viewers_of(self, channel: _Channel) -> Viewers:
        outsiders = frozenset(filter(self._may_be_outsider, channel.members))
        has_outsiders = channel.is_shared or bool(outsiders)
        if not channel.is_private:
            return Viewers(allowed_people=outsiders, everyone=True, has_outsiders=has_outsiders)
        whole_groups = (id_ for id_, group in self._groups.items() if group.members <= channel.members)
        return Viewers(
            allowed_people=channel.members, allowed_roles=frozenset(whole_groups), has_outsiders=has_outsiders
        )

    def _may_be_outsider(self, user_id: str) -> bool:
        if user_id not in self._people:
            return True
        return (person := self._people[user_id]) is not None and person.is_outsider and not person.is_bot


def _is_shared(channel: Json) -> bool:
    return bool(channel.get("is_ext_shared"))
