"""Turns any kind of Discord message into text that keeps its meaning."""

import re
from collections.abc import Iterator
from typing import Protocol

from counsel.chat.discord import ids
from counsel.core.types import Attachment, Chat, Json, Message

_MENTION = re.compile(r"<(@!?|@&|#)([0-9]{1,20})>")
_LINK = re.compile(
    r"https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:@me|[0-9]+)/([0-9]{1,20}/[0-9]{1,20})"
)
_WRITTEN_TYPES = (0, 19, 20, 23)  # default, reply, and the answers to commands
_FORWARD = 1
_BUTTON, _TEXT_DISPLAY = 2, 10


class Names(Protocol):
    def channel_name(self, channel_id: str) -> str | None: ...

    def role(self, role_id: str) -> tuple[str, str | None] | None:
        """Its name, and the bot whose own role it is."""


def is_written(payload: Json) -> bool:
    """False for what Discord itself says: joins, pins, renamed threads."""
    return payload.get("type", 0) in _WRITTEN_TYPES


def read_message(payload: Json, chat: Chat, names: Names) -> Message:
    author = payload["author"]
    reference = payload.get("message_reference") or {}
    is_reply = reference.get("type", 0) != _FORWARD
    quoted = payload.get("referenced_message") if is_reply else None
    bodies = [payload, *(snapshot["message"] for snapshot in payload.get("message_snapshots") or ())]
    member, text = payload.get("member"), _text(payload, names)
    items = (item for row in payload.get("components") or () for item in row.get("components", ()))
    return Message(
        id=payload["id"],
        chat=chat,
        author_id=author["id"],
        author_name=author["username"],
        text=text,
        is_bot=bool(author.get("bot") or payload.get("webhook_id")),
        webhook_id=payload.get("webhook_id"),
        # The id of @everyone is the server's.
        author_roles=frozenset([*member["roles"], chat.server_id or ""] if member else ()),
        mentions=_mentions(payload, names),
        reply_to_id=reference.get("message_id") if is_reply else None,
        reply_to_author_id=quoted["author"]["id"] if quoted else None,
        quote=f"{quoted['author']['username']}: {_text(quoted, names)}" if quoted else "",
        attachments=tuple(_attachment(item) for body in bodies for item in body.get("attachments") or ()),
        quote_has_files=bool(quoted and (quoted.get("attachments") or quoted.get("message_snapshots"))),
        sent_at=ids.time_of(payload["id"]),
        markup=payload.get("content") or "",
        links=tuple(_LINK.findall(text)),
        is_edited=bool(payload.get("edited_timestamp")),
        button_ids=tuple(item["custom_id"] for item in items if "custom_id" in item),
        answers_a_click=bool(payload.get("interaction_metadata")),
        native=payload,
    )


def _attachment(item: Json) -> Attachment:
    kind = item.get("content_type") or "application/octet-stream"
    seconds = item.get("duration_secs") or 0
    return Attachment(item["id"], item["filename"], item["size"], kind, item["url"], seconds=seconds)


def _users(payload: Json) -> dict[str, str]:
    return {user["id"]: user["username"] for user in payload.get("mentions") or ()}


def _mentions(payload: Json, names: Names) -> dict[str, str]:
    """Return the mentions that Discord counts and the author wrote.

    That leaves out those inside code, and the ping of a reply.
    """
    users, found = _users(payload), {}
    written = "\n".join([payload.get("content") or "", *_components(payload.get("components") or [])])
    for sigil, id_ in _MENTION.findall(written):
        if sigil == "@&":
            if (role := names.role(id_)) and role[1]:
                found[role[1]] = role[0]
        elif sigil != "#" and id_ in users:
            found[id_] = users[id_]
    return found


def _text(payload: Json, names: Names) -> str:
    users = _users(payload)

    def name(mention: re.Match[str]) -> str:
        sigil, id_ = mention.groups()
        if sigil == "#":
            found = names.channel_name(id_)
            return f"#{found} ({id_})" if found else mention[0]
        role = names.role(id_) if sigil == "@&" else None
        found = role[0] if role else users.get(id_)
        return f"@{found}" if found else mention[0]

    return _MENTION.sub(name, "\n".join(filter(None, _parts(payload, names))))


def _parts(payload: Json, names: Names) -> Iterator[str]:
    yield payload.get("content") or ""
    for embed in payload.get("embeds") or ():
        yield "[embed] " + "\n".join(filter(None, _embed(embed)))
    yield from _components(payload.get("components") or [])
    if poll := payload.get("poll"):
        answers = " | ".join(answer["poll_media"].get("text") or "" for answer in poll["answers"])
        yield f"[poll] {poll['question'].get('text')}: {answers}"
    for sticker in payload.get("sticker_items") or ():
        yield f"[sticker] {sticker['name']}"
    for snapshot in payload.get("message_snapshots") or ():
        yield f"[forwarded] {_text(snapshot['message'], names)}"


def _embed(embed: Json) -> Iterator[str | None]:
    yield (embed.get("author") or {}).get("name")
    yield from (embed.get(key) for key in ("title", "url", "description"))
    yield from (f"{field['name']}: {field['value']}" for field in embed.get("fields") or ())
    yield (embed.get("image") or {}).get("url")
    yield (embed.get("footer") or {}).get("text")


def _components(components: list[Json]) -> Iterator[str]:
    for component in components:
        if component.get("type") == _TEXT_DISPLAY:
            yield component["content"]
        elif component.get("type") == _BUTTON:
            yield " ".join(filter(None, ("[button]", component.get("label"), component.get("url"))))
        elif options := component.get("options"):
            yield "[menu] " + " | ".join(option["label"] for option in options)
        elif media := component.get("media") or component.get("file"):
            yield " ".join(filter(None, ("[media]", component.get("description"), media["url"])))
        accessory = [component["accessory"]] if "accessory" in component else []
        yield from _components([*component.get("components", ()), *component.get("items", ()), *accessory])
