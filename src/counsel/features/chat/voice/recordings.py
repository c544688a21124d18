"""Which attachments are recordings, and which of them are within the limits. Nothing here does I/O."""

from pathlib import PurePosixPath

from counsel.core.durations import format_duration
from counsel.core.limits import MIB
from counsel.core.types import Attachment, Wake

LARGEST = 25 * MIB  # as OpenAI's API
MOST_PER_WAKE = 10

_ENDINGS = (".ogg", ".oga", ".opus", ".mp3", ".m4a", ".wav", ".flac", ".aac", ".amr")
_VAGUE_TYPES = ("application/octet-stream", "application/ogg", "video/ogg", "video/mp4")
_NOT_SOUND = ("midi", "mpegurl", "scpls")  # scores and playlists


def ending(file: Attachment) -> str:
    return PurePosixPath(file.name).suffix.lower()


def is_recording(file: Attachment) -> bool:
    kind = file.content_type.lower()
    if kind.startswith("audio/"):
        return not any(word in kind for word in _NOT_SOUND)
    return kind.startswith(_VAGUE_TYPES) and ending(file) in _ENDINGS


def recordings_of(wake: Wake) -> list[Attachment]:
    """Its own come first. A wake that no listed person or teammate sent has none that is worth the cost."""
    files = (*wake.attachments, *wake.linked_files) if wake.source.is_trusted else ()
    return list(filter(is_recording, files))


def refusal(file: Attachment, place: int, max_seconds: float) -> str | None:
    """Why it is not even downloaded. `place` counts a wake's recordings from 0."""
    if place >= MOST_PER_WAKE:
        return f"At most {MOST_PER_WAKE} recordings are heard for one message. Send it by itself."
    if file.size > LARGEST:
        return f"It is larger than the limit of {LARGEST // MIB} MiB. Send it in parts."
    if file.seconds > max_seconds:
        return f"It is longer than the limit of {format_duration(max_seconds)}. Send it in parts."
    return None
