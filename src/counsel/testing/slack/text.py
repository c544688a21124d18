"""What Slack makes of a text: what it stores, what a person reads, and whom it notifies."""

import html
import json
import re
from collections.abc import Iterator
from dataclasses import dataclass

from counsel.core.types import Json
from counsel.testing.slack import blocks as block_kit
from counsel.testing.slack.world import ApiError

_LONGEST_TEXT = 40_000  # Slack cuts off the rest, and says ok
_FENCE = re.compile(r"^(`{3,})[^`\n]*\n(.*?)\n?(?:^\1`*[ \t]*$|\Z)", re.M | re.S)
_CODE = re.compile(r"(^(`{3,})[^`\n]*\n.*?(?:^\2`*[ \t]*$|\Z)|`[^`\n]+`)", re.M | re.S)
_PING = re.compile(r"<(?:@|!subteam\^)(\w+)(?:\|[^>]*)?>|<!(?:here|channel|everyone)(?:\|[^>]*)?>")
_BARE_PING = re.compile(r"(?<![\w<])@(here|channel|everyone)\b")
_TYPED = re.compile(
    r"(?P<kept><[@#][UWC]\w+>|<!(?:here|channel|everyone|subteam\^\w+)>)|<@&(?P<group>S\w+)>"
    r"|(?P<url>https?://[^\s<>|]*[^\s<>|.,)])|(?<!\w)@(?P<all>here|channel|everyone)\b|[&<>]"
)
_INLINE = re.compile(
    r"\\(?P<escaped>[!-/:-@\[-`{-~])|`(?P<code>[^`\n]+)`|\*\*(?P<bold>[^\n]+?)\*\*|~~(?P<strike>[^\n]+?)~~"
    r"|\[(?P<label>[^\]\n]+)\]\((?P<url>[^)\s]+)\)|<(?P<token>(?:[@#!]|https?://)[^<>\n]+)>"
)
# Slack's names for some emoji. A reaction by another name is shown to a test as `:name:`.
EMOJI = {
    "+1": "👍",
    "-1": "👎",
    "thumbsup": "👍",
    "eyes": "👀",
    "white_check_mark": "✅",
    "x": "❌",
    "warning": "⚠️",
    "hourglass_flowing_sand": "⏳",
    "hourglass": "⌛",
    "tada": "🎉",
    "heart": "❤️",
    "gear": "⚙️",
    "zzz": "💤",
    "octagonal_sign": "🛑",
    "double_vertical_bar": "⏸️",
    "inbox_tray": "📥",
    "no_entry_sign": "🚫",
}


@dataclass(frozen=True)
class Content:
    fields: Json  # `text`, and perhaps `blocks`
    shown: str
    pinged: list[str]


def typed(text: str) -> Content:
    """A person's text. A user group is mentioned as on Discord, `<@&ID>`, so one test serves both."""

    def encode(found: re.Match[str]) -> str:
        if found["group"] or found["all"]:
            return f"<!subteam^{found['group']}>" if found["group"] else f"<!{found['all']}>"
        escaped = html.escape(found[0], quote=False)
        return found["kept"] or (f"<{escaped}>" if found["url"] else escaped)

    stored = _TYPED.sub(encode, text)
    return Content({"text": stored}, text, _pinged(stored))


def sent(arguments: Json) -> Content:
    """An app's message, from the arguments `text`, `blocks` and `markdown_text`."""
    text, blocks = str(arguments.get("text") or "")[:_LONGEST_TEXT], arguments.get("blocks") or []
    if markdown := arguments.get("markdown_text"):
        if text or blocks:
            raise ApiError("markdown_text_conflict")
        if len(markdown) > block_kit.MARKDOWN_LIMIT:
            raise ApiError("msg_too_long")
        text, blocks = markdown, [{"type": "markdown", "text": markdown}]
    if arguments.get("link_names") in (True, "1", "true") or arguments.get("parse") == "full":
        text = _BARE_PING.sub(r"<!\1>", text)
    if not blocks:
        return Content({"text": text}, _unescaped(text), _pinged(text))
    block_kit.check_message(blocks)
    translated = [new for block in blocks for new in _translated(block)]
    # Beside blocks, the text is only for notifications, and loses its line breaks.
    fields = {"text": text.replace("\n", " "), "blocks": block_kit.with_ids(translated)}
    shown = "\n".join(filter(None, map(_shown, blocks)))
    return Content(fields, shown, _pinged(" ".join([text, *_notifying(translated)])))


def kept_metadata(metadata: Json) -> Json:
    """Metadata whose type is not a plain word is dropped without an error."""
    if not isinstance(metadata.get("event_payload"), dict) or "event_type" not in metadata:
        raise ApiError("invalid_metadata_format")
    if len(json.dumps(metadata)) > 4000:  # Slack names this error, but not its limit
        raise ApiError("metadata_too_large")
    return {"metadata": metadata} if re.fullmatch(r"[\w-]{1,255}", metadata["event_type"]) else {}


def _pinged(text: str) -> list[str]:
    return list(dict.fromkeys(found[1] or "everyone" for found in _PING.finditer(text)))


def _notifying(blocks: list[Json]) -> Iterator[str]:
    for node in block_kit.nodes_in(blocks):
        if node.get("type") == "mrkdwn":
            yield node["text"] if node.get("verbatim") else _BARE_PING.sub(r"<!\1>", node["text"])
        elif node.get("type") in ("user", "usergroup", "broadcast"):
            yield _shown(node)


def _unescaped(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def _shown(node: Json) -> str:
    match node.get("type"):
        case "markdown":  # Markdown has no entities inside code
            pieces = _CODE.split(node["text"])
            return "".join(p if i % 3 else html.unescape(p) for i, p in enumerate(pieces) if p and i % 3 < 2)
        case "mrkdwn" | "plain_text":
            return _unescaped(node["text"])
        case "text" | "raw_text":
            return str(node["text"])
        case "link" | "date":
            return str(node.get("text") or node.get("url") or node.get("fallback", ""))
        case "user" | "usergroup" | "channel" | "broadcast" | "emoji" as kind:
            forms = {"user": "<@{user_id}>", "usergroup": "<!subteam^{usergroup_id}>", "emoji": ":{name}:"}
            return (forms | {"channel": "<#{channel_id}>", "broadcast": "<!{range}>"})[kind].format(**node)
        case "section" | "header":
            return "\n".join(_shown(part) for part in [node.get("text"), *node.get("fields", ())] if part)
        case "table":
            return "\n".join(" | ".join(map(_shown, row)) for row in node["rows"])
        case "context" | "rich_text" | "rich_text_list":
            return "\n".join(map(_shown, node["elements"]))
        case "rich_text_section" | "rich_text_quote" | "rich_text_preformatted":
            return "".join(map(_shown, node["elements"]))
    return ""


def _translated(block: Json) -> list[Json]:
    """Slack does not store a markdown block, but rich text that it makes from it."""
    if block["type"] != "markdown":
        return [block]
    elements: list[Json] = []
    for index, piece in enumerate(_FENCE.split(block["text"])):
        if index % 3 == 2:
            elements.append({"type": "rich_text_preformatted", "elements": [{"type": "text", "text": piece}]})
        elif index % 3 == 0 and piece.strip():
            elements.append({"type": "rich_text_section", "elements": [*_inline(piece.strip("\n"), {})]})
    return [{"type": "rich_text", "elements": elements}]


def _inline(text: str, style: Json) -> Iterator[Json]:
    def plain(words: str, **more: bool) -> Json:
        return {"type": "text", "text": words} | ({"style": style | more} if style or more else {})

    position = 0
    for found in _INLINE.finditer(text):
        if found.start() > position:
            yield plain(html.unescape(text[position : found.start()]))
        position = found.end()
        if found["escaped"]:
            yield plain(found["escaped"])
        elif found["code"]:
            yield plain(found["code"], code=True)
        elif found["url"]:
            yield {"type": "link", "url": html.unescape(found["url"]), "text": html.unescape(found["label"])}
        elif found["token"]:
            yield _token(found["token"]) or plain(found[0])
        else:
            yield from _inline(found["bold"] or found["strike"], style | {str(found.lastgroup): True})
    if position < len(text):
        yield plain(html.unescape(text[position:]))


def _token(token: str) -> Json | None:
    target, _, label = token.partition("|")
    kind, *details = target.split("^")
    if re.fullmatch(r"@[UW]\w+|#[CGD]\w+", target):
        name = "user" if target[0] == "@" else "channel"
        return {"type": name, f"{name}_id": target[1:]}
    if kind == "!subteam" and details:
        return {"type": "usergroup", "usergroup_id": details[0]}
    if kind == "!date" and len(details) > 1 and details[0].isdecimal():
        return {"type": "date", "timestamp": int(details[0]), "format": details[1], "fallback": label}
    if kind in ("!here", "!channel", "!everyone"):
        return {"type": "broadcast", "range": kind[1:]}
    if kind.startswith("http"):
        return {"type": "link", "url": html.unescape(target)} | ({"text": label} if label else {})
    return None
