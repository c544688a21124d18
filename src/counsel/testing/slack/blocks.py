"""The limits of Block Kit, which Slack checks in every message and form."""

import json
from collections.abc import Iterator
from typing import Any

from counsel.core.types import Json
from counsel.testing.slack.world import ApiError

MARKDOWN_LIMIT = 12_000  # for all of a message's markdown blocks together
_TEXT_LIMIT = 13_000  # undocumented: github.com/slackapi/bolt-js/issues/2509 has about this figure
_BLOCKS = {"actions", "context", "divider", "header", "image", "input", "rich_text", "section"}
# By the type of a block or element: the greatest length of each field. None of them may be empty.
_LONGEST = {
    "section": {"text": 3000, "fields": 10},
    "header": {"text": 150},
    "markdown": {"text": MARKDOWN_LIMIT},
    "actions": {"elements": 25},
    "context": {"elements": 10},
    "input": {"label": 2000, "hint": 2000},
    "table": {"rows": 100},
    "button": {"text": 75, "value": 2000, "url": 3000},
    "static_select": {"options": 100, "placeholder": 150},
    "multi_static_select": {"options": 100, "placeholder": 150},
    "checkboxes": {"options": 10},
    "radio_buttons": {"options": 10},
    "plain_text_input": {"placeholder": 150},
    "mrkdwn": {"text": 3000},
    "plain_text": {"text": 3000},
    "modal": {"title": 24, "submit": 24, "close": 24, "callback_id": 255},
    "option": {"text": 75, "value": 150, "description": 75},
}


def nodes_in(value: Any) -> Iterator[Json]:
    """Every block, element and text object, outermost first."""
    if isinstance(value, dict):
        yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from nodes_in(item)


def check_message(blocks: Any) -> None:
    if not isinstance(blocks, list):
        raise ApiError("invalid_blocks_format")
    if problems := [*_problems(blocks, 50, _BLOCKS | {"markdown", "table"})]:
        raise ApiError("invalid_blocks", errors=problems, response_metadata={"messages": problems})
    texts = [node for node in nodes_in(blocks) if isinstance(node.get("text"), str)]
    in_markdown = sum(len(node["text"]) for node in texts if node.get("type") == "markdown")
    if in_markdown > MARKDOWN_LIMIT or sum(len(node["text"]) for node in texts) > _TEXT_LIMIT:
        raise ApiError("msg_blocks_too_long")


def check_view(view: Json) -> None:
    blocks = view.get("blocks", [])
    problems = [*_problems(blocks, 100, _BLOCKS), *_too_long(view)]
    if view.get("type") != "modal" or "title" not in view:
        problems.append("a modal needs its type and a title")
    if len(view.get("private_metadata", "")) > 3000:
        problems.append("private_metadata must be at most 3000 characters")
    if "submit" not in view and any(block.get("type") == "input" for block in blocks):
        problems.append("must define `submit` to use input blocks")
    if problems:
        raise ApiError("invalid_arguments", response_metadata={"messages": problems})


def with_ids(blocks: list[Json]) -> list[Json]:
    """A copy in which each block has an id, as Slack gives one to those without."""
    copied = json.loads(json.dumps(blocks))
    return [{"block_id": f"b{index}", **block} for index, block in enumerate(copied)]


def _problems(blocks: list[Json], most: int, known: set[str]) -> Iterator[str]:
    if len(blocks) > most:
        yield f"no more than {most} blocks are allowed"
    yield from _repeated("block_id", blocks)
    for block in blocks:
        if block.get("type") not in known:
            yield f"unsupported type: {block.get('type')}"
        yield from _repeated("action_id", [*nodes_in(block)])
        for node in nodes_in(block):
            yield from _too_long(node)
            if node.get("type") == "button" and node.get("style", "primary") not in ("primary", "danger"):
                yield f"a button has no style {node['style']}"
            if node.get("type") == "button" and "disabled" in node:
                yield "invalid additional property: disabled"


def _too_long(node: Json) -> Iterator[str]:
    kind = node.get("type", "option" if "value" in node else "")
    for key, most in {"block_id": 255, "action_id": 255, **_LONGEST.get(kind, {})}.items():
        if key in node:
            value = node[key].get("text", "") if isinstance(node[key], dict) else node[key]
            if not 0 < len(value or "") <= most:
                yield f"the length of {key} in a {kind} must be from 1 to {most}"


def _repeated(key: str, nodes: list[Json]) -> Iterator[str]:
    ids = [node[key] for node in nodes if key in node]
    if len(set(ids)) < len(ids):
        yield f"a {key} is used twice"
