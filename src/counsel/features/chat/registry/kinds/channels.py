"""Kinds that change channels, categories, threads and their permissions."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from counsel.chat.discord.permissions import bits
from counsel.config.values import AnyCase, Many, Section
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.fields import Id, MessageId, Name, Permissions, at_most
from counsel.features.chat.registry.kinds import dangers
from counsel.features.chat.registry.kinds.messages import with_pings
from counsel.features.chat.registry.kinds.table import kind
from counsel.features.chat.registry.run import Run
from counsel.features.chat.registry.server import CHANNEL, CHANNEL_TYPES

Topic = Annotated[str, at_most(1024)]
Slowmode = Annotated[int, Field(ge=0, le=21600)]
Position = Annotated[int, Field(ge=0, le=500)]

_MADE = ("id", "name", "mention")
_HOLDER = ("role_id", "user_id")
_OVERWRITE = CHANNEL + "/permissions/{holder_id}"
_BOT_KEEPS = ("view_channel", "send_messages", "read_message_history")
_ANNOUNCEMENT_THREAD, _PUBLIC_THREAD, _PRIVATE_THREAD = 10, 11, 12
_MEDIA = 16  # a forum for pictures


class Overwrite(Section):
    role_id: Id | None = None
    user_id: Id | None = None
    allow: Permissions = ()
    deny: Permissions = ()

    @model_validator(mode="after")
    def _has_one_holder(self) -> Self:
        if bool(self.role_id) == bool(self.user_id):
            raise ValueError("give either role_id or user_id. The server's id is that of @everyone")
        return self

    @property
    def id(self) -> str:
        return self.role_id or self.user_id or ""


Overwrites = Annotated[tuple[Overwrite, ...], Field(max_length=100)]


def given(**values: Any) -> Json:
    return {key: value for key, value in values.items() if value is not None}


def _overwrite(holder: str, is_member: bool, allow: int = 0, deny: int = 0) -> Json:
    return {"id": holder, "type": int(is_member), "allow": str(allow), "deny": str(deny)}


def _made(channel: Json) -> Json:
    return {"id": channel["id"], "name": channel["name"], "mention": f"<#{channel['id']}>"}


async def _create(run: Run, body: Json, private: bool, overwrites: Overwrites) -> Json:
    wanted = {o.id: [bool(o.user_id), bits(o.allow), bits(o.deny)] for o in overwrites}
    if private:
        everyone = wanted.setdefault(run.server.id, [False, 0, 0])
        everyone[1] &= ~bits(["view_channel"])
        everyone[2] |= bits(["view_channel"])
        wanted.setdefault(run.runtime.config.agent.bot_id, [True, 0, 0])[1] |= bits(_BOT_KEEPS)
    listed = [_overwrite(holder, bool(member), *sides) for holder, (member, *sides) in wanted.items()]
    return _made(
        await run.server.request("POST", "/channels", body | given(permission_overwrites=listed or None))
    )


async def _edit(run: Run, channel_id: str, position: int | None = None, **changes: Any) -> None:
    if body := given(**changes):
        await run.server.request("PATCH", CHANNEL, body, channel_id=channel_id)
    if position is not None:
        await run.server.request("PATCH", "/channels", [{"id": channel_id, "position": position}])


def _holder(role_id: str | None, user_id: str | None) -> str:
    if role_id and user_id:
        raise CounselError("Give either role_id or user_id.")
    return role_id or user_id or ""


@kind(gives=_MADE, makes="structure", risks=dangers.of_new_overwrites)
async def channel_create(
    run: Run,
    name: Name,
    type: AnyCase[Literal["text", "voice", "announcement", "stage", "forum"]] = "text",
    parent_id: Id | None = None,
    topic: Topic | None = None,
    private: bool = False,
    overwrites: Overwrites = (),
    slowmode: Slowmode | None = None,
) -> Json:
    """`private` hides it from all but the bot and those whom `overwrites` allow view_channel."""
    body = given(
        name=name, type=CHANNEL_TYPES[type], parent_id=parent_id, topic=topic, rate_limit_per_user=slowmode
    )
    return await _create(run, body, private, overwrites)


@kind(target="channel_id", one_of=("name", "topic", "parent_id", "slowmode", "position"), is_repeatable=True)
async def channel_edit(
    run: Run,
    channel_id: Id,
    name: Name | None = None,
    topic: Topic | None = None,
    parent_id: Id | None = None,
    slowmode: Slowmode | None = None,
    position: Position | None = None,
) -> None:
    """Change what is given. `slowmode` is in seconds."""
    await _edit(
        run, channel_id, position, name=name, topic=topic, parent_id=parent_id, rate_limit_per_user=slowmode
    )


@kind(target="channel_id", deletes=True)
async def channel_delete(run: Run, channel_id: Id) -> None:
    """Delete a channel with its messages."""
    await run.server.request("DELETE", CHANNEL, channel_id=channel_id)


@kind(gives=_MADE, makes="structure", risks=dangers.of_new_overwrites)
async def category_create(run: Run, name: Name, private: bool = False, overwrites: Overwrites = ()) -> Json:
    """A category holds up to 50 channels."""
    return await _create(run, {"name": name, "type": CHANNEL_TYPES["category"]}, private, overwrites)


@kind(target="category_id", one_of=("name", "position"), is_repeatable=True)
async def category_edit(
    run: Run, category_id: Id, name: Name | None = None, position: Position | None = None
) -> None:
    """Rename or move a category."""
    await _edit(run, category_id, position, name=name)


@kind(target="category_id", deletes=True)
async def category_delete(run: Run, category_id: Id) -> None:
    """Delete a category. Its channels stay."""
    await channel_delete(run, category_id)


@kind(gives=_MADE, makes="structure")
async def thread_create(
    run: Run,
    name: Name,
    channel_id: Id = "{{channel.id}}",
    message_id: MessageId | None = None,
    private: bool = False,
    members: Annotated[Many[Id], Field(max_length=25)] = (),
    content: Annotated[str, at_most(2000, blank=False)] | None = None,
    tags: Annotated[Many[Id], Field(max_length=5)] = (),
) -> Json:
    """Start a thread, on a message if one is given. A forum needs `content`, and takes the ids of `tags`."""
    sort = (await run.server.channel(channel_id))["type"]
    is_forum = sort in (CHANNEL_TYPES["forum"], _MEDIA)
    if is_forum != bool(content) or (tags and not is_forum) or (private and (message_id or is_forum)):
        raise CounselError(
            "`content` and `tags` are for forums, which need `content`. A private thread has no message."
        )
    if message_id:
        path = CHANNEL + "/messages/{message_id}/threads"
        thread = await run.server.request(
            "POST", path, {"name": name}, channel_id=channel_id, message_id=message_id
        )
    else:
        public = _ANNOUNCEMENT_THREAD if sort == CHANNEL_TYPES["announcement"] else _PUBLIC_THREAD
        body: Json = {"name": name, "type": _PRIVATE_THREAD if private else public}
        if content:
            body = given(name=name, message=with_pings(run, content), applied_tags=tags or None)
        thread = await run.server.request("POST", CHANNEL + "/threads", body, channel_id=channel_id)
    for member in members:
        await run.server.request(
            "PUT", CHANNEL + "/thread-members/{user_id}", channel_id=thread["id"], user_id=member
        )
    return _made(thread)


@kind(target="thread_id", one_of=("name", "archived", "locked"), is_repeatable=True)
async def thread_edit(
    run: Run,
    thread_id: Id,
    name: Name | None = None,
    archived: bool | None = None,
    locked: bool | None = None,
) -> None:
    """Rename, archive or lock a thread."""
    await _edit(run, thread_id, name=name, archived=archived, locked=locked)


@kind(target="thread_id", deletes=True)
async def thread_delete(run: Run, thread_id: Id) -> None:
    """Delete a thread with its messages."""
    await channel_delete(run, thread_id)


@kind(target="channel_id", one_of=_HOLDER, risks=dangers.of_overwrite, is_repeatable=True)
async def overwrite_set(
    run: Run,
    channel_id: Id,
    role_id: Id | None = None,
    user_id: Id | None = None,
    allow: Permissions = (),
    deny: Permissions = (),
) -> None:
    """Replace one role's or member's permissions in a channel or category."""
    body = _overwrite(holder := _holder(role_id, user_id), bool(user_id), bits(allow), bits(deny))
    await run.server.request("PUT", _OVERWRITE, body, channel_id=channel_id, holder_id=holder)


@kind(target="channel_id", one_of=_HOLDER, risks=dangers.of_overwrite)
async def overwrite_delete(
    run: Run, channel_id: Id, role_id: Id | None = None, user_id: Id | None = None
) -> None:
    """Remove one role's or member's overwrite."""
    await run.server.request("DELETE", _OVERWRITE, channel_id=channel_id, holder_id=_holder(role_id, user_id))
