"""Counsel's markup, as styled text for a terminal."""

import re
from collections.abc import Callable
from datetime import datetime

from rich.text import Text

from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.ctl.output import plain
from counsel.testing.slack.world import WORKSPACE_URL

Names = Callable[[str], str]
"""The name of the user, role or channel with this id."""

_LEADING_NOWHERE = ("https://discord.com/", WORKSPACE_URL)  # the links of the stand-ins
_FENCED = re.compile(r"\n?```(?:[\w+-]*\n)?(.*?)\n?```\n?", re.DOTALL)
_INLINE = re.compile(
    r"`(?P<code>[^`]+)`|\*\*(?P<bold>.+?)\*\*|<(?P<sign>[@#])[!&]?(?P<id>[0-9A-Z]+)>"
    r"|<t:(?P<time>[0-9]{1,11})(?P<relative>:R)?(?::\w)?>"
    r"|\[(?P<label>[^\]]+)\]\(<?(?P<url>https?://[^\s>)]+)>?\)"
)


def render(markup: str, names: Names = str) -> Text:
    lines = []
    for index, part in enumerate(_FENCED.split(plain(markup).expandtabs(4))):
        if index % 2:
            lines += [Text.assemble(("│ ", "dim"), (line, "green")) for line in part.split("\n")]
        elif part:
            lines += [_line(line, names) for line in part.split("\n")]
    return Text("\n").join(lines)


def _line(line: str, names: Names) -> Text:
    if heading := re.match(r"(-#|#{1,3}) ", line):
        return _inline(line[heading.end() :], names, "dim" if heading[1] == "-#" else "bold")
    return _inline(line, names)


def _inline(line: str, names: Names, style: str = "") -> Text:
    text, end = Text(style=style), 0
    for found in _INLINE.finditer(line):
        text.append(line[end : found.start()])
        text.append_text(_span(found, names))
        end = found.end()
    return text.append(line[end:])


def _span(found: re.Match[str], names: Names) -> Text:
    if found["code"]:
        return Text(found["code"], "green")
    if found["bold"]:
        return _inline(found["bold"], names, "bold")
    if found["id"]:
        return Text(found["sign"] + plain(names(found["id"])), "bold blue")
    if found["url"]:
        return Text("" if found["url"].startswith(_LEADING_NOWHERE) else f"{found['label']} ({found['url']})")
    if not found["relative"]:
        return Text(f"{datetime.fromtimestamp(int(found['time'])):%Y-%m-%d %H:%M}")
    ahead = int(found["time"]) - clock.now()
    span = format_duration(round(abs(ahead) / 60) * 60 or round(abs(ahead)))
    return Text(f"in {span}" if ahead > 0 else f"{span} ago")
