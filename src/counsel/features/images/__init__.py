"""The `imagine` tool, and the watcher of Midjourney and other image bots."""

from collections.abc import Iterator
from pathlib import Path

from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.keys.images import OPENAI_URL
from counsel.config.load import Config
from counsel.features.images.gallery import Gallery
from counsel.features.images.imagine import Imagine
from counsel.features.images.requests import Requests
from counsel.features.images.studio import Studio
from counsel.features.images.watcher import Watcher
from counsel.runtime.runtime import Runtime


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("images", Path(__file__).with_name("migrations"))
    requests, gallery = Requests(runtime), Gallery(runtime)
    tool = Imagine(runtime, requests, Studio(runtime, requests, gallery))
    runtime.tools.add(tool.imagine, needs_approval=True, when=lambda: runtime.config.agent.images.can_imagine)
    Watcher(runtime, requests, gallery).listen()


def check(config: Config) -> Iterator[str]:
    images = config.agent.images
    if images.provider == "midjourney":
        if not images.watch.channels:
            place = config.where("images", "provider")
            yield f"{place}: name the channel where Midjourney works, under images.watch.channels."
    elif images.model is None:
        if given := sorted(images.model_fields_set & {"provider", "url", "secret"}):
            yield f"{config.where('images', given[0])}: set images.model too, such as gpt-image-2."
    elif images.secret is None:
        if images.url.rstrip("/") == OPENAI_URL:
            yield f"{config.where('images', 'model')}: set images.secret to the name of your OpenAI key."
    elif images.secret == DISCORD_TOKEN:
        yield f"{config.where('images', 'secret')}: that is the bot's token. Name the image API's key."
    elif config.secrets and images.secret not in config.secrets:
        place = config.where("images", "secret")
        yield f"{place}: no secret has that name. Store it with: counselctl set-secret SECRET"
