"""Prepares a post for its chat's adapter: applies the text filters, masks secrets, and marks notices."""

from collections.abc import Callable
from dataclasses import replace

from counsel.chat.platform import Adapter
from counsel.core.redaction import Redactor
from counsel.core.types import NOTICE_MARK, Json, Post, Upload
from counsel.runtime.plugs import Plugs

MarkParts = Callable[[Post, list[str]], list[str]]
_INVISIBLE = " \t\n\u00a0\u200b\u200c\u200d\u2060\ufeff*_"


def unmarked(text: str) -> str:
    """The agent's own words may begin with a gear too. Nobody may take them for one of Counsel's notices."""
    return f"💬 {text}" if text.lstrip(_INVISIBLE).startswith(NOTICE_MARK[0]) else text


def filtered(post: Post, plugs: Plugs) -> Post:
    for text_filter in plugs.text_filters:
        with text_filter as change:
            post = change(post)
    return post


def render(
    post: Post, adapter: Adapter, redactor: Redactor, mark_parts: MarkParts, *, is_notice: bool
) -> tuple[list[Json], list[Upload]]:
    """Return the body of each message, and the files of the last one."""

    def finish(texts: list[str]) -> list[str]:
        if is_notice:
            return [*texts[:1], *(NOTICE_MARK + text for text in texts[1:])]
        return mark_parts(post, list(map(unmarked, texts)))

    # A lone surrogate is valid in the model's JSON, and nowhere else.
    text = redactor.mask(post.text).encode(errors="replace").decode()
    bodies, files = adapter.render(replace(post, text=text), finish)
    return list(map(redactor.mask_json, bodies)), files
