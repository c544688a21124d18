"""Gets a recording's words from the API or the local model, once."""

import asyncio
from typing import TYPE_CHECKING
from weakref import WeakValueDictionary

from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import KEEP_RECORDS
from counsel.core.types import Attachment, Json, Wake
from counsel.features.chat.voice import api
from counsel.features.chat.voice.recordings import LARGEST
from counsel.models import catalogue
from counsel.runtime.runtime import Runtime

if TYPE_CHECKING:
    from counsel.models.worker import Worker

_EXPIRY = "voice_transcript"


class Transcriber:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._workers: dict[str, Worker] = {}
        self._locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        runtime.timers.on(_EXPIRY, self._expire, needs_chat=False)

    async def words_of(self, wake: Wake, file: Attachment) -> str:
        """Empty if nobody speaks in it. A failure is not kept, so a reply to the recording tries again."""
        db = self._runtime.db
        async with self._locks.setdefault(file.id, asyncio.Lock()):
            if known := db.one("SELECT text FROM voice_transcripts WHERE file_id = ?", file.id):
                return str(known["text"])
            heard = await self._transcribe(wake, file)
            text = " ".join(heard.encode(errors="replace").decode().split())
            message_id = file.message_id or wake.message_id or ""
            self._runtime.timers.set(_EXPIRY, file.id, clock.now() + KEEP_RECORDS)
            db.execute(
                "INSERT INTO voice_transcripts VALUES (?, ?, ?, ?)", file.id, message_id, text, clock.now()
            )
            return text

    async def _expire(self, file_id: str, _data: Json) -> None:
        self._runtime.db.execute("DELETE FROM voice_transcripts WHERE file_id = ?", file_id)

    async def _transcribe(self, wake: Wake, file: Attachment) -> str:
        config = self._runtime.config
        settings = config.agent.voice
        worker = None if settings.url else self._local_model()
        data = await self._runtime.chat.download(wake.chat_id, wake.message_id, file, LARGEST)
        if worker is None:
            return await api.transcribe(settings, config.secrets.get(settings.secret or ""), file, data)
        request = {"language": settings.language, "max_seconds": settings.max_length}
        answer, _ = await worker.ask(request, data, timeout=settings.timeout)
        return str(answer["text"])

    def _local_model(self) -> "Worker":
        config = self._runtime.config
        model = catalogue.find(config.agent.voice.model or "voice", "voice")
        if lack := model.lack(config.paths):
            problem, fix = lack
            raise CounselError(
                f"Hearing is not set up: {problem}. Type it for now. "
                f"An owner can set `voice.url`, or run: {fix}"
            )
        if model.name not in self._workers:
            from counsel.models.worker import Worker

            self._workers[model.name] = Worker(model.loader, model.folder(config.paths))
        return self._workers[model.name]
