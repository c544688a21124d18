"""An OpenAI-compatible transcription API."""

import json

import aiohttp
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from counsel.config.keys.voice import Voice
from counsel.config.proxies import proxy_for
from counsel.core.durations import format_duration
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.core.types import Attachment
from counsel.features.chat.voice.recordings import ending

_DEFAULT_MODEL = "whisper-1"
_LARGEST_ANSWER = 4 * MIB
_BAD_KEY = "An owner should check the key that `voice.secret` names."
_ADVICE = {401: _BAD_KEY, 403: _BAD_KEY, 404: "An owner should check `voice.url` and `voice.model`."}
_PASSING = (429, 502, 503)
# The API tells a file's format by its name, and knows Ogg only under this one.
_OGG_ENDINGS = ("", ".oga", ".opus")


class _Busy(CounselError):
    """The API did nothing, and may do it in a moment."""


@retry(
    retry=retry_if_exception_type(_Busy), stop=stop_after_attempt(3), wait=wait_exponential(0.5), reraise=True
)
async def transcribe(settings: Voice, key: str | None, file: Attachment, data: bytes) -> str:
    assert settings.url
    url = f"{settings.url.rstrip('/').removesuffix('/audio/transcriptions')}/audio/transcriptions"
    form = aiohttp.FormData({"model": settings.model or _DEFAULT_MODEL, "response_format": "json"})
    if settings.language:
        form.add_field("language", settings.language)
    suffix = ".ogg" if ending(file) in _OGG_ENDINGS else ending(file)
    form.add_field("file", data, filename=f"recording{suffix}", content_type=file.content_type)
    headers = {"Authorization": f"Bearer {key}"} if key else {}
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(settings.timeout)) as session,
            session.post(url, data=form, headers=headers, allow_redirects=False, proxy=proxy_for(url)) as got,
        ):
            return text_in(got.status, await _read(got))
    except TimeoutError:
        waited = format_duration(settings.timeout)
        raise CounselError(f"The speech API did not answer within {waited}. Send it again later.") from None
    except (aiohttp.ClientError, OSError):
        raise CounselError("The speech API cannot be reached. An owner should check `voice.url`.") from None


async def _read(response: aiohttp.ClientResponse) -> bytes:
    body = bytearray()
    async for piece in response.content.iter_any():
        body += piece
        if len(body) > _LARGEST_ANSWER:
            raise CounselError("The speech API's answer is too large. An owner should check `voice.url`.")
    return bytes(body)


def text_in(status: int, body: bytes) -> str:
    try:
        answer = json.loads(body)
    except (ValueError, RecursionError):
        answer = None
    answer = answer if isinstance(answer, dict) else {}
    if status == 200:
        if isinstance(text := answer.get("text"), str):
            return text
        raise CounselError("The speech API's answer holds no text. An owner should check `voice.url`.")
    error = answer.get("error")
    said = error.get("message") if isinstance(error, dict) else error
    # A refused key is quoted in part.
    reason = f": {shorten(said.strip().rstrip('.'), 300)}" if isinstance(said, str) and status != 401 else ""
    advice = _ADVICE.get(status, "Send it again later, or type it.")
    kind = _Busy if status in _PASSING else CounselError
    raise kind(f"The speech API answered with HTTP {status}{reason}. {advice}")
