"""Converts between Counsel's Markdown and mrkdwn, which is Slack's own markup.

In mrkdwn only a token in angle brackets notifies anybody. Every bracket of a text is escaped, and the only
tokens are those made here, so `Pings` alone decides who is notified.
"""

import re
from typing import Protocol

from counsel.chat.slack import ids
from counsel.core import markup
from counsel.core.components import Pings

_BREAK = "\u200b"  # keeps Slack from reading the next character as markup
_URL = r"(?:https?://|mailto:)"
_CODE = re.compile(
    rf"(?P<link>\[[^\[\]\n]{{1,300}}\]\(<?{_URL})"  # backticks in a link's label are part of the link
    r"|(?P<fence>`{3,8})(?:[\w+#.-]{0,20}\n)?(?P<block>.*?)(?:(?P=fence)|\Z)|`[^`\n]+`",
    re.S,
)
_TOKEN = re.compile(
    r"\\(?P<escaped>[\\*_~`<>\[\]#|@-])"
    r"|<@!?(?P<person>[A-Z0-9]{9,21})>|<@&(?P<group>[A-Z0-9]{9,21})>|<#(?P<chat>[A-Z0-9-]{9,38})>"
    r"|<t:(?P<time>[0-9]{1,11})(?::[A-Za-z])?>"
    r"|(?<![\w/])@(?P<crowd>here|channel|everyone)\b"
    rf"|\[(?P<label>[^\[\]\n]{{1,300}})\]\(<?(?P<target>{_URL}(?:[^\s()<>|]|\([^\s()<>|]*\))+)>?\)"
    rf"|<(?P<bracketed>{_URL}[^\s<>|]+)>"
    rf"|(?P<url>{_URL}(?:[^\s()<>|]|\([^\s()<>|]*\))+(?<![.,;:!?*_~'\"\]]))"
)
_HELD = "\0"  # stands for a piece that is converted already
_HEADING = re.compile(r"^#{1,6} +(.+)$", re.MULTILINE)
_STYLES = [
    (re.compile(pattern, re.MULTILINE), replacement)
    for pattern, replacement in (
        (r"^( *)[*-] (?=\S)", r"\1• "),
        (r"(?<![\w*])\*(?=[^\s*])([^*\n]+?)(?<=\S)\*(?![\w*])", r"_\1_"),
        (r"\*\*\*(?=\S)([^*\n]+?)\*\*\*", r"*_\1_*"),
        (r"\*\*(?=\S)([^\n]+?)\*\*", r"*\1*"),
        (r"~~(?=\S)([^\n]+?)~~", r"~\1~"),
        (r"^-# +(.+)$", r"_\1_"),
        (r"^&gt;(?= |$)", ">"),
    )
]
_SLACK_TOKEN = re.compile(r"<([^<>|\n]+)(?:\|([^<>]*))?>")
_PERSON = re.compile(r"<@([A-Z0-9]+)(?:\|[^<>]*)?>")


class Names(Protocol):
    def name_of(self, id_: str) -> str | None:
        """Return the name of a person or a user group, if it is known."""

    def link(self, chat_id: str, message_id: str = "") -> str: ...


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def from_markdown(text: str, pings: Pings, names: Names) -> str:
    held: list[str] = []

    def hold(converted: str) -> str:
        held.append(converted)
        return _HELD

    def prose(part: str) -> str:
        return _TOKEN.sub(lambda found: hold(_token(found, pings, names)), part)

    text, rest, at = text.replace(_HELD, ""), "", 0
    for code in (found for found in _CODE.finditer(text) if not found["link"]):
        rest += prose(text[at : code.start()]) + hold(_code(code))
        at = code.end()
    rest = escape(rest + prose(text[at:]))
    rest = _HEADING.sub(lambda found: f"**{found[1].replace('**', '')}**", rest)
    for pattern, replacement in _STYLES:
        rest = pattern.sub(replacement, rest)
    pieces = iter(held)
    return re.sub(_HELD, lambda _: next(pieces), rest)


def to_markup(text: str) -> str:
    """Return what somebody wrote in Slack, with Counsel's mentions and times, and with plain links."""

    def convert(token: re.Match[str]) -> str:
        target, label = token.groups()
        kind, _, argument = target.partition("^")
        if target[0] in "@#":
            return f"<{target}>"
        if kind == "!subteam":
            return markup.role(argument)
        if kind == "!date" and (moment := argument.partition("^")[0]).isdecimal():
            return markup.date(int(moment))
        if target[0] == "!":
            return f"@{target[1:]}"
        # Slack makes a link of anything like a host name or an email address, also inside code.
        is_automatic = label and re.fullmatch(rf"(?:\w+://|mailto:|tel:)?{re.escape(label)}", target)
        return label if is_automatic else f"[{label}]({target})" if label else target

    return unescape(_SLACK_TOKEN.sub(convert, text))


def people_in(text: str) -> list[str]:
    """Return the ids of those whom this mrkdwn mentions."""
    return list(dict.fromkeys(_PERSON.findall(text)))


def _code(code: re.Match[str]) -> str:
    if not code["fence"]:
        return escape(code[0])
    # Slack knows only fences of three backticks, so a longer fence cannot protect what it holds.
    body = re.sub("`(?=``)", f"`{_BREAK}", escape(code["block"]).rstrip("\n"))
    return f"```\n{body}\n```"


def _token(found: re.Match[str], pings: Pings, names: Names) -> str:
    if character := found["escaped"]:
        return _BREAK + character + _BREAK if character in "*_~`@" else escape(character)
    if person := found["person"]:
        return f"<@{person}>" if pings.any_person or person in pings.people else _shown(person, names)
    if group := found["group"]:
        return f"<!subteam^{group}>" if group in pings.roles else _shown(group, names)
    if crowd := found["crowd"]:
        return f"<!{crowd}>" if pings.everyone else f"@{_BREAK}{crowd}"
    if chat := found["chat"]:
        return f"<{escape(names.link(chat))}|a thread>" if ids.split(chat)[1] else f"<#{chat}>"
    if moment := found["time"]:
        plain = markup.with_plain_times(markup.date(int(moment)))
        return f"<!date^{moment}^{{date_short_pretty}} {{time}}|{plain}>"
    if found["label"]:
        return f"<{escape(found['target'])}|{escape(found['label'])}>"
    return f"<{escape(found['bracketed'] or found['url'])}>"


def _shown(id_: str, names: Names) -> str:
    """Slack has no mention that does not notify, so the name stands as text."""
    return f"@{_BREAK}{escape(names.name_of(id_) or id_)}"
