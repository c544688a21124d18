"""The methods of the Web API. `conversations_info` answers `conversations.info`, and so on."""

import asyncio
import base64
import mimetypes
import re
from collections.abc import Callable, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any, TypeVar

from counsel.core.types import Json
from counsel.testing.slack import text
from counsel.testing.slack.interactions import Interactions
from counsel.testing.slack.sockets import Sockets
from counsel.testing.slack.world import (
    SCOPE_OF,
    TEAM,
    WORKSPACE_URL,
    ApiError,
    App,
    Channel,
    File,
    Message,
    World,
    permalink,
)

T = TypeVar("T")

# The scope that each method needs. Where that depends on the conversation, the method checks it.
SCOPES: dict[str, str | None] = {
    **dict.fromkeys(["auth.test", "apps.connections.open", "chat.getPermalink", "views.open"]),
    **dict.fromkeys(["users.conversations", "conversations.list", "conversations.info"]),
    **dict.fromkeys(f"conversations.{verb}" for verb in ("history", "replies", "members", "open")),
    **dict.fromkeys(f"conversations.{verb}" for verb in ("create", "invite", "setTopic", "setPurpose")),
    "conversations.join": "channels:join",
    **dict.fromkeys(["users.info", "users.list", "bots.info"], "users:read"),
    **dict.fromkeys(["usergroups.list", "usergroups.users.list"], "usergroups:read"),
    "team.info": "team:read",
    **{f"chat.{verb}": "chat:write" for verb in ("postMessage", "postEphemeral", "update", "delete")},
    **dict.fromkeys(["reactions.add", "reactions.remove"], "reactions:write"),
    "reactions.get": "reactions:read",
    **{
        f"files.{verb}": "files:write"
        for verb in ("getUploadURLExternal", "completeUploadExternal", "delete")
    },
    "files.info": "files:read",
}
_MANAGING = {"channel": "channels:manage", "group": "groups:write", "im": "im:write", "mpim": "mpim:write"}
_TYPES = {"public_channel": "channel", "private_channel": "group", "im": "im", "mpim": "mpim"}
ALL_SCOPES = frozenset(
    {*filter(None, SCOPES.values()), *_MANAGING.values(), "commands", "app_mentions:read"}
    | {f"{prefix}:{what}" for prefix in SCOPE_OF.values() for what in ("read", "history")}
)
_SHARING_TAKES = 0.05


class Arguments(dict[str, Any]):
    def __missing__(self, key: str) -> Any:
        problem = f"[ERROR] missing required field: {key}"
        raise ApiError("invalid_arguments", response_metadata={"messages": [problem]})

    def flag(self, key: str) -> bool:
        return self.get(key) in (True, "1", "true")

    def items_of(self, key: str) -> list[str]:
        return list(self[key]) if isinstance(self[key], list) else self[key].split(",")


def need(app: App, scope: str | None) -> None:
    if scope and scope not in app.scopes:
        raise ApiError("missing_scope", needed=scope, provided=",".join(sorted(app.scopes)))


def new_file(world: World, name: str, user: str) -> File:
    kind = {"mimetype": mimetypes.guess_type(name)[0] or "application/octet-stream"}
    file = File(world.new_id("F"), name, user, more=kind | {"filetype": name.rpartition(".")[2]})
    world.files[file.id] = file
    return file


class Methods:
    def __init__(self, world: World, sockets: Sockets, interactions: Interactions) -> None:
        self._world, self._sockets, self._interactions = world, sockets, interactions
        self.largest_page = 50  # Slack may give fewer items than were asked for
        self.files_being_shared = 0

    def answer(self, app: App, method: str, arguments: Arguments) -> Json:
        need(app, SCOPES[method])
        name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=URL)|\.", "_", method).lower()
        return {"ok": True, **(getattr(self, name)(app, arguments) or {})}

    def auth_test(self, app: App, _: Arguments) -> Json:
        workspace = {"url": WORKSPACE_URL, "team": "Local workspace", "team_id": TEAM}
        return workspace | {"user": app.name, "user_id": app.id, "bot_id": app.bot_id}

    def team_info(self, *_: object) -> Json:
        return {"team": {"id": TEAM, "name": "Local workspace", "domain": "local-workspace"}}

    def apps_connections_open(self, app: App, _: Arguments) -> Json:
        if "connections:write" not in app.app_scopes:
            raise ApiError("missing_scope", needed="connections:write", provided=",".join(app.app_scopes))
        return {"url": self._sockets.new_url(app)}

    def users_info(self, _: App, arguments: Arguments) -> Json:
        return {"user": _found(self._world.users.get(arguments["user"]), "user_not_found").to_json()}

    def users_list(self, _: App, arguments: Arguments) -> Json:
        users, more = self._page([u for u in self._world.users.values() if u.team == TEAM], arguments)
        return {"members": [user.to_json() for user in users], **more}

    def users_conversations(self, app: App, arguments: Arguments) -> Json:
        return self._list(app, arguments, lambda channel: arguments.get("user", app.id) in channel.members)

    def bots_info(self, _: App, arguments: Arguments) -> Json:
        bots = (user for user in self._world.users.values() if user.bot_id == arguments["bot"])
        bot = _found(next(bots, None), "bot_not_found")
        ids = {"id": bot.bot_id, "app_id": bot.app_id, "user_id": bot.id}
        return {"bot": ids | {"name": bot.name, "deleted": bot.is_deleted}}

    def usergroups_list(self, _: App, arguments: Arguments) -> Json:
        with_users = arguments.flag("include_users")
        return {"usergroups": [group.to_json(with_users=with_users) for group in self._world.groups.values()]}

    def usergroups_users_list(self, _: App, arguments: Arguments) -> Json:
        return {"users": [*_found(self._world.groups.get(arguments["usergroup"]), "no_such_subteam").users]}

    def conversations_list(self, app: App, arguments: Arguments) -> Json:
        return self._list(app, arguments, lambda _: True)

    def conversations_info(self, app: App, arguments: Arguments) -> Json:
        channel = self._channel(app, arguments["channel"], "read")
        count = {"num_members": len(channel.members)} if arguments.flag("include_num_members") else {}
        return {"channel": channel.to_json(app.id) | count}

    def conversations_members(self, app: App, arguments: Arguments) -> Json:
        members, more = self._page(self._channel(app, arguments["channel"], "read").members, arguments)
        return {"members": members, **more}

    def conversations_history(self, app: App, arguments: Arguments) -> Json:
        """Newest first, without the replies in threads. With `oldest` alone, the pages go forward in time."""
        channel = self._joined(app, arguments["channel"], "history")
        on_top = [m for m in channel.messages.values() if not m.thread_ts and not m.only_for]
        is_forward = bool(_moment(arguments, "oldest") and not _moment(arguments, "latest"))
        page, more = self._page_of_messages(on_top, arguments, is_forward=is_forward)
        return self._listing(page[::-1] if is_forward else page, arguments) | more

    def conversations_replies(self, app: App, arguments: Arguments) -> Json:
        """Oldest first. The first message of the thread heads every page, whatever the range."""
        channel = self._joined(app, arguments["channel"], "history")
        first = self._message(channel, arguments["ts"], "thread_not_found")
        page, more = self._page_of_messages(first.replies, arguments, is_forward=True)
        return self._listing([first, *page], arguments) | more

    def conversations_open(self, app: App, arguments: Arguments) -> Json:
        users = [_found(self._world.users.get(id_), "user_not_found") for id_ in arguments.items_of("users")]
        need(app, _MANAGING["im" if len(users) == 1 else "mpim"])
        if len(users) == 1 and (users[0].is_bot or users[0].is_deleted):
            raise ApiError("cannot_dm_bot" if users[0].is_bot else "user_disabled")
        channel = self._world.direct([app.id, *(user.id for user in users)])
        return {"channel": channel.to_json(app.id) if arguments.flag("return_im") else {"id": channel.id}}

    def conversations_join(self, app: App, arguments: Arguments) -> Json:
        channel = self._channel(app, arguments["channel"])
        if channel.kind != "channel" or channel.is_archived:
            raise ApiError("is_archived" if channel.is_archived else "method_not_supported_for_channel_type")
        self._world.join(channel, app.id)
        return {"channel": channel.to_json(app.id)}

    def conversations_create(self, app: App, arguments: Arguments) -> Json:
        name, kind = arguments["name"], "group" if arguments.flag("is_private") else "channel"
        need(app, _MANAGING[kind])
        if not re.fullmatch(r"[a-z0-9_-]{1,80}", name):
            raise ApiError("invalid_name_maxlength" if len(name) > 80 else "invalid_name_specials")
        if any(channel.name == name for channel in self._world.channels.values()):
            raise ApiError("name_taken")
        return {"channel": self._world.add_channel(name, kind, [app.id]).to_json(app.id)}

    def conversations_invite(self, app: App, arguments: Arguments) -> Json:
        channel, users = self._managed(app, arguments), arguments.items_of("users")
        for user in users:  # one bad id, and nobody is invited
            if _found(self._world.users.get(user), "user_not_found").id in channel.members:
                raise ApiError("cant_invite_self" if user == app.id else "already_in_channel")
        for user in users:
            self._world.join(channel, user)
        return {"channel": channel.to_json(app.id)}

    def conversations_set_topic(self, app: App, arguments: Arguments) -> None:
        self._managed(app, arguments).topic = arguments["topic"]

    def conversations_set_purpose(self, app: App, arguments: Arguments) -> None:
        self._managed(app, arguments).purpose = arguments["purpose"]

    def chat_post_message(self, app: App, arguments: Arguments) -> Json:
        message = self._world.post(self._draft(app, arguments))
        return {"channel": message.channel.id, "ts": message.ts, "message": self._world.message_json(message)}

    def chat_post_ephemeral(self, app: App, arguments: Arguments) -> Json:
        message = self._draft(app, arguments)
        if arguments["user"] not in message.channel.members:
            raise ApiError("user_not_in_channel")
        message.only_for = arguments["user"]
        parent = message.channel.messages.get(message.thread_ts)
        if parent is None or parent.replies:  # in a thread that has not begun, Slack shows nothing
            self._interactions.note(self._world.post(message))
        return {"message_ts": message.ts}

    def chat_update(self, app: App, arguments: Arguments) -> Json:
        """Metadata stays unless it is given. New text without blocks removes the blocks."""
        message, content = self._own(app, arguments, "cant_update_message"), text.sent(arguments)
        if len(arguments.get("text") or "") > 4000:
            raise ApiError("msg_too_long")
        if not content.shown and "blocks" not in content.fields and not arguments.get("file_ids"):
            raise ApiError("no_text")
        body = {key: value for key, value in message.body.items() if key != "blocks"}
        if "metadata" in arguments:
            body.pop("metadata", None)
            body |= text.kept_metadata(arguments["metadata"]) if arguments["metadata"] else {}
        ids = arguments.items_of("file_ids") if arguments.get("file_ids") else []
        files = [self._file(app, file_id) for file_id in ids] or message.files

        def update() -> None:
            edited = {"user": app.id, "ts": f"{self._world.clock.elapsed:.6f}"}
            message.body = body | content.fields | {"edited": edited}
            message.shown, message.files = content.shown, files

        self._world.change(message, update)
        self._interactions.note(message)
        return {"channel": message.channel.id, "ts": message.ts, "message": self._world.message_json(message)}

    def chat_delete(self, app: App, arguments: Arguments) -> Json:
        self._world.delete(self._own(app, arguments, "cant_delete_message"))
        return {"channel": arguments["channel"], "ts": arguments["ts"]}

    def chat_get_permalink(self, app: App, arguments: Arguments) -> Json:
        message = self._message(self._channel(app, arguments["channel"]), arguments["message_ts"])
        return {"permalink": permalink(message.channel.id, message.ts, message.thread_ts)}

    def reactions_add(self, app: App, arguments: Arguments, *, adds: bool = True) -> None:
        message = self._message(self._joined(app, arguments["channel"]), arguments["timestamp"])
        if not re.fullmatch(r"[a-z0-9_+'-]+(::skin-tone-[2-6])?", arguments["name"]):
            raise ApiError("invalid_name")
        self._world.react(message, arguments["name"], app.id, adds=adds)

    def reactions_remove(self, app: App, arguments: Arguments) -> None:
        self.reactions_add(app, arguments, adds=False)

    def reactions_get(self, app: App, arguments: Arguments) -> Json:
        message = self._message(self._joined(app, arguments["channel"]), arguments["timestamp"])
        return {"type": "message", "message": self._world.message_json(message, with_metadata=False)}

    def files_get_upload_url_external(self, app: App, arguments: Arguments) -> Json:
        if int(arguments["length"]) < 1:
            raise ApiError("invalid_arguments", response_metadata={"messages": ["[ERROR] length is 0"]})
        file = new_file(self._world, arguments["filename"], app.id)
        return {"upload_url": f"{self._world.base_url}/upload/v1/{file.id}", "file_id": file.id}

    def files_complete_upload_external(self, app: App, arguments: Arguments) -> Json:
        """Works once for a file. The message comes a moment later, and the answer does not name it."""
        files = [self._file(app, item["id"]) for item in arguments["files"]]
        if any(file.data is None or file.is_complete for file in files):
            raise ApiError("file_not_found")
        if arguments.get("channel_id"):
            comment = arguments.get("initial_comment")
            content = text.sent({"text": comment} if comment else {"blocks": arguments.get("blocks")})
            channel, bot = self._writable(app, arguments["channel_id"]), self._world.users[app.id]
            body, thread_ts = content.fields | {"subtype": "file_share"}, arguments.get("thread_ts", "")
            message = Message(channel, bot, body, content.shown, content.pinged, files, thread_ts=thread_ts)
            self.files_being_shared += 1
            asyncio.get_running_loop().call_later(_SHARING_TAKES, self._share, message)
        for file, item in zip(files, arguments["files"], strict=True):
            file.is_complete, file.more["title"] = True, item.get("title") or file.name
        return {"files": [self._world.file_json(file) | {"shares": {}} for file in files]}

    def files_info(self, app: App, arguments: Arguments) -> Json:
        file = self._file(app, arguments["file"])
        shares: Json = {}
        for message in self._world.shares_of(file):
            side = shares.setdefault("public" if message.channel.kind == "channel" else "private", {})
            in_thread = {"thread_ts": message.thread_ts} if message.thread_ts else {}
            side.setdefault(message.channel.id, []).append({"ts": message.ts, **in_thread})
        return {"file": self._world.file_json(file) | {"shares": shares}}

    def files_delete(self, app: App, arguments: Arguments) -> None:
        if self._file(app, arguments["file"]).user != app.id:
            raise ApiError("cant_delete_file")
        del self._world.files[arguments["file"]]

    def views_open(self, app: App, arguments: Arguments) -> Json:
        return {"view": self._interactions.open_view(app, arguments["trigger_id"], arguments["view"])}

    def may_read(self, app: App, file: File) -> bool:
        return file.user == app.id or any(app.id in m.channel.members for m in self._world.shares_of(file))

    def _share(self, message: Message) -> None:
        with self._world.lock:
            self._world.post(message)
            self.files_being_shared -= 1

    def _file(self, app: App, file_id: str) -> File:
        file = self._world.files.get(file_id)
        return _found(file if file and self.may_read(app, file) else None, "file_not_found")

    def _draft(self, app: App, arguments: Arguments) -> Message:
        channel, content = self._writable(app, arguments["channel"]), text.sent(arguments)
        if not content.shown and "blocks" not in content.fields:
            raise ApiError("no_text")
        body = content.fields | (
            text.kept_metadata(arguments["metadata"]) if arguments.get("metadata") else {}
        )
        message = Message(channel, self._world.users[app.id], body, content.shown, content.pinged)
        message.thread_ts = arguments.get("thread_ts") or ""
        return message

    def _channel(self, app: App, channel_id: str, scope: str = "") -> Channel:
        """To an app, a private conversation that it is not in does not exist."""
        channel = self._world.channels.get(channel_id)
        if not channel or not _is_visible(channel, app):
            raise ApiError("channel_not_found")
        need(app, scope and f"{SCOPE_OF[channel.kind]}:{scope}")
        return channel

    def _joined(self, app: App, channel_id: str, scope: str = "") -> Channel:
        channel = self._channel(app, channel_id, scope)
        return _found(channel if app.id in channel.members else None, "not_in_channel")

    def _writable(self, app: App, channel_id: str) -> Channel:
        is_user = channel_id in self._world.users
        channel = self._world.direct([app.id, channel_id]) if is_user else self._joined(app, channel_id)
        if channel.is_archived or app.id in channel.may_not_post:
            raise ApiError("is_archived" if channel.is_archived else "restricted_action")
        return channel

    def _managed(self, app: App, arguments: Arguments) -> Channel:
        channel = self._joined(app, arguments["channel"])
        need(app, _MANAGING[channel.kind])
        return channel

    def _message(self, channel: Channel, ts: str, error: str = "message_not_found") -> Message:
        message = channel.messages.get(ts)
        return _found(message if message and not message.only_for else None, error)

    def _own(self, app: App, arguments: Arguments, error: str) -> Message:
        message = self._message(self._channel(app, arguments["channel"]), arguments["ts"])
        return _found(message if message.user.id == app.id else None, error)

    def _list(self, app: App, arguments: Arguments, is_wanted: Callable[[Channel], bool]) -> Json:
        names = arguments.items_of("types") if arguments.get("types") else ["public_channel"]
        kinds = [_found(_TYPES.get(name), "invalid_types") for name in names]
        for kind in kinds:
            need(app, f"{SCOPE_OF[kind]}:read")
        seen = [c for c in self._world.channels.values() if c.kind in kinds and _is_visible(c, app)]
        page, more = self._page([channel for channel in seen if is_wanted(channel)], arguments)
        # Archived channels are left out after paging, so a page may be empty although more follow.
        kept = [c for c in page if not (c.is_archived and arguments.flag("exclude_archived"))]
        return {"channels": [channel.to_json(app.id) for channel in kept], **more}

    def _page(self, items: Sequence[T], arguments: Arguments) -> tuple[list[T], Json]:
        start = int(_position(arguments))
        end = start + self._page_size(arguments)
        return [*items[start:end]], _cursor(str(end) if end < len(items) else "")

    def _page_of_messages(
        self, messages: list[Message], arguments: Arguments, *, is_forward: bool
    ) -> tuple[list[Message], Json]:
        oldest, latest = _moment(arguments, "oldest"), _moment(arguments, "latest") or Decimal("inf")
        ends, start = (oldest, latest) if arguments.flag("inclusive") else (), _position(arguments)

        def is_in_range(ts: Decimal) -> bool:
            is_ahead = not start or (ts >= start if is_forward else ts <= start)
            return is_ahead and (oldest < ts < latest or ts in ends)

        found = [m for m in (messages if is_forward else messages[::-1]) if is_in_range(Decimal(m.ts))]
        size = self._page_size(arguments)
        has_more = len(found) > size
        return found[:size], {"has_more": has_more} | (_cursor(found[size].ts) if has_more else {})

    def _page_size(self, arguments: Arguments) -> int:
        return min(int(arguments.get("limit") or 100), self.largest_page)

    def _listing(self, messages: list[Message], arguments: Arguments) -> Json:
        whole = arguments.flag("include_all_metadata")
        return {"messages": [self._world.message_json(message, with_metadata=whole) for message in messages]}


def _is_visible(channel: Channel, app: App) -> bool:
    return channel.kind == "channel" or app.id in channel.members


def _found(value: T | None, error: str) -> T:
    if value is None:
        raise ApiError(error)
    return value


def _cursor(position: str) -> Json:
    return {"response_metadata": {"next_cursor": base64.b64encode(position.encode()).decode()}}


def _position(arguments: Arguments) -> Decimal:
    try:
        return Decimal(base64.b64decode(arguments.get("cursor") or "", validate=True).decode() or 0)
    except (ValueError, InvalidOperation):
        raise ApiError("invalid_cursor") from None


def _moment(arguments: Arguments, key: str) -> Decimal:
    if not re.fullmatch(r"\d+(\.\d{1,6})?", given := str(arguments.get(key) or 0)):
        raise ApiError(f"invalid_ts_{key}")
    return Decimal(given)
