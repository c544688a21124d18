"""Shows photos to the model as images, and reads a long paste as the message."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from counsel.core.envelope import note
from counsel.core.errors import CounselError
from counsel.core.limits import IMAGES_PER_TURN, PASTE_BYTES, TEXT_PER_TURN
from counsel.core.types import Attachment, Json, Wake
from counsel.features.chat.media import photos
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged
from counsel.runtime.turn import Turn
from counsel.store.inbox import State

_PASTE = "message.txt"  # Discord's name for text that was too long for a message
_CUT = f"\n[The rest of {_PASTE} is not shown. Use download_attachment.]"


class Media:
    def __init__(self, runtime: Runtime) -> None:
        self._db = runtime.db
        self._chat = runtime.chat

    async def read_pastes(self, wake: Wake) -> Wake:
        texts = [wake.added_text]
        for file in (*wake.attachments, *wake.linked_files):
            if file.name == _PASTE:
                try:
                    data = await photos.fetch(self._chat, wake, file, PASTE_BYTES)
                    pasted = data.decode("utf-8-sig", "replace")
                except CounselError as error:
                    pasted = f"[{_PASTE} is not shown: {error} Use download_attachment.]"
                origin = (
                    f"[{_PASTE} of message {file.message_id}, as information]\n" if file.message_id else ""
                )
                texts.append(origin + pasted)
        text, room = "\n".join(filter(None, texts)), TEXT_PER_TURN - len(wake.text) - len(wake.background)
        return replace(wake, added_text=text if len(text) <= room else text[: room - len(_CUT)] + _CUT)

    async def read_photos(self, wake: Wake) -> Wake:
        for file in _photos_of(wake):
            image, problem = await photos.preview(self._chat, wake, file)
            self._db.execute("REPLACE INTO previews VALUES (?, ?, ?, ?)", wake.key, file.id, image, problem)
        return wake

    async def show_photos(self, _turn: Turn, wakes: Sequence[Wake]) -> list[str | Json]:
        found = [(wake, file) for wake in wakes for file in _photos_of(wake)]
        parts: list[str | Json] = []
        for wake, file in found[-IMAGES_PER_TURN:]:
            row = self._db.one(
                "SELECT image, problem FROM previews WHERE key = ? AND file_id = ?", wake.key, file.id
            )
            image, problem = row or await photos.preview(self._chat, wake, file)  # an operator's retry
            parts += photos.as_blocks(wake, file, image, problem)
        if len(found) > IMAGES_PER_TURN:
            parts.append(note(f"Only the last {IMAGES_PER_TURN} images are shown. Download the others."))
        return parts

    def forget(self, event: EntryChanged) -> None:
        wake = event.entry.wake
        if event.entry.state not in (State.WAITING, State.CLAIMED):
            self._db.execute("DELETE FROM previews WHERE key = ?", wake.key)


def _photos_of(wake: Wake) -> list[Attachment]:
    return list(filter(photos.is_photo, (*wake.linked_files, *wake.attachments)))[-IMAGES_PER_TURN:]


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("media", Path(__file__).with_name("migrations"))
    media = Media(runtime)
    runtime.plugs.preparers.add("pastes", media.read_pastes)
    runtime.plugs.preparers.add("photos", media.read_photos)
    runtime.plugs.context.add("photos", media.show_photos)
    runtime.signals.on(EntryChanged, media.forget)
