"""Turns a post into the JSON of Discord's messages."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from counsel.core import markup
from counsel.core.components import NOBODY, Button, Menu, Pings, Row
from counsel.core.splitting import fit, split_post
from counsel.core.types import Json, Post, Upload

_ROW, _BUTTON, _MENU = 1, 2, 3
_STYLES = {"primary": 1, "secondary": 2, "success": 3, "danger": 4}
_SILENT = 1 << 12


def render(post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
    """Counsel's markup for mentions and times is the same as Discord's, so the text is only split."""
    if post.pings_author and not post.reply_to:
        post = replace(post, text=f"{post.text}\n{markup.person(post.pings_author)}")
    texts, files = split_post(post)
    common = {"allowed_mentions": allowed_mentions(post.pings or NOBODY), "flags": _SILENT * post.silent}
    bodies: list[Json] = [{"content": text, **common} for text in finish(texts) or [""]]
    if post.reply_to:
        bodies[0]["message_reference"] = {"message_id": post.reply_to, "fail_if_not_exists": False}
        bodies[0]["allowed_mentions"] = bodies[0]["allowed_mentions"] | {
            "replied_user": bool(post.pings_author)
        }
    if post.components:
        bodies[-1]["components"] = components(post.components)
    return bodies, files


def allowed_mentions(pings: Pings) -> Json:
    kinds = ["users"] * pings.any_person + ["everyone"] * pings.everyone
    people = {} if pings.any_person else {"users": list(pings.people)}  # Discord refuses both together
    return {"parse": kinds, **people, "roles": list(pings.roles), "replied_user": False}


def components(rows: Sequence[Row]) -> list[Json]:
    return [{"type": _ROW, "components": list(map(component, row))} for row in rows]


def component(item: Button | Menu) -> Json:
    if isinstance(item, Menu):
        options = [{"label": fit(label, 100), "value": str(index)} for index, label in enumerate(item.labels)]
        return {"type": _MENU, "custom_id": item.id, "options": options, "max_values": len(options)}
    button = {
        "type": _BUTTON,
        "label": fit(item.label, 80),
        "custom_id": item.id,
        "style": _STYLES[item.style],
    }
    return button | {"disabled": True} if item.is_disabled else button
