"""An OpenAI-compatible image API. Nothing is retried, since each try may be billed."""

import asyncio
import base64
import json
from typing import Any

import aiohttp

from counsel.config.keys.images import Images
from counsel.config.proxies import proxy_for
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.types import Json
from counsel.features.chat.images.gallery import Picture
from counsel.features.chat.images.requests import Wish

_LARGEST_ANSWER = 64 * MIB
_BAD_KEY = "An owner should check the key that `images.secret` names."
_ADVICE = {
    400: "Change the prompt or the size, and try again.",
    401: _BAD_KEY,
    403: _BAD_KEY,
    404: "An owner should check `images.url` and `images.model`.",
    429: "That is the API's own rate limit or quota. Try again later.",
}


class NotMade(CounselError):
    """The API certainly made nothing."""


async def generate(settings: Images, key: str | None, wish: Wish, source: Picture | None) -> list[Picture]:
    # `response_format` is left out: GPT image models refuse it, and either form of answer is read.
    given = {"model": settings.model, "prompt": wish.prompt, "n": wish.count}
    given |= {"size": wish.size, "quality": settings.quality}
    fields = {name: value for name, value in given.items() if value is not None}
    url = f"{settings.url.rstrip('/')}/images/{'edits' if source else 'generations'}"
    body: Json = {"data": _form(fields, source)} if source else {"json": fields}
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with (
            asyncio.timeout(settings.timeout),
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout()) as session,
        ):
            async with session.post(
                url, headers=headers, allow_redirects=False, proxy=proxy_for(url), **body
            ) as response:
                answer = await _read(response)
            if response.status != 200:
                raise NotMade(_refusal(response.status, answer))
            return [await _picture(session, item) for item in _items(answer)[: wish.count]]
    except TimeoutError:
        waited = format_duration(settings.timeout)
        raise CounselError(f"The image API did not answer within {waited}. Try again later.") from None
    except aiohttp.ClientConnectorError:
        raise NotMade("The image API cannot be reached. An owner should check `images.url`.") from None
    except (aiohttp.ClientError, OSError) as error:
        raise CounselError(f"The connection to the image API failed ({type(error).__name__}).") from None
    except (ValueError, LookupError, TypeError, AttributeError):
        raise CounselError("The API's answer holds no image. An owner should check `images.url`.") from None


def _form(fields: Json, source: Picture) -> aiohttp.FormData:
    form = aiohttp.FormData({name: str(value) for name, value in fields.items()})
    form.add_field("image", source.data, filename=f"image.{source.kind}", content_type=f"image/{source.kind}")
    return form


def _items(answer: bytes) -> list[Any]:
    first, *others = json.loads(answer)["data"]
    return [first, *others]


async def _picture(session: aiohttp.ClientSession, item: Json) -> Picture:
    if item.get("b64_json"):
        return Picture.of(base64.b64decode(item["b64_json"]), "The API's answer")
    # The address is signed and may be another host's, so the key does not go along.
    try:
        async with session.get(item["url"], proxy=proxy_for(item["url"]), raise_for_status=True) as response:
            return Picture.of(await _read(response), "The API's answer")
    except aiohttp.ClientError:
        raise CounselError("The API made the image, but its address cannot be fetched. Try again.") from None


async def _read(response: aiohttp.ClientResponse) -> bytes:
    data = bytearray()
    async for piece in response.content.iter_any():
        data += piece
        if len(data) > _LARGEST_ANSWER:
            raise CounselError(
                f"The API's answer is over {_LARGEST_ANSWER // MIB} MiB. Ask for fewer images."
            )
    return bytes(data)


def _refusal(status: int, answer: bytes) -> str:
    try:
        said = ": " + shorten(json.loads(answer)["error"]["message"].strip().rstrip("."), 400)
    except (ValueError, LookupError, TypeError, AttributeError):
        said = ""
    if status == 401:
        said = ""  # it quotes part of the key
    verb = "failed" if status >= 500 else "refused"
    return f"The image API {verb} (HTTP {status}){said}. {_ADVICE.get(status, 'Try again later.')}"
