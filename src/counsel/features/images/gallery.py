"""The images that Counsel saved in the workspace, each beside a JSON file of its details."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.types import Attachment, Json, Priority, Wake
from counsel.runtime.files import save_in_workspace, workspace_folder
from counsel.runtime.runtime import Runtime

FOLDER = "inbox/images"
_SIGNATURES = {
    "png": (0, b"\x89PNG"),
    "jpeg": (0, b"\xff\xd8\xff"),
    "webp": (8, b"WEBP"),
    "gif": (0, b"GIF8"),
}


@dataclass(frozen=True)
class Picture:
    data: bytes = field(repr=False)
    kind: str

    @classmethod
    def of(cls, data: bytes, what: str) -> "Picture":
        for kind, (offset, signature) in _SIGNATURES.items():
            if data.startswith(signature, offset):
                return cls(data, kind)
        raise CounselError(f"{what} is not a PNG, JPEG, WebP or GIF image.")


class Gallery:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def paths(self, key: str) -> list[str]:
        """Of what was saved under this key, from the workspace."""
        names = self._runtime.db.value("SELECT names FROM saved_images WHERE key = ?", key) or "[]"
        return [f"{FOLDER}/{name}" for name in json.loads(names)]

    def save(self, key: str, stem: str, pictures: Sequence[Picture], details: Json) -> list[str]:
        runtime = self._runtime
        self._prune()
        names = [f"{stem}-{number}.{picture.kind}" for number, picture in enumerate(pictures, 1)]
        described = json.dumps(runtime.redactor.mask_json(details), indent=2, ensure_ascii=False)
        for name, picture in zip(names, pictures, strict=True):
            save_in_workspace(runtime.config, FOLDER, _details_of(name), described.encode(errors="replace"))
            save_in_workspace(runtime.config, FOLDER, name, picture.data)
        runtime.db.execute("REPLACE INTO saved_images VALUES (?, ?, ?)", key, json.dumps(names), clock.now())
        return self.paths(key)

    def review(self, key: str, news: str, shown: tuple[Attachment, ...], **where: str) -> None:
        """Wake the agent with the images. `where` has the wake's chat_id, message_id and conversation."""
        text = f"{news}\nSaved in your workspace: {', '.join(self.paths(key))}\nReply only if there is need."
        meta = {"source": "images", "message_id": where["message_id"]}
        fields: Json = {"cause": "image", "priority": Priority.BOT, "attachments": shown, **where}
        self._runtime.submit(Wake(f"image:{key}", text=text, meta=meta, **fields), "an image is finished")

    def _prune(self) -> None:
        """Only these files go. The agent may keep others in the folder."""
        runtime = self._runtime
        oldest = clock.now() - runtime.config.agent.images.keep
        with workspace_folder(runtime.config, FOLDER) as folder:
            for (names,) in runtime.db.all(
                "DELETE FROM saved_images WHERE saved_at < ? RETURNING names", oldest
            ):
                for name in (file for image in json.loads(names) for file in (image, _details_of(image))):
                    with suppress(OSError):
                        os.unlink(name, dir_fd=folder)


def _details_of(name: str) -> str:
    return f"{name.rpartition('.')[0]}.json"
