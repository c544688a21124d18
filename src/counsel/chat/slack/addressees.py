"""Works out whom a reply in a thread is for, since Slack has no replies to one message."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

from counsel.chat.slack import ids, mrkdwn
from counsel.chat.slack.history import History
from counsel.core.types import Json

_THREADS = 200
_LINES = 30


class Line(NamedTuple):
    author: str
    mentioned: str | None  # the first person whom it mentions


def addressee(earlier: Iterable[Line], author: str) -> str | None:
    """A message that mentions nobody answers the last other speaker, or goes on with its author's last."""
    for line in reversed(list(earlier)):
        if line.author != author:
            return line.author
        if line.mentioned:
            return line.mentioned
    return None


@dataclass
class Addressees:
    history: History
    _threads: dict[str, dict[str, Line]] = field(default_factory=dict)  # each with its lines by `ts`

    def note(self, thread_id: str, payload: Json) -> None:
        if (lines := self._threads.get(thread_id)) is not None:
            lines[payload["ts"]] = _line(payload)
            if len(lines) > _LINES:
                del lines[min(lines)]

    def forget(self) -> None:
        """After a gap, any thread may have lines that were never noted."""
        self._threads.clear()

    async def of(self, thread_id: str, payload: Json) -> str | None:
        if (lines := self._threads.get(thread_id)) is None:
            lines = {found["ts"]: _line(found) for found in await self.history.latest(thread_id, _LINES)}
            if len(self._threads) >= _THREADS:
                del self._threads[next(iter(self._threads))]
            self._threads[thread_id] = lines
        if lines and min(lines) >= payload["ts"] and min(lines) != ids.split(thread_id)[1]:
            earlier = await self.history.latest(thread_id, _LINES, payload["ts"])
            lines = {found["ts"]: _line(found) for found in earlier}
        return addressee((lines[ts] for ts in sorted(lines) if ts < payload["ts"]), _line(payload).author)


def _line(payload: Json) -> Line:
    mentioned = mrkdwn.people_in(payload.get("text") or "")
    return Line(payload.get("user") or payload.get("bot_id") or "", next(iter(mentioned), None))
