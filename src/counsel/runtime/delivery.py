"""Stores each post, then gets it to Discord once. Every chat has its own queue, so none blocks another."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Literal

from tenacity import AsyncRetrying, retry_if_exception_type, wait_exponential

from counsel.core import clock
from counsel.core.errors import Refused, Unavailable
from counsel.core.limits import CHUNKS_PER_POST, MESSAGE_UNITS, UPLOAD_BYTES, UPLOAD_FILES
from counsel.core.log import log
from counsel.core.splitting import fit, split_at_most
from counsel.core.types import NOTICE_MARK, Json, Post, Upload, is_snowflake
from counsel.runtime.events import ChunkSettled
from counsel.runtime.timers import wait_for_event
from counsel.store.outbox import Chunk

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime
    from counsel.runtime.turn import Turn

_SILENT = 1 << 12
_NONCE_HOLDS = 60.0  # Discord promises only "a few minutes"
_TOO_LARGE = 413
_MAY_NOT_QUOTE = 160002  # a reply needs Read Message History
_NO_FILES = "\n-# (Discord did not take the attached files.)"
_LAST_RESORT = "refused:"


@dataclass(frozen=True)
class Receipt:
    state: Literal["sent", "queued", "refused"]
    message_ids: tuple[str, ...] = ()
    error: str = ""


def retrying() -> AsyncRetrying:
    """Tries for as long as Discord is unavailable."""
    return AsyncRetrying(retry=retry_if_exception_type(Unavailable), wait=wait_exponential(0.25, max=15))


def _unmarked(text: str) -> str:
    """The agent's words may begin with a gear too. Teammates would take them for a notice, and drop them."""
    return text.replace(" ", "\u00a0", 1) if text.startswith(NOTICE_MARK) else text


class Delivery:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._outbox = runtime.outbox
        self._sending: set[str] = set()
        self._failing: set[str] = set()
        self._progress = asyncio.Event()
        # These change what the agent says, before and after it is split. Notices skip them.
        self.text_filters: list[Callable[[Post], Post]] = []
        self.chunk_filters: list[Callable[[Post, list[str]], list[str]]] = []
        # Chats that are not Discord's, by the PREFIX of the id `PREFIX:anything`.
        self.sinks: dict[str, Callable[[Chunk, list[Upload]], Awaitable[None]]] = {}

    def post(self, post: Post, turn: "Turn | None" = None, *, is_notice: bool = False) -> int:
        """Store a post and return its id. A repeat of one from an earlier try at this turn is ignored."""
        digest = hashlib.sha256(repr((post.chat_id, post.text.strip(), post.files)).encode()).hexdigest()
        if known := (post.key and self._outbox.with_key(post.key)) or (
            turn and self._outbox.with_digest(digest, turn.earlier_tries)
        ):
            return known
        bodies, files = self._render(post, is_notice)
        post_id = self._outbox.add(
            post.chat_id, bodies, files, key=post.key, turn_id=turn.id if turn else None, digest=digest
        )
        self._send_soon(post.chat_id)
        return post_id

    def notice(self, chat_id: str, text: str, **options: Any) -> int:
        """Counsel's own words, which wake no teammate. `options` are those of `Post`."""
        return self.post(Post(chat_id, NOTICE_MARK + text, **options), is_notice=True)

    def tell_owners(self, text: str, **options: Any) -> int:
        """A notice in the home channel that pings the owners."""
        config = self._runtime.config
        owners = config.team.owner_mentions
        return self.notice(config.agent.home_channel, f"{owners} {text}", **options)

    def receipt(self, post_id: int) -> Receipt:
        chunks = self._outbox.of_post(post_id)
        sent = tuple(chunk.message_id for chunk in chunks if chunk.message_id)
        if refused := next((chunk for chunk in chunks if chunk.state == "refused"), None):
            return Receipt("refused", sent, refused.error)
        return Receipt("sent" if len(sent) == len(chunks) else "queued", sent)

    async def wait(self, post_id: int, seconds: float = 10) -> Receipt:
        """Until the post is settled, Discord proves to be down, or the time is up."""
        chat_id, loop = self._outbox.of_post(post_id)[0].chat_id, asyncio.get_running_loop()
        deadline = loop.time() + seconds
        while (receipt := self.receipt(post_id)).state == "queued":
            if chat_id in self._failing or loop.time() >= deadline:
                break
            await wait_for_event(self._progress, deadline - loop.time())
        return receipt

    def resume(self) -> None:
        for chat_id in self._outbox.chats_waiting():
            self._send_soon(chat_id)

    async def drain(self) -> None:
        while self._sending - self._failing:
            await self._progress.wait()

    def allowed_mentions(self) -> Json:
        pings = self._runtime.config.agent.pings
        kinds = ["users", "everyone"] if pings.everyone else ["users"]
        return {"parse": kinds, "roles": list(pings.roles), "replied_user": False}

    def _render(self, post: Post, is_notice: bool) -> tuple[list[Json], list[Upload]]:
        for change in () if is_notice else self.text_filters:
            post = change(post)
        # A lone surrogate is valid in the model's JSON, and nowhere else.
        text = self._runtime.redactor.mask(post.text).encode(errors="replace").decode()
        files = list(post.files)
        if not is_snowflake(post.chat_id):
            return [{"content": text if is_notice else _unmarked(text), "components": post.components}], files
        chunks, rest = split_at_most(text, CHUNKS_PER_POST)
        if is_notice:
            chunks[1:] = [NOTICE_MARK + chunk for chunk in chunks[1:]]
        else:
            chunks = list(map(_unmarked, chunks))
        for change_chunks in () if is_notice else self.chunk_filters:
            chunks = change_chunks(post, chunks)
        if rest:
            files = [Upload("rest-of-message.md", rest.encode()[:UPLOAD_BYTES]), *files][:UPLOAD_FILES]
        common = {
            "allowed_mentions": post.allowed_mentions or self.allowed_mentions(),
            "flags": _SILENT if post.silent else 0,
        }
        bodies: list[Json] = [{"content": chunk, **common} for chunk in chunks or [""]]
        if post.reply_to:
            bodies[0]["message_reference"] = {"message_id": post.reply_to, "fail_if_not_exists": False}
        extras = {"components": post.components, "embeds": post.embeds}
        bodies[-1] |= self._runtime.redactor.mask_json({key: value for key, value in extras.items() if value})
        return bodies, files

    def _send_soon(self, chat_id: str) -> None:
        if chat_id not in self._sending:
            self._sending.add(chat_id)
            self._runtime.spawn(self._send_all(chat_id))

    async def _send_all(self, chat_id: str) -> None:
        async for attempt in retrying():
            with attempt:
                try:
                    while chunk := self._outbox.next_for(chat_id):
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
        files, key = self._outbox.files(chunk), self._outbox.key_of(chunk)
        try:
            message_id = await self._send(chunk, files)
        except Refused as error:
            if files and error.status in (_TOO_LARGE, 403):  # the text may still get through
                content = fit(chunk.body["content"], MESSAGE_UNITS - len(_NO_FILES)) + _NO_FILES
                self._outbox.drop_files(chunk, {**chunk.body, "content": content})
                return
            with self._runtime.db.transaction():
                self._outbox.refused(chunk, str(error))
                self._report(chunk, key, error)
                self._runtime.events.emit(
                    ChunkSettled(replace(chunk, state="refused", error=str(error)), key)
                )
            return
        with self._runtime.db.transaction():
            self._outbox.sent(chunk, message_id)
            self._runtime.events.emit(ChunkSettled(replace(chunk, state="sent", message_id=message_id), key))
        log("post", "Posted", logging.DEBUG, chat_id=chunk.chat_id, message_id=message_id)

    async def _send(self, chunk: Chunk, files: list[Upload]) -> str:
        rest = self._runtime.rest
        if not is_snowflake(chunk.chat_id):
            if (sink := self.sinks.get(chunk.chat_id.partition(":")[0])) is None:
                raise Refused(404, 0, "Unknown Channel")
            await sink(chunk, files)
            return f"local-{chunk.id}"
        if chunk.first_tried_at is not None and (found := await self._find_in_history(chunk)):
            return found
        self._outbox.trying(chunk, await rest.time())
        path = "/channels/{channel_id}/messages"
        try:
            sent = await rest.request("POST", path, channel_id=chunk.chat_id, json=chunk.body, files=files)
        except Refused as error:
            if error.code != _MAY_NOT_QUOTE and "message_reference" not in str(error):
                raise
            plain = {key: value for key, value in chunk.body.items() if key != "message_reference"}
            sent = await rest.request("POST", path, channel_id=chunk.chat_id, json=plain, files=files)
        return str(sent["id"])

    async def _find_in_history(self, chunk: Chunk) -> str | None:
        """An earlier try may have arrived, and Discord may have forgotten its nonce by now."""
        assert chunk.first_tried_at is not None
        rest = self._runtime.rest
        if await rest.time() - chunk.first_tried_at < _NONCE_HOLDS:
            return None
        async for message in rest.history(chunk.chat_id, clock.snowflake_at(chunk.first_tried_at - 2)):
            is_mine = message["author"]["id"] == self._runtime.config.agent.bot_id
            same_text = message["content"].strip() == chunk.body["content"].strip()
            if is_mine and same_text and not self._outbox.sent_as(message["id"]):
                return str(message["id"])
        return None

    def _report(self, chunk: Chunk, key: str | None, error: Refused) -> None:
        runtime, chat_id = self._runtime, chunk.chat_id
        runtime.report(f"A post to {chat_id} was not delivered. {error}")
        runtime.tell_model(f"Your post to chat {chat_id} was not delivered. {error}")
        if key and key.startswith(_LAST_RESORT):
            return
        text = f"I cannot post in <#{chat_id}>. {error}. Check that it exists and that I may write there."
        once_a_day = f"{chat_id}:{int(clock.now() // 86400)}"
        if chat_id != runtime.config.agent.home_channel:
            self.tell_owners(text, key=f"cannot-post:{once_a_day}")
            return

        async def by_dm(owner: str) -> None:
            dm = await runtime.rest.open_dm(owner)
            self.notice(dm["id"], text, key=f"{_LAST_RESORT}{owner}:{once_a_day}")

        for owner in runtime.config.team.owners:
            runtime.background(by_dm(owner))
