"""The images that Counsel saved in the workspace, each beside a JSON file of its details."""

import json
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.errors import CounselError
from counsel.core.sources import Source
from counsel.core.types import Attachment, Json, Wake
from counsel.runtime.files import delete_in_workspace, save_in_workspace
from counsel.runtime.runtime import Runtime

FOLDER = "inbox/images"
_SHARED_FOLDER = "images"  # in the agent's shared folder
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

    async def save(self, stem: str, pictures: Sequence[Picture], details: Json, chat_id: str) -> list[str]:
        """Returns the files' names, for `record`. `chat_id` is the chat that the images are for."""
        audience = await self._runtime.audiences.learn(chat_id)
        config = self._runtime.config.for_audience(audience)
        await self._prune()
        names = [f"{stem}-{number}.{picture.kind}" for number, picture in enumerate(pictures, 1)]
        described = json.dumps(self._runtime.redactor.mask_json(details), indent=2, ensure_ascii=False)
        files: dict[str, bytes] = {}
        for name, picture in zip(names, pictures, strict=True):
            files |= {_details_of(name): described.encode(errors="replace"), name: picture.data}
        try:
            if config.agent.images.share and may_read(TEAM, audience):
                for name, data in files.items():
                    await save_in_workspace(config, _SHARED_FOLDER, name, data, root=config.dirs.shared)
        except CounselError as error:
            self._runtime.problems.report(f"An image was not copied to the shared folder. {error}")
        for name, data in files.items():
            await save_in_workspace(config, FOLDER, name, data)
        return names

    def record(self, key: str, names: Sequence[str], chat_id: str) -> None:
        row = key, json.dumps(names), clock.now(), self._runtime.audiences.of(chat_id).key
        self._runtime.db.execute("REPLACE INTO saved_images VALUES (?, ?, ?, ?)", *row)

    def review(self, key: str, news: str, shown: tuple[Attachment, ...], asker: Asker, **where: str) -> None:
        """Wake the agent with the images. `where` has the wake's chat_id, message_id and conversation."""
        paths, shared = self.paths(key), self._runtime.config.dirs.shared / _SHARED_FOLDER
        lines = [news, f"Saved in your workspace: {', '.join(paths)}"]
        if paths and os.path.lexists(shared / Path(paths[0]).name):
            lines.append(f"Teammates can read them under the same names in {shared}")
        text = "\n".join([*lines, "Reply only if there is need."])
        meta = {"source": "images", "message_id": where["message_id"]}
        fields: Json = {"source": Source.IMAGE, "attachments": shown, "asker": asker, **where}
        self._runtime.submit(Wake(f"image:{key}", text=text, meta=meta, **fields), "an image is finished")

    async def _prune(self) -> None:
        """Only these files go. The agent may keep others in the folder."""
        runtime = self._runtime
        oldest = clock.now() - runtime.config.agent.images.keep
        images: dict[Audience, list[str]] = defaultdict(list)
        for key, names in runtime.db.all(
            "SELECT audience, names FROM saved_images WHERE saved_at < ?", oldest
        ):
            images[Audience.from_key(key)] += json.loads(names)
        for audience, names in images.items():
            config, files = runtime.config.for_audience(audience), [*names, *map(_details_of, names)]
            await delete_in_workspace(config, FOLDER, files)
            if not audience.is_private:
                with suppress(CounselError):  # saving there reports a folder that cannot be used
                    await delete_in_workspace(config, _SHARED_FOLDER, files, root=config.dirs.shared)
        runtime.db.execute("DELETE FROM saved_images WHERE saved_at < ?", oldest)


def _details_of(name: str) -> str:
    return f"{name.rpartition('.')[0]}.json"
