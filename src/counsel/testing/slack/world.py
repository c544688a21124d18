"""One workspace: its people, apps, channels, messages and files, and the events that changes cause."""

import itertools
import secrets
import threading
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any

from counsel.core.types import Json
from counsel.testing.discord.world import Clock

TEAM, OTHER_TEAM = "T0LOCAL001", "T0PARTNER1"
WORKSPACE_URL = "https://local-workspace.slack.com/"
# By the type of a conversation: the prefix of its scopes, and the event of its messages.
SCOPE_OF = {"channel": "channels", "group": "groups", "im": "im", "mpim": "mpim"}
MESSAGE_EVENT_OF = {kind: f"message.{prefix}" for kind, prefix in SCOPE_OF.items()}
_SHARES_TS_WITHIN = 200_000  # microseconds


class ApiError(Exception):
    """Becomes `ok: false`, with status 200."""

    def __init__(self, error: str, **more: Any) -> None:
        super().__init__(error)
        self.body = {"ok": False, "error": error, **more}


@dataclass
class User:
    id: str
    name: str
    team: str = TEAM
    is_bot: bool = False
    is_guest: bool = False
    is_owner: bool = False
    is_deleted: bool = False
    bot_id: str = ""
    app_id: str = ""

    def to_json(self) -> Json:
        profile = {"real_name": self.name, "display_name": "" if self.is_bot else self.name}
        return {
            "id": self.id,
            "team_id": self.team,
            "name": self.name,
            "real_name": self.name,
            "deleted": self.is_deleted,
            "tz": "UTC",
            "is_bot": self.is_bot,
            "is_app_user": False,
            "is_restricted": self.is_guest,
            "is_ultra_restricted": False,
            **dict.fromkeys(("is_admin", "is_owner", "is_primary_owner"), self.is_owner),
            "profile": profile | ({"bot_id": self.bot_id, "api_app_id": self.app_id} if self.is_bot else {}),
        }


@dataclass
class App:
    """A Slack app, with the settings of its manifest. None stands for every scope, event or shortcut."""

    name: str
    id: str  # of its bot user, which is what a mention holds
    bot_id: str
    app_id: str
    token: str = field(default_factory=lambda: f"xoxb-local-{secrets.token_hex(16)}")
    app_token: str = ""
    scopes: set[str] = field(default_factory=set)
    app_scopes: set[str] = field(default_factory=lambda: {"connections:write"})
    events: set[str] | None = None
    commands: set[str] = field(default_factory=set)
    shortcuts: dict[str, str] | None = None  # callback ids, by name
    is_interactive: bool = True
    is_revoked: bool = False
    connections_opened: int = 0

    def subscribes_to(self, event: str) -> bool:
        return self.events is None or event in self.events


@dataclass
class File:
    id: str
    name: str
    user: str
    data: bytes | None = None
    is_complete: bool = False
    more: Json = field(default_factory=dict)


@dataclass
class Message:
    channel: "Channel" = field(repr=False)
    user: User
    body: Json  # its fields, but for those that change with other messages
    shown: str  # what a person reads
    pinged: list[str] = field(default_factory=list)
    files: list[File] = field(default_factory=list)
    reactions: dict[str, list[str]] = field(default_factory=dict)
    replies: list["Message"] = field(default_factory=list, repr=False)
    thread_ts: str = ""
    only_for: str = ""  # the one person who sees an ephemeral message
    ts: str = ""
    number: int = 0  # its place among all of the workspace's messages


@dataclass
class Channel:
    id: str
    name: str
    kind: str  # a key of SCOPE_OF
    members: list[str]
    created: int
    takes_newcomers: bool = False
    kept_out: set[str] = field(default_factory=set)
    may_not_post: set[str] = field(default_factory=set)
    is_shared: bool = False
    is_archived: bool = False
    topic: str = ""
    purpose: str = ""
    messages: dict[str, Message] = field(default_factory=dict, repr=False)
    last_ts: int = 0

    def to_json(self, viewer: str) -> Json:
        common = {
            "id": self.id,
            "created": self.created,
            "is_archived": self.is_archived,
            "is_im": self.kind == "im",
            "is_org_shared": False,
            "context_team_id": TEAM,
        }
        if self.kind == "im":
            return common | {"user": next(user for user in self.members if user != viewer)}
        return common | {
            "name": self.name,
            "is_channel": True,
            "is_group": False,  # also of a private channel, since 2021
            "is_mpim": self.kind == "mpim",
            "is_private": self.kind != "channel",
            "is_general": self.name == "general",
            "is_member": viewer in self.members,
            "is_shared": self.is_shared,
            "is_ext_shared": self.is_shared,
            "is_pending_ext_shared": False,
            "topic": {"value": self.topic},
            "purpose": {"value": self.purpose},
        }


@dataclass
class Group:
    id: str
    name: str
    users: list[str] = field(default_factory=list)

    def to_json(self, *, with_users: bool = True) -> Json:
        described = {"id": self.id, "team_id": TEAM, "name": self.name, "handle": self.name, "date_delete": 0}
        return described | ({"users": [*self.users], "user_count": len(self.users)} if with_users else {})


class World:
    def __init__(self) -> None:
        self.lock = threading.RLock()  # held for every use
        self.clock = Clock()
        self.base_url = ""
        self.deliver: Callable[[App, Json], None] = lambda *_: None
        self.apps: dict[str, App] = {}
        self.channels: dict[str, Channel] = {}
        self.groups: dict[str, Group] = {}
        self.files: dict[str, File] = {}
        self.numbers: dict[tuple[str, str], int] = {}  # of deleted messages too
        self._ids, self._newest_ts = itertools.count(1), 0
        self.owner = User(self.new_id("U"), "owner", is_owner=True)
        # Slackbot is in every list of users, and does not say that it is a bot.
        self.users = {"USLACKBOT": User("USLACKBOT", "slackbot"), self.owner.id: self.owner}

    def new_id(self, letter: str) -> str:
        return f"{letter}0L{next(self._ids):08X}"

    def emit(self, event: Json, to: Iterable[str] | None = None, *, subscription: str = "") -> None:
        """Send an event to the apps that subscribe to it: all of them, or those whose bot is in `to`."""
        for app in self.apps.values():
            is_meant = (to is None or app.id in to) and not app.is_revoked
            if is_meant and app.subscribes_to(subscription or event["type"]):
                self.deliver(app, {"event_ts": f"{self.clock.elapsed:.6f}", **event})

    def add_channel(self, name: str, kind: str, members: Iterable[str]) -> Channel:
        channel = Channel(self.new_id("D" if kind == "im" else "C"), name, kind, [*members], 0)
        self.channels[channel.id], channel.created = channel, int(self.clock.elapsed)
        if kind == "channel":
            described = {"id": channel.id, "name": name, "created": channel.created}
            self.emit({"type": "channel_created", "channel": described})
        for user in channel.members if kind in ("channel", "group") else ():
            self._tell_of_member("member_joined_channel", channel, user, [user])
        return channel

    def direct(self, members: list[str]) -> Channel:
        """The DM or group DM of exactly these users."""
        for channel in self.channels.values():
            if channel.kind in ("im", "mpim") and set(channel.members) == set(members):
                return channel
        name = f"mpdm-{'--'.join(self.users[user].name for user in members)}-1"
        return self.add_channel(name, "im" if len(members) == 2 else "mpim", members)

    def join(self, channel: Channel, user: str) -> None:
        if user not in channel.members:
            channel.members.append(user)
            self._tell_of_member("member_joined_channel", channel, user, channel.members)
            body = {"subtype": "channel_join", "text": f"<@{user}> has joined the channel"}
            self.post(Message(channel, self.users[user], body, ""))

    def leave(self, channel: Channel, user: str) -> None:
        if user in channel.members:
            channel.members.remove(user)
            self._tell_of_member("member_left_channel", channel, user, channel.members)
            left = "channel_left" if channel.kind == "channel" else "group_left"
            self.emit({"type": left, "channel": channel.id}, [user])

    def _tell_of_member(self, event: str, channel: Channel, user: str, to: list[str]) -> None:
        where = {"channel": channel.id, "channel_type": "C" if channel.kind == "channel" else "G"}
        self.emit({"type": event, "user": user, "team": self.users[user].team, **where}, to)

    def post(self, message: Message) -> Message:
        channel = message.channel
        if parent := channel.messages.get(message.thread_ts):
            parent = channel.messages.get(parent.thread_ts, parent)  # threads do not nest
        if not message.only_for:  # with an unknown thread_ts, it lands in the channel and nobody is told
            message.thread_ts = parent.ts if parent else ""
        message.ts, message.number = self._next_ts(channel), len(self.numbers) + 1
        channel.messages[message.ts], self.numbers[channel.id, message.ts] = message, message.number
        if not message.only_for:
            if parent:
                parent.replies.append(message)
            event = self.message_json(message)
            self._tell_of_message(channel, event | {"event_ts": message.ts})
            if channel.kind != "im":  # so a mention arrives twice
                mentioned = set(message.pinged) & set(channel.members)
                self.emit(event | {"type": "app_mention", "channel": channel.id}, mentioned)
        return message

    def _next_ts(self, channel: Channel) -> str:
        """Messages that reach two channels at almost the same time get the same `ts`."""
        now = int(self.clock.elapsed * 1e6)
        is_shared = channel.last_ts < self._newest_ts > now - _SHARES_TS_WITHIN
        channel.last_ts = self._newest_ts = self._newest_ts if is_shared else max(now, self._newest_ts + 1)
        return "{}.{:06d}".format(*divmod(channel.last_ts, 10**6))

    def change(self, message: Message, change: Callable[[], None]) -> None:
        before = self.message_json(message)
        change()
        if not message.only_for:
            event = {"subtype": "message_changed", "message": self.message_json(message)}
            self._tell_of_hidden(message.channel, event | {"previous_message": before})

    def delete(self, message: Message) -> None:
        channel = message.channel
        for file in message.files:
            self.files.pop(file.id, None)
        if message.replies:  # the thread stays, and this is told as a change

            def bury() -> None:
                message.body = {"subtype": "tombstone", "text": "This message was deleted.", "hidden": True}
                message.user, message.files, message.shown = self.users["USLACKBOT"], [], ""

            self.change(message, bury)
            return
        del channel.messages[message.ts]
        if not message.only_for:
            if parent := channel.messages.get(message.thread_ts):
                parent.replies = [reply for reply in parent.replies if reply is not message]
            event = {"subtype": "message_deleted", "deleted_ts": message.ts}
            self._tell_of_hidden(channel, event | {"previous_message": self.message_json(message)})

    def react(self, message: Message, name: str, user: str, *, adds: bool) -> None:
        users = message.reactions.setdefault(name, [])
        if adds == (user in users):
            raise ApiError("already_reacted" if adds else "no_reaction")
        (users.append if adds else users.remove)(user)
        item = {"type": "message", "channel": message.channel.id, "ts": message.ts}
        event = {"type": "reaction_added" if adds else "reaction_removed", "user": user, "reaction": name}
        self.emit(event | {"item": item, "item_user": message.user.id}, message.channel.members)

    def _tell_of_hidden(self, channel: Channel, event: Json) -> None:
        self._tell_of_message(channel, event | {"hidden": True, "ts": f"{self.clock.elapsed:.6f}"})

    def _tell_of_message(self, channel: Channel, event: Json) -> None:
        scope = f"{SCOPE_OF[channel.kind]}:history"
        readers = [app.id for app in self.apps.values() if app.id in channel.members and scope in app.scopes]
        event = {"type": "message", **event, "channel": channel.id, "channel_type": channel.kind}
        self.emit(event, readers, subscription=MESSAGE_EVENT_OF[channel.kind])

    def message_json(self, message: Message, *, with_metadata: bool = True) -> Json:
        user = message.user
        found = {"type": "message", "user": user.id, "team": user.team, "ts": message.ts, **message.body}
        if user.is_bot:
            profile = {"id": user.bot_id, "app_id": user.app_id, "name": user.name, "team_id": user.team}
            found |= {"bot_id": user.bot_id, "app_id": user.app_id, "bot_profile": profile}
        if "metadata" in found and not with_metadata:
            found["metadata"] = {"event_type": found["metadata"]["event_type"]}
        if parent := message.channel.messages.get(message.thread_ts):
            found |= {"thread_ts": parent.ts, "parent_user_id": parent.user.id}
        if replies := message.replies:
            found |= {"thread_ts": message.ts, "reply_count": len(replies), "latest_reply": replies[-1].ts}
            found["reply_users"] = list(dict.fromkeys(reply.user.id for reply in replies))[:5]
        if message.files:
            found["files"] = [self.file_json(file) for file in message.files]
        if reactions := [(name, users) for name, users in message.reactions.items() if users]:
            found["reactions"] = [{"name": n, "users": [*u], "count": len(u)} for n, u in reactions]
        return found

    def file_json(self, file: File) -> Json:
        url = f"{self.base_url}/files-pri/{TEAM}-{file.id}"
        return {
            "id": file.id,
            "name": file.name,
            "title": file.name,
            "user": file.user,
            "size": len(file.data or b""),
            "mode": "hosted",
            "file_access": "visible",
            "url_private": f"{url}/file",
            "url_private_download": f"{url}/download/file",
            "permalink": f"{WORKSPACE_URL}files/{file.user}/{file.id}/file",
            **file.more,
        }

    def shares_of(self, file: File) -> list[Message]:
        messages = (message for channel in self.channels.values() for message in channel.messages.values())
        return [message for message in messages if any(other is file for other in message.files)]


def permalink(channel_id: str, ts: str, thread_ts: str = "") -> str:
    in_thread = f"?thread_ts={thread_ts}&cid={channel_id}" if thread_ts else ""
    return f"{WORKSPACE_URL}archives/{channel_id}/p{ts.replace('.', '')}{in_thread}"
