"""The values with which a run begins, and their names for each way to start one."""

from datetime import datetime

from counsel.chat.discord import permissions
from counsel.chat.discord.adapter import Discord
from counsel.core import clock
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import patterns
from counsel.features.chat.registry.definitions.entries import (
    MEMBER_EVENTS,
    ROLE_EVENTS,
    Modal,
    Schedule,
    Select,
    Starter,
    Trigger,
)
from counsel.runtime.runtime import Runtime

Values = dict[str, str]

FIXED = {
    "user": ("id", "name", "display_name", "mention"),
    "channel": ("id", "name", "mention", "parent_id"),
    "server": ("id", "name"),
    "message": ("id", "content", "link"),
    "select": ("value", "values"),
    "reaction": ("emoji",),
    "role": ("id", "name", "mention"),
    "time": ("now", "date", "time", "weekday", "unix"),
}
OPEN = ("form", "match", "args", "data", "session", "channel_session", "counters", "values")
"""Any name may follow these."""


def offered(starter: Starter) -> set[str]:
    """Roots, of which every name has a value, and single names."""
    found = {"server", "time", "counters", "values"}
    user, channel = {"user", "session"}, {"channel", "channel_session"}
    if isinstance(starter, Schedule):
        return found | channel if starter.channel_id else found
    found |= user
    if isinstance(starter, Trigger):
        if starter.event in MEMBER_EVENTS:
            return found | {"role"} if starter.event in ROLE_EVENTS else found
        if starter.match:
            found |= {f"match.{name}" for name in patterns.group_names(starter.match)}
        extras = {"message": {"message"}, "thread": set()}
        return found | channel | extras.get(starter.event, {"reaction", "message.id", "message.link"})
    found |= {*channel, "message", "data"}
    if isinstance(starter, Modal):
        return found | {f"form.{field.key}" for field in starter.fields}
    return found | {"select"} if isinstance(starter, Select) else found


def under(root: str, values: Json) -> Values:
    return {f"{root}.{name}": str(value) for name, value in values.items() if value is not None}


def of_user(user: Json, member: Json | None = None) -> Values:
    shown = (member or {}).get("nick") or user.get("global_name") or user["username"]
    return under(
        "user",
        {"id": user["id"], "name": user["username"], "display_name": shown, "mention": f"<@{user['id']}>"},
    )


def of_channel(runtime: Runtime, channel_id: str | None, name: str | None = None) -> Values:
    if channel_id is None:
        return {}
    parent = next(iter(permissions.ancestors(Discord.of(runtime.chat).gateway, channel_id) or ()), None)
    name = name or Discord.of(runtime.chat).directory.channel_name(channel_id)
    return under(
        "channel", {"id": channel_id, "name": name, "mention": f"<#{channel_id}>", "parent_id": parent}
    )


def of_message(runtime: Runtime, channel_id: str, message_id: str, content: str | None = None) -> Values:
    link = f"https://discord.com/channels/{runtime.config.team.server}/{channel_id}/{message_id}"
    return under("message", {"id": message_id, "content": content, "link": link})


def of_server(runtime: Runtime) -> Values:
    guild = Discord.of(runtime.chat).gateway.guild
    return under("server", {"id": runtime.config.team.server, "name": guild and guild.name})


def time_of(runtime: Runtime, name: str) -> str | None:
    now = datetime.fromtimestamp(clock.now(), runtime.config.zone)
    formats = {"date": "%Y-%m-%d", "time": "%H:%M", "weekday": "%A"}
    exact = {"now": now.isoformat(timespec="seconds"), "unix": str(int(now.timestamp()))}
    return now.strftime(formats[name]) if name in formats else exact.get(name)


def who(values: Values) -> str:
    return f"{values['user.name']} ({values['user.id']})"
