"""Keys for making images, and for following an image bot."""

from typing import Annotated, Literal

from pydantic import Field

from counsel.config.values import AnyCase, Duration, Id, Many, Section, between
from counsel.core.limits import DAY

OPENAI_URL = "https://api.openai.com/v1"
MIDJOURNEY_BOT = "936929561302675456"


class ImageWatch(Section):
    channels: Many[Id] = ()
    """Where to follow image bots, threads included. Each finished image is saved in `inbox/images`."""
    bots: Many[Id] = (MIDJOURNEY_BOT,)
    """The image bots to follow. Default: Midjourney's."""
    wake: bool = False
    """Wake the agent to review each finished image. One that it asked for with `imagine` always wakes it."""
    settle: Annotated[Duration, between(0, 600)] = 5
    """For bots other than Midjourney: how long a message must go unedited to count as finished."""


class Images(Section):
    provider: AnyCase[Literal["openai", "midjourney"]] = "openai"
    """`openai` is any OpenAI-compatible image API. `midjourney` posts a line for a person to send."""
    url: str = Field(OPENAI_URL, pattern=r"^https?://[^\s@]+$")
    """The API's address, up to but without `/images/generations`."""
    model: str | None = None
    """The image model, such as `gpt-image-2.6-flare`. Setting it gives the agent the `imagine` tool."""
    secret: str | None = None
    """The name of the secret in `credentials/` that holds the API's key. The shell never sees it."""
    quality: AnyCase[str] | None = None
    """Passed on to the API, such as `low` or `high`. Default: the API's own."""
    daily_limit: int = Field(20, ge=0)
    """The most images that the agent may ask for in a day, buttons included. `budget` does not count them."""
    timeout: Annotated[Duration, between(1)] = 5 * 60
    """How long to wait for the API."""
    keep: Annotated[Duration, between(15 * DAY)] = 90 * DAY
    """How long saved images stay in `inbox/images`, and their buttons work. At least 15 days."""
    share: bool = True
    """Also put each image in `images/` of the agent's shared folder, unless its chat is private."""
    watch: ImageWatch = ImageWatch()

    @property
    def can_imagine(self) -> bool:
        return self.provider == "midjourney" or self.model is not None


class ImageKeys(Section):
    images: Images = Images()
