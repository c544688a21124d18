"""Takes a call of `imagine` to the image API, or to a person who can send it to Midjourney."""

from pathlib import Path

from counsel.core import markup
from counsel.core.askers import Asker
from counsel.core.components import NOBODY
from counsel.core.errors import CounselError
from counsel.core.limits import CHUNK_UNITS, IMAGE_BYTES
from counsel.core.splitting import units
from counsel.core.types import Post, Upload
from counsel.features.chat.images.gallery import Gallery
from counsel.features.chat.images.progress import command_line
from counsel.features.chat.images.requests import Requests, Wish
from counsel.features.chat.images.studio import Studio
from counsel.features.chat.images.watcher import Watcher
from counsel.runtime.files import read_granted
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller


class Orders:
    def __init__(self, runtime: Runtime, requests: Requests, studio: Studio) -> None:
        self._runtime = runtime
        self._requests = requests
        self._studio = studio

    async def take(
        self, caller: Caller, prompt: str, chat_id: str | None, count: int, size: str | None, vary: str | None
    ) -> str:
        runtime = self._runtime
        if not prompt.strip():
            raise CounselError("The prompt is empty. Describe the image.")
        own = runtime.access.where_people_see(caller.chat_id)
        if chat_id in (None, own, caller.chat_id):
            chat_id = own
        else:
            chat_id = (await runtime.access.reach(runtime.access.chat_id(chat_id or ""))).id
        prompt = runtime.redactor.mask(prompt.strip()).encode(errors="replace").decode()
        session = caller.session
        if runtime.audiences.of(chat_id) != caller.audience:
            await self._require_to_leave(caller, chat_id, prompt, vary)
            session = runtime.sessions.for_chat(chat_id)
        wish = Wish(prompt, chat_id, session.key, count, size, vary)
        if runtime.config.agent.images.provider == "midjourney":
            request_id = self._ask_a_person(wish, caller.asker)
            outcome = f"Request {request_id} is posted as a line for a person to send."
        else:
            request_id = await self._studio.begin(wish, caller.audience, caller.asker)
            outcome = f"Request {request_id} is under way, and will be posted in {chat_id}."
        left = self._requests.left_today()
        return f"{outcome} The result will wake you, so do not wait for it. {left} more can be made today."

    async def _require_to_leave(self, caller: Caller, chat_id: str, prompt: str, vary: str | None) -> None:
        runtime, config = self._runtime, self._runtime.config.for_audience(caller.audience)
        files = [Upload(Path(vary).name, await read_granted(config, vary, IMAGE_BYTES))] if vary else []
        action = f"post an image of this, and the prompt, in {runtime.sharing.name_of(chat_id)}"
        runtime.sharing.require(caller, runtime.audiences.of(chat_id), action, prompt, files)

    def _ask_a_person(self, wish: Wish, asker: Asker) -> int:
        runtime, line = self._runtime, command_line(wish.prompt, wish.size)
        channels = runtime.config.agent.images.watch.channels
        if wish.source or wish.count > 1:
            raise CounselError(
                "Midjourney makes one grid of four, and varies by its own buttons, which a person must "
                "press. Leave out count and vary."
            )
        if units(line) > CHUNK_UNITS:
            raise CounselError(f"The line must fit in one message of {CHUNK_UNITS} characters. Shorten it.")
        place = "here" if wish.chat_id in channels else f"in {markup.chat(channels[0])}"
        with runtime.db.transaction():
            request_id = self._requests.add(wish, "waiting", asker)
            runtime.delivery.notice(wish.chat_id, f"Send this to Midjourney {place}, and I will pick it up:")
            # A message of its own, since a phone copies only whole messages.
            runtime.delivery.post(Post(wish.chat_id, line, pings=NOBODY))
        return request_id


def open_for_orders(runtime: Runtime) -> Orders:
    requests, gallery = Requests(runtime), Gallery(runtime)
    studio = Studio(runtime, requests, gallery)
    studio.report_cut_off()
    Watcher(runtime, requests, gallery).listen()
    return Orders(runtime, requests, studio)
