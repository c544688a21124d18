"""Takes a request to the image API, and its result to Discord and then to the agent."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from counsel.chat.interaction import Interaction
from counsel.core import clock
from counsel.core.askers import Asker
from counsel.core.audiences import Audience
from counsel.core.components import NOBODY, Button, rows
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.limits import IMAGE_BYTES, UPLOAD_BYTES
from counsel.core.types import Attachment, Json, Post, Upload
from counsel.features.chat.images import POSTED_TIMER, api
from counsel.features.chat.images.gallery import Gallery, Picture
from counsel.features.chat.images.requests import Requests, Wish
from counsel.runtime.files import read_granted
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ChunkSettled

_BUTTON = "imagine"
_KEY = "request-"
_MOST_AT_ONCE = 4


class Studio:
    def __init__(self, runtime: Runtime, requests: Requests, gallery: Gallery) -> None:
        self._runtime = runtime
        self._requests = requests
        self._gallery = gallery
        runtime.interactions.component(_BUTTON, self._clicked, who=Who.LISTED)
        runtime.signals.on(ChunkSettled, self._settled)
        runtime.plugs.timers.remove(POSTED_TIMER)  # the one that stood in while images were off
        runtime.timers.on(POSTED_TIMER, self._show_to_agent)

    async def begin(self, wish: Wish, asked_in: Audience, asker: Asker) -> int:
        config, source = self._runtime.config.for_audience(asked_in), None
        if len(self._requests.in_state("running")) >= _MOST_AT_ONCE:
            raise CounselError(f"{_MOST_AT_ONCE} requests are under way. Ask again when one has arrived.")
        if wish.source:
            source = Picture.of(await read_granted(config, wish.source, IMAGE_BYTES), wish.source)
            if source.kind == "gif":
                raise CounselError(f"The image API takes no GIF. Convert {wish.source} to PNG first.")
        request_id = self._requests.add(wish, "running", asker)
        self._runtime.jobs.background(self._make(request_id, wish, source))
        return request_id

    async def _make(self, request_id: int, wish: Wish, source: Picture | None) -> None:
        config = self._runtime.config
        settings = config.agent.images
        details = {"prompt": wish.prompt, "model": settings.model, "size": wish.size, "varies": wish.source}
        try:
            pictures = await api.generate(settings, config.secrets.get(settings.secret or ""), wish, source)
        except CounselError as error:
            self._fail(request_id, wish, str(error), is_free=isinstance(error, api.NotMade))
            return
        key, remarks = f"{_KEY}{request_id}", []
        try:
            names = await self._gallery.save(
                f"{int(clock.now())}-{request_id}", pictures, details, wish.chat_id
            )
        except CounselError as error:  # they are paid for, so they are posted all the same
            names = []
            remarks.append(f"Not saved: {error}")
        with self._runtime.db.transaction():
            self._gallery.record(key, names, wish.chat_id)
            unsaved = [f"image-{number}.{picture.kind}" for number, picture in enumerate(pictures, 1)]
            paths = self._gallery.paths(key) or unsaved
            self._requests.end(request_id, "done")
            self._post(request_id, wish, dict(zip(paths, pictures, strict=True)), remarks)

    def _post(self, request_id: int, wish: Wish, pictures: dict[str, Picture], remarks: list[str]) -> None:
        fitting = {path: picture for path, picture in pictures.items() if len(picture.data) <= UPLOAD_BYTES}
        remarks += [f"Too large for Discord: {path}" for path in pictures if path not in fitting]
        labels = ["Vary"] if len(pictures) == 1 else [f"Vary {n + 1}" for n in range(len(pictures))]
        vary = (Button(label, f"{_BUTTON}:{request_id}:{index}") for index, label in enumerate(labels))
        post = Post(
            wish.chat_id,
            "\n".join([f"> {_caption(wish)}", *(f"-# {remark}" for remark in remarks)]),
            files=tuple(Upload(Path(path).name, picture.data) for path, picture in fitting.items()),
            components=rows(_try_again(request_id), *vary),
            key=f"{POSTED_TIMER}:{request_id}",
            pings=NOBODY,
        )
        self._runtime.delivery.post(post)

    def _fail(self, request_id: int, wish: Wish, reason: str, *, is_free: bool = False) -> None:
        runtime, buttons = self._runtime, rows(_try_again(request_id))
        with runtime.db.transaction():
            self._requests.end(request_id, "failed", is_free=is_free)
            text = f"No image. {reason}\n> {_caption(wish)}"
            runtime.delivery.notice(wish.chat_id, text, components=buttons, pings=NOBODY)
            masked = runtime.redactor.mask(reason)
            session = runtime.sessions.get(wish.conversation) or runtime.sessions.for_chat(wish.chat_id)
            runtime.notes.add(
                f"Image request {request_id} failed, and the chat was told. {masked}", session.key
            )

    def report_cut_off(self) -> None:
        """The API may have billed for them, so a person decides whether to ask again."""
        for request_id, wish in self._requests.in_state("running").items():
            self._fail(request_id, wish, "I was restarted while it was being made.")

    def _settled(self, event: ChunkSettled) -> None:
        kind, _, request_id = (event.key or "").partition(":")
        if kind == POSTED_TIMER:
            self._runtime.timers.set(POSTED_TIMER, request_id, 0, {"message_id": event.chunk.message_id})

    async def _show_to_agent(self, request_id: str, data: Json) -> None:
        runtime, message_id = self._runtime, data["message_id"] or ""
        if (wish := self._requests.get(request_id)) is None:
            return
        shown: tuple[Attachment, ...] = ()
        if message_id:
            with suppress(Refused):
                message = await runtime.chat.message(wish.chat_id, message_id)
                shown = message.attachments if message else ()
        posted = "is posted in this chat" if message_id else "could not be posted"
        news = f"The result of image request {request_id} {posted}. Its prompt: {_caption(wish)}"
        where = {"chat_id": wish.chat_id, "message_id": message_id, "conversation": wish.conversation}
        self._gallery.review(f"{_KEY}{request_id}", news, shown, self._requests.asker(request_id), **where)

    async def _clicked(self, click: Interaction) -> None:
        settings = self._runtime.config.agent.images
        request_id, _, index = click.argument.partition(":")
        if settings.provider != "openai" or not settings.can_imagine:
            raise CounselError("I no longer have an image API. An owner can set one under `images`.")
        wish, paths = self._requests.get(request_id), self._gallery.paths(f"{_KEY}{request_id}")
        if wish is None or (index and not paths):
            raise CounselError("I no longer have this image. Ask me for a new one.")
        if index:
            wish = replace(wish, source=paths[int(index)], count=1)
        if wish in self._requests.in_state("running").values():
            raise CounselError("That is being made already.")
        await self.begin(wish, click.audience, await self._runtime.people.asker_of(click))
        await click.reply(f"On its way. {self._requests.left_today()} more can be made today.")


def _try_again(request_id: int) -> Button:
    return Button("Try again", f"{_BUTTON}:{request_id}")


def _caption(wish: Wish) -> str:
    return shorten(" ".join(wish.prompt.split()), 300)
