"""Stores each post, then has its adapter send it. Every chat has its own queue, so none blocks another."""

import asyncio
import hashlib
import logging
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Literal

from counsel.chat.chats import Chats
from counsel.chat.platform import Part, Redirected
from counsel.chat.retrying import retrying
from counsel.config.load import Config
from counsel.core import clock, markup
from counsel.core.components import NOBODY, Pings
from counsel.core.errors import Refused, Unavailable
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.types import NOTICE_MARK, Post
from counsel.runtime.jobs import Jobs
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.plugs import Plugs
from counsel.runtime.problems import Problems
from counsel.runtime.rendering import MarkParts, filtered, render
from counsel.runtime.sessions import Sessions
from counsel.runtime.signals import ChunkSettled, PostStored, Signals
from counsel.runtime.timers import wait_for_event
from counsel.runtime.turn import Turn
from counsel.store.database import Database
from counsel.store.outbox import Chunk, Outbox

_LAST_RESORT = "refused:"


@dataclass(frozen=True)
class Receipt:
    state: Literal["sent", "queued", "refused"]
    message_ids: tuple[str, ...] = ()
    error: str = ""
    is_automod: bool = False


def digest_of(post: Post) -> str:
    return hashlib.sha256(repr((post.chat_id, post.text.strip(), post.files)).encode()).hexdigest()


@dataclass(kw_only=True)
class Delivery:
    config: Callable[[], Config]
    db: Database
    outbox: Outbox
    chat: Chats
    redactor: Redactor
    plugs: Plugs
    signals: Signals
    jobs: Jobs
    problems: Problems
    notes: ModelNotes
    sessions: Sessions
    mark_parts: MarkParts = lambda _post, texts: texts  # the teamwork feature replaces this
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
        shown = post if is_notice else filtered(post, self.plugs)
        shown = replace(shown, pings=shown.pings or self.default_pings(post.chat_id))
        adapter = self.chat.adapter(post.chat_id)
        bodies, files = render(shown, adapter, self.redactor, self.mark_parts, is_notice=is_notice)
        post_id = self.outbox.add(
            post.chat_id, bodies, files, key=post.key, turn_id=turn.id if turn else None, digest=digest
        )
        if not is_notice:
            asker = post.asker or (turn.asker if turn else None)
            self.signals.emit(PostStored(post_id, replace(shown, asker=asker)))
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
        """Wait until the post is sent or refused, the platform proves to be down, or the time is up."""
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

    def default_pings(self, chat_id: str) -> Pings:
        if (chat := self.chat.directory.known(chat_id)) and chat.is_private_thread:
            return NOBODY  # a ping would add that person to the thread
        allowed = self.config().agent.pings
        return Pings(roles=allowed.roles, any_person=True, everyone=allowed.everyone)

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
        outbox, key = self.outbox, self.outbox.key_of(chunk)
        part = Part(
            *(chunk.chat_id, chunk.body, outbox.files(chunk), chunk.first_tried_at),
            record_try=partial(outbox.trying, chunk),
            is_of_another_part=lambda message_id: outbox.sent_as(message_id) is not None,
        )
        try:
            sent = await self.chat.adapter(chunk.chat_id).send(part)
        except Redirected as redirection:
            outbox.redirect(chunk.chat_id, redirection.chat_id)
            self._send_soon(redirection.chat_id)
            return
        except Refused as error:
            with self.db.transaction():
                self.outbox.refused(chunk, str(error))
                if error.is_automod:
                    self._blocked.append(chunk.post_id)
                self._report(chunk, key, error)
                self.signals.emit(ChunkSettled(replace(chunk, state="refused", error=str(error)), key))
            return
        with self.db.transaction():
            self.outbox.sent(chunk, sent.message_id)
            settled = replace(chunk, state="sent", message_id=sent.message_id)
            self.signals.emit(ChunkSettled(settled, key, sent.sent_at))
        log("post", "Posted", logging.DEBUG, chat_id=chunk.chat_id, message_id=sent.message_id)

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
        place = markup.chat(chat_id)
        text = f"I cannot post in {place}. {error}. Check that it exists and that I may write there."
        once_a_day = f"{chat_id}:{int(clock.now() // 86400)}"
        if chat_id != self.config().agent.home_channel:
            self.tell_owners(text, key=f"cannot-post:{once_a_day}")
            return

        async def by_dm(owner: str) -> None:
            dm = await self.chat.platform.open_dm(owner)
            self.notice(dm.id, text, key=f"{_LAST_RESORT}{owner}:{once_a_day}")

        for owner in self.config().team.owners:
            self.jobs.background(by_dm(owner))
