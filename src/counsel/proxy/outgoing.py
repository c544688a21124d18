"""A request on its way to a host that has a credential, as features see it before the secret goes in."""

import json
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from counsel.core.hosts import Destination

if TYPE_CHECKING:
    from aiohttp import StreamReader
    from multidict import CIMultiDict
    from yarl import URL


@dataclass(frozen=True)
class Refusal:
    """What the shell gets in place of the host's answer."""

    status: int
    body: bytes
    kind: str

    @classmethod
    def saying(cls, text: str, status: int = 403) -> "Refusal":
        """In the form of an API's error, so that `gh` and the like print the text."""
        return cls(status, json.dumps({"message": text}).encode(), "application/json")


@dataclass
class Outgoing:
    destination: Destination
    method: str
    url: "URL"
    headers: "CIMultiDict[str]"
    _unread: "StreamReader"
    _read: bytearray = field(default_factory=bytearray)

    async def start(self, size: int) -> bytes:
        """Return the first `size` bytes of the body, or all of a shorter one. The host still gets them."""
        while len(self._read) < size and (piece := await self._unread.readany()):
            self._read += piece
        return bytes(self._read[:size])

    def replace(self, body: bytes) -> None:
        """Send another body. The old one must have been read to its end."""
        self._read = bytearray(body)
        self.headers["Content-Length"] = str(len(body))

    async def discard(self) -> None:
        while await self._unread.readany():
            pass

    async def onward(self) -> AsyncIterator[bytes]:
        if self._read:
            yield bytes(self._read)
        while piece := await self._unread.readany():
            yield piece


Check = Callable[[Outgoing], Awaitable[Refusal | None]]
