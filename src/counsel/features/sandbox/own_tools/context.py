"""The `counsel.Context` of one call. It is made on the launcher's loop, and used from a tool's thread."""

import asyncio
import secrets
from collections.abc import Mapping

from counsel.api import ToolError
from counsel.core.audiences import may_read
from counsel.core.limits import MIB, UPLOAD_BYTES, UPLOAD_FILES
from counsel.core.types import Post, Upload
from counsel.runtime.files import DOWNLOADS, save_in_workspace
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller


class CallContext:
    def __init__(self, runtime: Runtime, caller: Caller) -> None:
        config, turn = runtime.config, caller.turn
        latest = turn.latest if turn else None
        self._runtime, self._caller, self._loop = runtime, caller, asyncio.get_running_loop()
        self.agent = config.name
        self.chat_id = caller.chat_id
        self.user_id = latest.user_id if latest else None
        self.user = latest.meta.get("user") if latest else None
        writers = {self.user_id, *(wake.user_id for wake in (turn.wakes if turn else ()) if wake.user_id)}
        self.is_owner = all(writer in config.team.owners for writer in writers)
        self.is_operator = caller.is_operator

    def secret(self, name: str) -> str:
        if (value := self._runtime.config.secrets.get(name)) is None:
            raise ToolError(f"No secret is called {name}. Store it with: counselctl set-secret {name}")
        return value

    def post(
        self, text: str, *, chat_id: str | None = None, files: Mapping[str, bytes] | None = None
    ) -> None:
        mask = self._runtime.redactor.mask_bytes
        uploads = tuple(Upload(name, mask(data)) for name, data in (files or {}).items())
        if not (text.strip() or uploads):
            raise ToolError("There is nothing to post. Give text or files.")
        if len(uploads) > UPLOAD_FILES or any(len(file.data) > UPLOAD_BYTES for file in uploads):
            raise ToolError(f"A post takes up to {UPLOAD_FILES} files, of {UPLOAD_BYTES // MIB} MiB each.")
        post = Post(str(chat_id or self.chat_id), text, files=uploads)
        asyncio.run_coroutine_threadsafe(self._store(post), self._loop).result()

    async def _store(self, post: Post) -> None:
        runtime, caller = self._runtime, self._caller
        if post.chat_id != self.chat_id:
            await runtime.access.reach(post.chat_id)
        if post.chat_id == self.chat_id or may_read(runtime.audiences.of(post.chat_id), caller.audience):
            runtime.delivery.post(post, caller.turn)
            return
        # The tool cannot be run a second time, so `reply` asks in its place, and posts after the tap.
        config, folder = runtime.config.for_audience(caller.audience), f"{DOWNLOADS}/{secrets.token_hex(4)}"
        paths = [str(await save_in_workspace(config, folder, file.name, file.data)) for file in post.files]
        arguments = {"chat_id": post.chat_id, "text": post.text, "files": paths}
        if (result := await runtime.tools.call("reply", arguments, caller)).is_error:
            raise ToolError(result.text)
