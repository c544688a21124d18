"""Fetches Slack's messages as it sends them. A channel's history leaves out the replies in its threads."""

from collections.abc import AsyncIterator
from dataclasses import dataclass

from counsel.chat.slack import ids
from counsel.chat.slack.api import Api, SlackRefused
from counsel.core.types import Json


def locate(chat_id: str, message_id: str) -> tuple[str, str]:
    """Return the channel and `ts` of a message. Access is checked by chat, so it must be of that chat."""
    channel, ts = ids.split(message_id)
    if not ids.is_id(message_id) or ts is None or channel != ids.channel_of(chat_id):
        raise SlackRefused("message_not_found")
    return channel, ts


def is_deleted(payload: Json) -> bool:
    """The first message of a thread leaves a tombstone."""
    return payload.get("subtype") == "tombstone"


def thread_ts_of(payload: Json) -> str | None:
    """Return None for a message that is not a reply. A thread's first message has a `thread_ts` too."""
    return payload.get("thread_ts") if payload.get("thread_ts") != payload["ts"] else None


@dataclass(frozen=True)
class History:
    api: Api

    def pages(self, chat_id: str, **query: object) -> AsyncIterator[list[Json]]:
        """A channel comes newest first. A thread comes oldest first, and always with its first message."""
        channel, thread_ts = ids.split(chat_id)
        method = "conversations.replies" if thread_ts else "conversations.history"
        return self.api.pages(
            method, "messages", channel=channel, ts=thread_ts, include_all_metadata=True, **query
        )

    async def since(self, chat_id: str, moment: float) -> list[Json]:
        """Return the later messages, oldest first."""
        pages = self.pages(chat_id, oldest=ids.ts_at(moment))
        found = {item["ts"]: item async for page in pages for item in page if float(item["ts"]) > moment}
        return [found[ts] for ts in sorted(found)]

    async def latest(self, chat_id: str, limit: int, before: str | None = None) -> list[Json]:
        """Return the last messages before that `ts`, oldest first."""
        found: dict[str, Json] = {}
        is_thread = ids.split(chat_id)[1] is not None
        async for page in self.pages(chat_id, latest=before, **({} if is_thread else {"limit": limit})):
            found |= {item["ts"]: item for item in page if not before or item["ts"] < before}
            if len(found) >= limit and not is_thread:
                break
        return [found[ts] for ts in sorted(found)[-limit:]]

    async def one(self, chat_id: str, message_id: str) -> Json:
        """`conversations.replies` takes the `ts` of any message, in a thread or not."""
        _, ts = locate(chat_id, message_id)
        async for page in self.pages(message_id, oldest=ts, latest=ts, inclusive=True):
            for payload in page:
                if payload["ts"] == ts and not is_deleted(payload):
                    return payload
        raise SlackRefused("message_not_found")
