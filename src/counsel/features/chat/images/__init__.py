"""The `imagine` tool, and the watcher of Midjourney and other image bots.

All but this file is imported only once `images` is configured.
"""

from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from pydantic import Field

from counsel.config.credentials import CHAT_TOKENS
from counsel.config.keys.images import OPENAI_URL
from counsel.config.load import Config
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded
from counsel.runtime.tools import Caller

if TYPE_CHECKING:
    from counsel.features.chat.images.orders import Orders

POSTED_TIMER, WATCH_TIMER = "image_posted", "image_watch"


class _OnDemand:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def start(self) -> None:
        self.load_if_configured()

    def load_if_configured(self, _: object = None) -> None:
        images = self._runtime.config.agent.images
        if images.can_imagine or images.watch.channels:
            _ = self._orders

    async def imagine(
        self,
        caller: Caller,
        prompt: Annotated[str, Field(max_length=32_000)],
        chat_id: str | None = None,
        count: Annotated[int, Field(ge=1, le=4)] = 1,
        size: Annotated[str, Field(pattern=r"^(auto|[1-9][0-9]{1,4}x[1-9][0-9]{1,4})$")] | None = None,
        vary: str | None = None,
    ) -> str:
        """Generate an image, or vary one. It returns at once; the result is posted and then shown to you.

        chat_id: default, the chat that you are answering. size: such as 1536x1024.
        vary: the path of an image to start from.
        """
        return await self._orders.take(caller, prompt, chat_id, count, size, vary)

    @cached_property
    def _orders(self) -> "Orders":
        from counsel.features.chat.images.orders import open_for_orders

        return open_for_orders(self._runtime)


async def _no_longer_configured(_key: str, _data: Json) -> None:
    pass


def setup(runtime: Runtime) -> None:
    images = _OnDemand(runtime)
    runtime.db.migrate("images", Path(__file__).with_name("migrations"))
    runtime.tools.add(
        images.imagine, needs_approval=True, when=lambda: runtime.config.agent.images.can_imagine
    )
    runtime.plugs.services.add("images", images.start)
    runtime.signals.on(Reloaded, images.load_if_configured)
    for kind in (POSTED_TIMER, WATCH_TIMER):
        runtime.timers.on(kind, _no_longer_configured)


def check(config: Config) -> Iterator[str]:
    images = config.agent.images
    if images.provider == "midjourney":
        if not images.watch.channels:
            place = config.where("images", "provider")
            yield f"{place}: name the channel where Midjourney works, under images.watch.channels."
    elif images.model is None:
        if given := sorted(images.model_fields_set & {"provider", "url", "secret"}):
            yield f"{config.where('images', given[0])}: set images.model too, such as gpt-image-2.6-flare."
    elif images.secret is None:
        if images.url.rstrip("/") == OPENAI_URL:
            yield f"{config.where('images', 'model')}: set images.secret to the name of your OpenAI key."
    elif images.secret in CHAT_TOKENS:
        yield f"{config.where('images', 'secret')}: that is the bot's token. Name the image API's key."
    elif config.secrets and images.secret not in config.secrets:
        place = config.where("images", "secret")
        yield f"{place}: no secret has that name. Store it with: counselctl set-secret SECRET"
