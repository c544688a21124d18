"""Shows photos to the model as images, and reads a long paste as the message."""

import asyncio
import base64
import sys
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.limits import IMAGE_BYTES, IMAGE_PIXELS, IMAGES_PER_TURN, MIB, PASTE_BYTES
from counsel.core.types import Attachment, Json, Wake
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn

_PASTE = "message.txt"  # Discord's name for text that was too long for a message
_SHRINK = Path(__file__).with_name("shrink.py")
_SHRINK_SECONDS = 30


def setup(runtime: Runtime) -> None:
    runtime.preparers.append(partial(_read_paste, runtime))
    runtime.context.append(partial(_images, runtime))


async def _read_paste(runtime: Runtime, wake: Wake) -> Wake:
    text = wake.text
    for file in wake.attachments:
        if file.name == _PASTE:
            try:
                pasted = (await _fetch(runtime, wake, file, PASTE_BYTES)).decode("utf-8-sig", "replace")
            except CounselError as error:
                pasted = f"[{_PASTE} is not shown: {error} Use download_attachment.]"
            text = f"{text}\n{pasted}".strip()
    return replace(wake, text=text)


async def _images(runtime: Runtime, _turn: Turn, wakes: Sequence[Wake]) -> list[str | Json]:
    photos = [(wake, file) for wake in wakes for file in wake.attachments if _is_photo(file)]
    parts: list[str | Json] = []
    for wake, file in photos[-IMAGES_PER_TURN:]:
        name = f"The image {file.name} of message {wake.message_id}"
        try:
            image = await _shrink(await _fetch(runtime, wake, file, IMAGE_BYTES))
        except CounselError as error:
            parts.append(note(f"{name} cannot be shown. {error} Tell the sender so."))
            continue
        kind = "image/png" if image.startswith(b"\x89PNG") else "image/jpeg"
        source = {"type": "base64", "media_type": kind, "data": base64.b64encode(image).decode()}
        parts += [note(f"{name}:"), {"type": "image", "source": source}]
    if len(photos) > IMAGES_PER_TURN:
        parts.append(note(f"Only the last {IMAGES_PER_TURN} images are shown. Download the others."))
    return parts


def _is_photo(file: Attachment) -> bool:
    return file.content_type.startswith("image/") and "svg" not in file.content_type


async def _fetch(runtime: Runtime, wake: Wake, file: Attachment, limit: int) -> bytes:
    if file.size > limit:
        raise CounselError(f"It is larger than the limit of {limit / MIB:g} MiB.")
    return await runtime.directory.attachment(wake.chat_id, wake.message_id, file, limit)


async def _shrink(data: bytes) -> bytes:
    pipe = asyncio.subprocess.PIPE
    command = (sys.executable, "-I", str(_SHRINK), str(IMAGE_PIXELS))
    process = await asyncio.create_subprocess_exec(*command, stdin=pipe, stdout=pipe, stderr=pipe, env={})
    try:
        image, complaints = await asyncio.wait_for(process.communicate(data), _SHRINK_SECONDS)
    except TimeoutError:
        raise CounselError("Opening it took too long.") from None
    finally:
        if process.returncode is None:
            process.kill()
    if process.returncode:
        reason = complaints.decode(errors="replace").strip().rpartition("\n")[2] or "it is damaged"
        raise CounselError(f"{reason[0].upper()}{reason[1:]}.")
    return image
