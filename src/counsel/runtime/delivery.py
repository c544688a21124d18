"""Stores each post, then gets it to Discord once. Every chat has its own queue, so none blocks another."""

import asyncio
import hashlib
import logging
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from counsel.chat.directory import Directory
from counsel.chat.rest import Rest
from counsel.config.load import Config
from counsel.core import clock
from counsel.core.errors import Refused, Unavailable
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.splitting import fit
from counsel.core.types import NOTICE_MARK, ChatKind, Json, Post, Upload
from counsel.runtime.events import ChunkSettled, Events
from counsel.runtime.forums import standing_post
from counsel.runtime.jobs import Jobs
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.plugs import Plugs
from counsel.runtime.problems import Problems
from counsel.runtime.rendering import render
from counsel.runtime.sessions import Sessions
from counsel.runtime.timers import wait_for_event
from counsel.runtime.turn import Turn
from counsel.store.database import Database
from counsel.store.outbox import Chunk, Outbox

_NONCE_HOLDS = 60.0  # Discord promises only "a few minutes"
_TOO_LARGE = 413
_NOT_A_TEXT_CHANNEL = 50008
_MAY_NOT_QUOTE = 160002  # a reply needs Read Message History
_NO_FILES = "\n-# (Discord did not take the attached files.)"
_LAST_RESORT = "refused:"


@dataclass(frozen=True)
class Receipt:
    state: Literal["sent", "queued", "refused"]
    message_ids: tuple[str, ...] = ()
    error: str = ""
    is_automod: bool = False


def retrying() -> AsyncRetrying:
    """Tries for as long as Discord is unavailable."""
    return AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_exponential(0.25, max=15))


def digest_of(post: Post) -> str:
    return hashlib.sha256(repr((post.chat_id, post.text.strip(), post.files)).encode()).hexdigest()


@dataclass(kw_only=True)
class Delivery:
    config: Callable[[], Config]
    db: Database
    outbox: Outbox
    rest: Rest
    directory: Directory
    redactor: Redactor
    plugs: Plugs
    events: Events
    jobs: Jobs
    problems: Problems
    notes: ModelNotes
    sessions: Sessions
    _sending: set[str] = field(default_factory=set)
    _failing: set[str] = field(default_factory=set)
    _blocked: deque[int] = field(default_factory=lambda: deque(maxlen=100))  # posts that AutoMod stopped
    _progress: asyncio.Event = field(default_factory=asyncio.Event)

    def post(
        self, post: Post, turn: Turn | None = None, *, is_notice: bool = False, is_new: bool = False
    ) -> int:
        """Store a post and return its id. Unless `is_new`, a repeat of an earlier try's post is ignored."""
        digest = digest_of(post)
        earlier_tries = turn.earlier_tries if turn and not is_new else ()
        if known := (post.key and self.outbox.with_key(post.key)) or (
            earlier_tries and self.outbox.with_digest(digest, earlier_tries)
        ):
            return known
        pings = self.allowed_mentions(post.chat_id)
        bodies, files = render(post, self.plugs, self.redactor, pings, is_notice=is_notice)
        post_id = self.outbox.add(
            post.chat_id, bodies, files, key=post.key, turn_id=turn.id if turn else None, digest=digest
        )
        self._send_soon(post.chat_id)
        return post_id

    def notice(self, chat_id: str, text: str, **options: Any) -> int:
        """Counsel's own words, which wake no teammate. `options` are those of `Post`."""
        return self.post(Post(chat_id, NOTICE_MARK + text, **options), is_notice=True)

    def tell_owners(self, text: str, **options: Any) -> int:
        """A notice in the home channel that pings the owners."""
        config = self.config()
        owners = config.team.owner_mentions
        return self.notice(config.agent.home_channel, f"{owners} {text}", **options)

    def receipt(self, post_id: int) -> Receipt:
        chunks = self.outbox.of_post(post_id)
        sent = tuple(chunk.message_id for chunk in chunks if chunk.message_id)
        if refused := next((chunk for chunk in chunks if chunk.state == "refused"), None):
            return Receipt("refused", sent, refused.error, post_id in self._blocked)
        return Receipt("sent" if len(sent) == len(chunks) else "queued", sent)

    async def wait(self, post_id: int, seconds: float = 10) -> Receipt:
        """Until the post is settled, Discord proves to be down, or the time is up."""
        chat_id, loop = self.outbox.of_post(post_id)[0].chat_id, asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while (receipt := self.receipt(post_id)).state == "queued":
            if chat_id in self._failing or loop.time() >= deadline:
                break
            await wait_for_event(self._progress, deadline - loop.time())
        return receipt

    def resume(self) -> None:
        for chat_id in self.outbox.chats_waiting():
            self._send_soon(chat_id)

    async def drain(self) -> None:
        while self._sending - self._failing:
            await self._progress.wait()

    def allowed_mentions(self, chat_id: str) -> Json:
        if (chat := self.directory.known(chat_id)) and chat.is_private_thread:
            return {"parse": [], "replied_user": False}  # a ping would add that person to the thread
        pings = self.config().agent.pings
        kinds = ["users", "everyone"] if pings.everyone else ["users"]
        return {"parse": kinds, "roles": list(pings.roles), "replied_user": False}

    def _send_soon(self, chat_id: str) -> None:
        if chat_id not in self._sending:
            self._sending.add(chat_id)
            self.jobs.spawn(self._send_all(chat_id))

    async def _send_all(self, chat_id: str) -> None:
        async for attempt in retrying():
            with attempt:
                try:
                    while chunk := self.outbox.next_for(chat_id):
                        await self._settle(chunk)
                        self._failing.discard(chat_id)
                        self._signal()
                except Unavailable as error:
                    if chat_id not in self._failing:
                        log("post", f"A post stays queued. {error}", logging.WARNING, chat_id=chat_id)
                    self._failing.add(chat_id)
                    self._signal()
                    raise
                self._sending.discard(chat_id)
                self._signal()
                return

    def _signal(self) -> None:
        self._progress.set()
        self._progress = asyncio.Event()

    async def _settle(self, chunk: Chunk) -> None:
        files, key = self.outbox.files(chunk), self.outbox.key_of(chunk)
        try:
            if self.directory.kind(chunk.chat_id) is ChatKind.FORUM:
                await self._redirect_to_a_post(chunk.chat_id)
                return
            message_id = await self._send(chunk, files)
        except Refused as error:
            if error.code == _NOT_A_TEXT_CHANNEL and not self.directory.known(chunk.chat_id):
                with suppress(Refused):
                    await self.directory.chat(chunk.chat_id)
                    return
            if (
                files and not error.is_automod and error.status in (_TOO_LARGE, 403)
            ):  # the text may still get through
                content = fit(chunk.body["content"], MESSAGE_UNITS - len(_NO_FILES)) + _NO_FILES
                self.outbox.drop_files(chunk, {**chunk.body, "content": content})
                return
            with self.db.transaction():
                self.outbox.refused(chunk, str(error))
                if error.is_automod:
                    self._blocked.append(chunk.post_id)
                self._report(chunk, key, error)
                self.events.emit(ChunkSettled(replace(chunk, state="refused", error=str(error)), key))
            return
        with self.db.transaction():
            self.outbox.sent(chunk, message_id)
            self.events.emit(ChunkSettled(replace(chunk, state="sent", message_id=message_id), key))
        log("post", "Posted", logging.DEBUG, chat_id=chunk.chat_id, message_id=message_id)

    async def _redirect_to_a_post(self, forum_id: str) -> None:
        thread_id = await standing_post(self.db, self.rest, self.directory, forum_id, self.config().name)
        self.outbox.redirect(forum_id, thread_id)
        self._send_soon(thread_id)

    async def _send(self, chunk: Chunk, files: list[Upload]) -> str:
        if ChatKind.is_local(chunk.chat_id):
            if sink := self.plugs.sinks.get(chunk.chat_id.partition(":")[0]):
                with sink as take:
                    await take(chunk, files)
                    return f"local-{chunk.id}"
            raise Refused(404, 0, "Unknown Channel")
        if chunk.first_tried_at is not None and (found := await self._find_in_history(chunk)):
            return found
        self.outbox.trying(chunk, await self.rest.time())
        path = "/channels/{channel_id}/messages"
        try:
            sent = await self.rest.request(
                "POST", path, channel_id=chunk.chat_id, json=chunk.body, files=files
            )
        except Refused as error:
            if error.code != _MAY_NOT_QUOTE and "message_reference" not in str(error):
                raise
            plain = {key: value for key, value in chunk.body.items() if key != "message_reference"}
            sent = await self.rest.request("POST", path, channel_id=chunk.chat_id, json=plain, files=files)
        return str(sent["id"])

    async def _find_in_history(self, chunk: Chunk) -> str | None:
        """An earlier try may have arrived, and Discord may have forgotten its nonce by now."""
        assert chunk.first_tried_at is not None
        if await self.rest.time() - chunk.first_tried_at < _NONCE_HOLDS:
            return None
        async for message in self.rest.history(chunk.chat_id, clock.snowflake_at(chunk.first_tried_at - 2)):
            is_mine = message["author"]["id"] == self.config().agent.bot_id
            same_text = message["content"].strip() == chunk.body["content"].strip()
            if is_mine and same_text and not self.outbox.sent_as(message["id"]):
                return str(message["id"])
        return None

    def _report(self, chunk: Chunk, key: str | None, error: Refused) -> None:
        chat_id = chunk.chat_id
        self.problems.report(f"A post to {chat_id} was not delivered. {error}")
        advice = (
            " The server's AutoMod blocks some of its words. You may put it another way." * error.is_automod
        )
        author = self.outbox.conversation_of(chunk) or self.sessions.for_chat(chat_id).key
        self.notes.add(f"Your post to chat {chat_id} was not delivered. {error}.{advice}", author)
        if key and key.startswith(_LAST_RESORT):
            return
        if error.is_automod:
            text = "The server's AutoMod blocked what I tried to say here. An owner can exempt my role."
            self.notice(chat_id, text, key=f"{_LAST_RESORT}automod:{chat_id}:{int(clock.now() // 3600)}")
            return
        text = f"I cannot post in <#{chat_id}>. {error}. Check that it exists and that I may write there."
        once_a_day = f"{chat_id}:{int(clock.now() // 86400)}"
        if chat_id != self.config().agent.home_channel:
            self.tell_owners(text, key=f"cannot-post:{once_a_day}")
            return

        async def by_dm(owner: str) -> None:
            dm = await self.rest.open_dm(owner)
            self.notice(dm["id"], text, key=f"{_LAST_RESORT}{owner}:{once_a_day}")

        for owner in self.config().team.owners:
            self.jobs.background(by_dm(owner))
