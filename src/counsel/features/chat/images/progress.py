"""Reads an image bot's messages. Midjourney's run like this, and it documents none of them:

**a red fox --v 7** - <@123> (Waiting to start)
**a red fox --v 7** - <@123> (31%) (fast)             edited, with a blurred preview
**a red fox --v 7** - <@123> (fast)                   the grid, most often as a new message
**a red fox --v 7** - Image #2 <@123>                 an upscale
"""

import math
import re
from collections.abc import Iterator
from dataclasses import dataclass

from counsel.core.types import Attachment, Json, Message

_JOB = re.compile(
    r"\*\*(?P<prompt>.*)\*\* - (?P<action>[^<\n]*)<@!?(?P<user>\d{1,20})>(?P<tail>.*)", re.DOTALL
)
_UNFINISHED = re.compile(r"\((\d{1,3}%|waiting[^)]*|queued|paused|stopped)\)", re.IGNORECASE)
_MODE = re.compile(r"\(((?:fast|relaxed|turbo|draft)[^)]*)\)")
_JOB_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_SOUNDS_BUSY = re.compile(
    r"(?<![\d.])\d{1,2}(\.\d+)?\s?%|\bstep \d+ ?(/|of)|\b(generating|rendering|processing|queued|preview)\b",
    re.IGNORECASE,
)
_PARAMETERS = re.compile(r"(?:^|\s)(?:--|—)[a-z].*", re.DOTALL)
_ADDRESS = re.compile(r"<?https?://\S+")


@dataclass(frozen=True)
class Job:
    """What a message of Midjourney's says."""

    prompt: str
    action: str  # `imagine`, or such as `Image #2` and `Variations (Strong)`
    user_id: str
    mode: str | None
    id: str | None
    is_finished: bool


def read_job(payload: Json) -> Job | None:
    if not (found := _JOB.fullmatch(payload.get("content") or "")):
        return None
    names = [file["filename"] for file in payload.get("attachments") or ()]
    job_id, mode = _JOB_ID.search(" ".join([*names, found["tail"]])), _MODE.search(found["tail"])
    return Job(
        prompt=found["prompt"],
        action=found["action"].strip().removesuffix(" by") or "imagine",
        user_id=found["user"],
        mode=mode[1] if mode else None,
        id=job_id[0] if job_id else None,
        is_finished=bool(names) and not _UNFINISHED.search(found["tail"]),
    )


def sounds_busy(payload: Json) -> bool:
    """A guess, for other bots. A prompt can sound busy too, so it only makes the watcher wait longer."""
    embeds = (embed.get(key) for embed in payload.get("embeds") or () for key in ("title", "description"))
    return any(_SOUNDS_BUSY.search(text) for text in (payload.get("content"), *embeds) if text)


def images_in(message: Message) -> tuple[Attachment, ...]:
    """Attached ones, or else those that are embedded. These are fetched only through Discord's proxy."""
    if attached := tuple(file for file in message.attachments if file.content_type.startswith("image/")):
        return attached
    embeds = [embed for embed in message.native.get("embeds") or () if embed.get("type", "rich") == "rich"]
    addresses = _proxied([*embeds, *(message.native.get("components") or ())])
    return tuple(Attachment(message.id, "image", 0, "image/*", address) for address in addresses)


def _proxied(parts: list[Json]) -> Iterator[str]:
    for part in parts:
        if address := (part.get("image") or part.get("media") or {}).get("proxy_url"):
            yield address
        yield from _proxied([*part.get("components", ()), *part.get("items", ())])


def command_line(prompt: str, size: str | None) -> str:
    ratio = ""
    if size and size != "auto" and "--ar" not in prompt:
        width, height = map(int, size.split("x"))
        ratio = f" --ar {width // math.gcd(width, height)}:{height // math.gcd(width, height)}"
    return f"/imagine prompt: {' '.join(prompt.split())}{ratio}"


def is_same_prompt(one: str, other: str) -> bool:
    """Midjourney adds the person's default parameters, and shortens addresses."""

    def words(prompt: str) -> list[str]:
        return re.findall(r"[^\W_]+|[^\x00-\x7f\s]", _ADDRESS.sub("", _PARAMETERS.sub("", prompt.casefold())))

    return words(one) == words(other)
