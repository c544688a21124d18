"""Turns stored text into what a page shows. Only `markdown` returns markup."""

import json
import re
from datetime import datetime, tzinfo
from functools import cache
from typing import TYPE_CHECKING

from markupsafe import Markup

from counsel.core import clock

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# The argument that says most about a call of a tool.
_TELLING = ("command", "file_path", "query", "pattern", "url", "task", "text", "prompt", "result")
_STRING_ARGUMENT = re.compile(r'"(\w+)": ("(?:[^"\\]|\\.)*")')
_WORKSPACE = re.compile(r"^(\w+\()?/\S*?/workspace/")
_WEB_ADDRESS = re.compile(r"https?://\S+")
_CHAT_TIME = re.compile(r"<t:([0-9]{1,11})(?::[a-zA-Z])?>")
_LONGEST_MARKDOWN = 50_000


def gist(arguments: str) -> str:
    """One line for a tool's arguments, which are JSON that may have been cut short."""
    found = dict(reversed(_STRING_ARGUMENT.findall(arguments)))
    try:
        return str(next((json.loads(found[key]) for key in _TELLING if key in found), arguments))
    except ValueError:
        return arguments


def brief(text: str, length: int = 160) -> str:
    """One line without the workspace's path. It keeps both ends, since a path ends in its file's name."""
    line = _WORKSPACE.sub(r"\1", " ".join(text.split()))
    tail = length // 3
    return line if len(line) <= length else f"{line[: length - tail - 1]}…{line[-tail:]}"


def compact(number: float) -> str:
    """Such as 950, 12.4k or 3.1M."""
    for size, suffix in ((1e9, "B"), (1e6, "M"), (1e3, "k")):
        if number >= size:
            return f"{number / size:.1f}{suffix}"
    return f"{number:.0f}"


def is_web_address(text: object) -> bool:
    """Only these become links, since a `javascript:` address would be code."""
    return isinstance(text, str) and bool(_WEB_ADDRESS.fullmatch(text))


def moment(at: float | str, zone: tzinfo | None) -> str:
    """In the team's zone, with the date unless it is today."""
    try:
        then = (
            datetime.fromisoformat(at).astimezone(zone)
            if isinstance(at, str)
            else datetime.fromtimestamp(at, zone)
        )
    except ValueError:
        return str(at)
    today = datetime.fromtimestamp(clock.now(), zone).date()
    if then.date() == today:
        return f"{then:%H:%M}"
    return f"{then.day} {then:%b %H:%M}" if then.year == today.year else f"{then.day} {then:%b %Y %H:%M}"


def with_times(text: str, zone: tzinfo | None) -> str:
    """Write out the times that a chat would draw by itself."""
    return _CHAT_TIME.sub(lambda found: moment(float(found[1]), zone), text)


def markdown(text: str) -> Markup:
    if len(text) > _LONGEST_MARKDOWN:
        return Markup("<pre>{}</pre>").format(text)
    return Markup(_parser().render(text))


@cache
def _parser() -> "MarkdownIt":
    """Links, images and HTML stay text, so that an approver reads every word of what they approve."""
    from markdown_it import MarkdownIt

    return MarkdownIt("js-default", {"breaks": True}).disable(["link", "image", "reference", "table"])
