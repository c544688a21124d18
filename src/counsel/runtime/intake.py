"""Takes messages from Discord, one at a time and in order, and stores those that matter.

Live events wait in a queue while catch-up runs, so they neither overtake nor hide what was missed.
"""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from counsel.chat.reading import is_written
from counsel.core import clock, limits
from counsel.core.envelope import wake_for
from counsel.core.errors import Refused
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.routing import Action, Sender, Verdict, route
from counsel.core.types import Json, Message, Wake
from counsel.runtime.catch_up import CatchUp
from counsel.runtime.delivery import retrying
from counsel.runtime.events import CaughtUp, MessageSeen
from counsel.store.inbox import Entry, State

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_EVENTS = {"READY", "MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "MESSAGE_DELETE_BULK"}


class Intake:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._queue: asyncio.Queue[tuple[str, Json]] = asyncio.Queue()
        self._rates: dict[str, Window] = defaultdict(lambda: Window(limits.MESSAGES_PER_MINUTE, 60))
        self._strangers = Window(limits.MESSAGES_PER_MINUTE, 60)
        self.catch_up = CatchUp(runtime, self)
        self.is_catching_up = True
        self.unread = 0  # events that have arrived and are not routed yet
        # Each may change the verdict on a message.
        self.routers: list[Callable[[Message, Verdict], Verdict]] = []
        # Each may change a message's wake, or return None to say that it has dealt with the message.
        self.wake_filters: list[Callable[[Message, Wake], Wake | None]] = []

    def on_event(self, name: str, data: Json) -> None:
        if name in _EVENTS:
            self.unread += 1
            self._queue.put_nowait((name, data))

    async def run(self) -> None:
        while True:
            name, data = await self._queue.get()
            async for attempt in retrying():
                with attempt:
                    await self._handle(name, data)
            self.unread -= 1

    async def _handle(self, name: str, data: Json) -> None:
        if name == "READY":
            self.is_catching_up = True
            await self._runtime.gateway.connected.wait()
            await self.catch_up.run()
            await self.drop_unlisted()
            self.is_catching_up = False
            self._runtime.events.emit(CaughtUp())
            self._runtime.poke()
        elif name == "MESSAGE_CREATE":
            if message := await self.read(data):
                self.take(message, live=True)
            self.catch_up.heard(data["id"])
        elif name == "MESSAGE_UPDATE":
            await self.edited(data)
        else:
            for message_id in data.get("ids") or [data["id"]]:
                self.deleted(message_id)

    async def read(self, payload: Json) -> Message | None:
        """None for what nobody wrote, or what the bot can no longer see."""
        runtime, policy = self._runtime, self._runtime.config.policy
        if not is_written(payload) or payload.get("guild_id", policy.server) != policy.server:
            return None
        try:
            message = await runtime.directory.message(payload)
        except Refused:
            return None
        except (KeyError, TypeError, AttributeError, ValueError):
            log("bug", "Cannot read a message", logging.ERROR, trace=True, message_id=payload["id"])
            return None
        may_be_listed = policy.roles and policy.sender(message) is Sender.STRANGER
        may_approve = runtime.config.agent.approvers and message.reply_to_author_id == policy.bot_id
        if (may_be_listed or may_approve) and not message.author_roles and not message.is_bot:
            return replace(message, author_roles=await runtime.directory.roles_of(message.author_id))
        return message

    def judge(self, message: Message) -> Verdict:
        verdict = route(message, self._runtime.config.policy)
        for router in self.routers:
            verdict = router(message, verdict)
        return verdict

    def take(self, message: Message, *, live: bool) -> None:
        runtime = self._runtime
        if runtime.inbox.get(message.id):
            return
        verdict = self.judge(message)
        with runtime.db.transaction():
            if verdict.action is Action.WAKE:
                self._wake(message, verdict)
            elif verdict.action is Action.OVERHEAR:
                runtime.inbox.overhear(wake_for(message, verdict), verdict.rule)
            elif verdict.to_me and not self._strangers.is_full(sent := clock.time_of(message.id)):
                self._strangers.add(sent)
                self.drop(message, verdict, verdict.rule)
            runtime.events.emit(MessageSeen(message, verdict, live))

    def drop(self, message: Message, verdict: Verdict, reason: str) -> None:
        """Keep why, but not what was written."""
        bare = Wake(message.id, message.chat.id, "", message_id=message.id, user_id=message.author_id)
        self._runtime.inbox.add(bare, verdict.rule, State.DROPPED, reason)
        log("dropped", f"Dropped a message: {reason}", message_id=message.id, user_id=message.author_id)

    async def edited(self, payload: Json) -> None:
        entry = self._runtime.inbox.get(payload["id"])
        if not entry or entry.state not in (State.WAITING, State.OVERHEARD) or "author" not in payload:
            return
        if (message := await self.read(payload)) and (
            payload.get("edited_timestamp") or payload.get("embeds")
        ):
            verdict = self.judge(message)
            fresh = wake_for(message, verdict)
            if payload.get("edited_timestamp") and self._readdress(entry, message, verdict):
                return
            meta = {key: value for key, value in entry.wake.meta.items() if key != "attachments"} | fresh.meta
            self._runtime.inbox.rewrite(
                replace(entry.wake, text=fresh.text, meta=meta, attachments=fresh.attachments)
            )

    def deleted(self, message_id: str) -> None:
        inbox = self._runtime.inbox
        if (entry := inbox.get(message_id)) and inbox.rewrite(replace(entry.wake, text="", attachments=())):
            inbox.settle([entry], State.DROPPED, "deleted before its turn")

    async def drop_unlisted(self) -> None:
        """What somebody sent before they lost their access must not run after it."""
        runtime = self._runtime
        for entry in runtime.inbox.in_state(State.WAITING):
            wake, in_dm = entry.wake, entry.wake.meta.get("chat") == "DM"
            sender = wake.user_id if wake.cause == "person" and wake.key == wake.message_id else None
            if sender and await runtime.standing(sender, in_dm=in_dm) is Sender.STRANGER:
                runtime.inbox.drop([entry], "the sender is no longer listed under `allow`")

    def _readdress(self, entry: Entry, message: Message, verdict: Verdict) -> bool:
        """True if a person's edit has added a forgotten mention, or has put a teammate's in its place."""
        runtime = self._runtime
        if entry.state is State.OVERHEARD and wake_for(message, verdict).addressed:
            with runtime.db.transaction():
                runtime.inbox.forget_overheard(entry)
                self._wake(message, verdict)
            return True
        is_for_teammate = verdict.action is Action.OVERHEAR and runtime.config.policy.teammates & {
            *message.mentions
        }
        if is_for_teammate and not message.is_bot:
            return bool(runtime.inbox.drop([entry], "edited before its turn, to address another agent"))
        return False

    def _wake(self, message: Message, verdict: Verdict) -> None:
        runtime, sent = self._runtime, clock.time_of(message.id)
        if message.chat.is_dm:
            self.catch_up.remember_dm(message.chat.id)
        if refusal := self._over_limit(message, verdict, sent):
            self.drop(message, verdict, refusal)
            key = f"limit:{message.chat.id}:{message.author_id}:{int(sent // 600)}"
            runtime.delivery.notice(message.chat.id, f"Not taken: {refusal}.", reply_to=message.id, key=key)
            return
        wake = wake_for(message, verdict)
        for change in self.wake_filters:
            if (changed := change(message, wake)) is None:
                runtime.inbox.add(wake, verdict.rule, State.DONE, "dealt with, without a turn of its own")
                return
            wake = changed
        runtime.submit(wake, verdict.rule)
        log("message", f"Message from {message.author_name}", message_id=message.id, chat_id=message.chat.id)
        log("message", message.text, logging.DEBUG, message_id=message.id)

    def _over_limit(self, message: Message, verdict: Verdict, sent: float) -> str | None:
        if self._runtime.inbox.count(State.WAITING) >= limits.QUEUE_LENGTH:
            return f"{limits.QUEUE_LENGTH} messages are waiting already; send it again once they are answered"
        if verdict.sender is not Sender.OWNER:
            rate = self._rates[message.author_id]
            if rate.is_full(sent):
                return f"more than {limits.MESSAGES_PER_MINUTE} messages a minute; wait, then send it again"
            rate.add(sent)
        return None
