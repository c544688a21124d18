"""Turns a photo in a chat into an image that the model can see."""

import asyncio
import base64
import sys
from pathlib import Path

from counsel.chat.chats import Chats
from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.limits import IMAGE_BYTES, IMAGE_PIXELS, MIB
from counsel.core.types import Attachment, Json, Wake

_SHRINK = Path(__file__).with_name("shrink.py")
_SHRINK_SECONDS = 30


def is_photo(file: Attachment) -> bool:
    return file.content_type.startswith("image/") and "svg" not in file.content_type


async def fetch(chat: Chats, wake: Wake, file: Attachment, limit: int) -> bytes:
    if file.size > limit:
        raise CounselError(f"It is larger than the limit of {limit / MIB:g} MiB.")
    return await chat.download(wake.chat_id, wake.message_id, file, limit)


async def preview(chat: Chats, wake: Wake, file: Attachment) -> tuple[bytes | None, str]:
    """The image, or else what is wrong with it."""
    try:
        return await _shrink(await fetch(chat, wake, file, IMAGE_BYTES)), ""
    except CounselError as error:
        return None, str(error)


def as_blocks(wake: Wake, file: Attachment, image: bytes | None, problem: str) -> list[str | Json]:
    name = f"The image {file.name} of message {file.message_id or wake.message_id}"
    if image is None:
        return [note(f"{name} cannot be shown. {problem} Tell the sender so.")]
    kind = "image/png" if image.startswith(b"\x89PNG") else "image/jpeg"
    source = {"type": "base64", "media_type": kind, "data": base64.b64encode(image).decode()}
    return [note(f"{name}:"), {"type": "image", "source": source}]


async def _shrink(data: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    command = (sys.executable, "-I", str(_SHRINK), str(IMAGE_PIXELS))
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, env={})
    try:
        async with asyncio.timeout(_SHRINK_SECONDS):
            image, complaints = await process.communicate(data)
    except TimeoutError:
        raise CounselError("Opening it took too long.") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        reason = complaints.decode(errors="replace").strip().rpartition("\n")[2] or "it is damaged"
        raise CounselError(f"{reason[0].upper()}{reason[1:]}.")
    return image
