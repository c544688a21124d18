"""Turns a post into Slack's messages.

Slack rewrites a message's text: an emoji comes back as its name, for one. Each message therefore carries
its Markdown in its metadata, from which the agent and its teammates read it back exactly.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace

from counsel.chat.slack import mrkdwn
from counsel.core import markup
from counsel.core.components import NOBODY, Button, Menu, Pings, Row
from counsel.core.splitting import fit, split, split_post
from counsel.core.types import Json, Post, Upload

EVENT_TYPE = "counsel_post"
LONGEST_KEPT_LINE = 200  # in the metadata of a message whose whole Markdown does not fit there
_LISTS_OF_IDS = ("buttons", "files")
_SECTION = 3000
_LABEL = 75
_BUTTON_VALUE = 2000
_STYLES = {"primary": "primary", "success": "primary", "danger": "danger"}


def render(post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
    """The text stays Markdown until it is sent, since a mention may need a name from Slack."""
    if post.pings_author and not post.chat_id.startswith("D"):  # a reply by itself notifies nobody for sure
        post = replace(post, text=f"{post.text}\n{markup.person(post.pings_author)}")
    texts, files = split_post(post)
    common = {"pings": asdict(post.pings or NOBODY), "reply_to": post.reply_to}
    bodies: list[Json] = [{"content": text, **common} for text in finish(texts) or [""]]
    if post.components:
        bodies[-1] |= {"controls": controls(post.components, post.chat_id), "ids": ids_of(post.components)}
    return bodies, files


def message(text: str, pings: Pings, names: mrkdwn.Names, control_blocks: Sequence[Json] = ()) -> Json:
    """Return `text`, which notifications show, and `blocks`."""
    sections = list(_sections(text, pings, names))
    # Without `verbatim`, Slack would make a real mention of a plain @channel.
    blocks = [
        {"type": "section", "text": {"type": "mrkdwn", "text": section, "verbatim": True}, "expand": True}
        for section in sections
    ]
    return {"text": sections[0] if sections else "…", "blocks": [*blocks, *control_blocks]}


def metadata(text: str, **facts: object) -> Json:
    """Slack's published types allow no list of texts here, so each id in a list becomes an object."""
    payload: Json = {"markdown": text, **{name: fact for name, fact in facts.items() if fact}}
    payload |= {name: [{"id": id_} for id_ in payload[name]] for name in _LISTS_OF_IDS if name in payload}
    return {"event_type": EVENT_TYPE, "event_payload": payload}


def facts_of(payload: Json) -> Json:
    """Return what `metadata` put on a message. Any app can write the same, so check the author first."""
    found = payload.get("metadata") or {}
    facts: Json = (found.get("event_payload") or {}) if found.get("event_type") == EVENT_TYPE else {}
    lists: Json = {
        name: facts[name] if isinstance(facts[name], list) else [] for name in _LISTS_OF_IDS if name in facts
    }
    return facts | {
        name: [str(item.get("id")) for item in items if isinstance(item, dict)]
        for name, items in lists.items()
    }


def controls(rows: Sequence[Row], chat_id: str, private_text: str = "") -> list[Json]:
    """Return the blocks for buttons and menus. Slack has no disabled button, so those are left out.

    A click on a private answer tells neither its thread nor its text, so the blocks carry both.
    """
    blocks: list[Json] = []
    for row in rows:
        buttons = [item for item in row if isinstance(item, Button) and not item.is_disabled]
        if buttons:
            blocks.append({"type": "actions", "elements": [_button(item, private_text) for item in buttons]})
        blocks += [_menu(item) for item in row if isinstance(item, Menu)]
    return [{**block, "block_id": f"{chat_id}:{number}"} for number, block in enumerate(blocks)]


def controls_of(payload: Json) -> list[Json]:
    return [block for block in payload.get("blocks") or () if "elements" in block or "accessory" in block]


def text_blocks_of(payload: Json) -> list[Json]:
    return [block for block in payload.get("blocks") or () if block not in controls_of(payload)]


def ids_of(rows: Sequence[Row]) -> list[str]:
    return [item.id for row in rows for item in row]


def plain(text: str, limit: int = _LABEL) -> Json:
    return {"type": "plain_text", "text": fit(text, limit) or "…"}


def _sections(text: str, pings: Pings, names: mrkdwn.Names) -> Iterator[str]:
    """Escaping makes a text longer, so it is halved until each piece fits a block."""
    converted = mrkdwn.from_markdown(text, pings, names)
    if len(converted) > _SECTION:
        for piece in split(text, len(text) // 2 + 20):
            yield from _sections(piece, pings, names)
    elif converted.strip():
        yield converted


def _button(button: Button, value: str) -> Json:
    optional = {"style": _STYLES.get(button.style), "value": fit(value, _BUTTON_VALUE)}
    element = {"type": "button", "text": plain(button.label), "action_id": button.id}
    return element | {name: given for name, given in optional.items() if given}


def _menu(menu: Menu) -> Json:
    """Beside a section, Slack sends the choice once it is confirmed, and not at each tick."""
    options = [{"text": plain(label), "value": str(index)} for index, label in enumerate(menu.labels)]
    select = {"type": "multi_static_select", "action_id": menu.id, "options": options}
    return {"type": "section", "text": plain("Choose any:"), "accessory": select}
