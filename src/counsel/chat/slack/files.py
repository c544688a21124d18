"""Files in both directions. An upload is a message of its own, which can carry no metadata."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass

import aiohttp
from yarl import URL

from counsel.chat.platform import Notebook
from counsel.chat.slack import ids
from counsel.chat.slack.api import Api, SlackRefused, reaching_slack
from counsel.config.proxies import proxy_for
from counsel.core.errors import CounselError, Refused, Unavailable
from counsel.core.limits import MIB
from counsel.core.types import Attachment, Json, Upload

_UPLOADS = "slack_uploads"  # by a part's nonce: the ids of files that may have been shared already
_MOST_REMEMBERED = 100
_TRANSFER = aiohttp.ClientTimeout(300, 10)
_GRID_FILES = "files-origin.slack.com"  # on Enterprise Grid, a file's address redirects there
_PAUSES = (0, 0.25, 0.5, 1, 2, 4)  # Slack shares a file some time after it has answered


@dataclass(frozen=True)
class Files:
    api: Api
    notebook: Notebook

    async def share(self, chat_id: str, uploads: Sequence[Upload], nonce: str) -> list[str]:
        """Put the files in the chat once, however often this is called with the nonce. Return their ids."""
        channel, thread_ts = ids.split(chat_id)
        earlier: list[str] | None = self.notebook.get(_UPLOADS, {}).get(nonce)
        if earlier and await self._appears(earlier[0], channel):
            return earlier
        file_ids = [await self._upload(upload) for upload in uploads]
        remembered = [*self.notebook.get(_UPLOADS, {}).items(), (nonce, file_ids)]
        self.notebook.put(_UPLOADS, dict(remembered[-_MOST_REMEMBERED:]))
        listed = [{"id": file_id} for file_id in file_ids]
        await self.api.call(
            "files.completeUploadExternal", files=listed, channel_id=channel, thread_ts=thread_ts
        )
        await self._appears(file_ids[0], channel)
        return file_ids

    async def attachments(self, channel: str, payload: Json, named: Iterable[str]) -> tuple[Attachment, ...]:
        """Return a message's own files, and those of its channel that its metadata has `named`."""
        files: list[Json] = []
        for file in payload.get("files") or ():
            # In a channel that is shared with another organisation, an event gives only a file's id.
            files.append(
                await self._info(file["id"]) if file.get("file_access") == "check_file_info" else file
            )
        for file_id in named:
            if _is_in(file := await self._info(file_id), channel):
                files.append(file)
        return tuple(
            _attachment(file) for file in files if "url_private" in file and not file.get("is_external")
        )

    async def download(self, url: str, limit: int) -> bytes:
        """The request carries the bot token, so it goes to Slack alone."""
        address, api = URL(url), URL(self.api.url)
        is_slacks = address.scheme == "https" and (address.host or "").endswith(".slack.com")
        if not is_slacks and (not address.absolute or address.origin() != api.origin()):
            raise CounselError("That file is not stored in Slack.")
        headers, data = {"Authorization": f"Bearer {self.api.token}"}, bytearray()
        with reaching_slack():
            # Slack redirects to its sign-in page if the token may not read the file.
            async with self.api.session.get(
                url, headers=headers, proxy=proxy_for(url), timeout=_TRANSFER, allow_redirects=False
            ) as response:
                target = address.join(URL(response.headers.get("Location", "")))
                if target.host == _GRID_FILES != address.host:
                    return await self.download(str(target), limit)
                _check(response, "file_not_found")
                async for piece in response.content.iter_any():
                    data += piece
                    if len(data) > limit:
                        raise CounselError(f"The file is larger than the limit of {limit / MIB:g} MiB.")
        return bytes(data)

    async def _upload(self, upload: Upload) -> str:
        data = self.api.redactor.mask_bytes(upload.data) or b"\n"  # Slack refuses an empty file
        place = await self.api.call("files.getUploadURLExternal", filename=upload.name, length=len(data))
        url = place["upload_url"]
        with reaching_slack():
            async with self.api.session.post(
                url, data=data, proxy=proxy_for(url), timeout=_TRANSFER
            ) as response:
                _check(response, "upload_failed")
        return str(place["file_id"])

    async def _appears(self, file_id: str, channel: str) -> bool:
        for pause in _PAUSES:
            await asyncio.sleep(pause)
            if _is_in(await self._info(file_id), channel):
                return True
        return False

    async def _info(self, file_id: str) -> Json:
        with suppress(Refused):
            return dict((await self.api.call("files.info", file=file_id))["file"])
        return {}


def _check(response: aiohttp.ClientResponse, refusal: str) -> None:
    if response.status == 429 or response.status >= 500:
        raise Unavailable(f"Slack is not available (HTTP {response.status}).")
    if response.status != 200:
        raise SlackRefused(refusal)


def _is_in(file: Json, channel: str) -> bool:
    return any(channel in shares for shares in (file.get("shares") or {}).values())


def _attachment(file: Json) -> Attachment:
    kind = file.get("mimetype") or "application/octet-stream"
    if file.get("subtype") == "slack_audio":  # a voice clip may be labelled as video
        kind = kind.replace("video/", "audio/")
    name, seconds = file.get("name") or file["id"], (file.get("duration_ms") or 0) / 1000
    return Attachment(file["id"], name, file.get("size", 0), kind, file["url_private"], seconds=seconds)
