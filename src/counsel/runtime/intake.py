"""Decides for each message from Discord, and stores those that matter."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from counsel.chat.directory import Directory
from counsel.chat.reading import is_written
from counsel.config.load import Config
from counsel.core import clock, limits
from counsel.core.envelope import wake_for
from counsel.core.errors import Refused
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.routing import Action, Sender, Verdict, route
from counsel.core.sources import Source
from counsel.core.types import Json, Message, Wake
from counsel.runtime.access import Access
from counsel.runtime.events import Events, MessageSeen
from counsel.runtime.plugs import Plugs
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox, State


@dataclass(kw_only=True)
class Intake:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    wakes: Wakes
    access: Access
    directory: Directory
    plugs: Plugs
    events: Events
    _strangers: Window = field(default_factory=lambda: Window(limits.MESSAGES_PER_MINUTE, 60))

    def remember_dm(self, chat_id: str) -> None:
        """A bot cannot list its DMs."""
        if chat_id not in (known := self.db.get("dm_chats", [])):
            self.db.put("dm_chats", [*known, chat_id])

    async def read(self, payload: Json) -> Message | None:
        """None for what nobody wrote, or what the bot can no longer see."""
        policy = self.access.policy
        if not is_written(payload) or payload.get("guild_id", policy.server) != policy.server:
            return None
        try:
            message = await self.directory.message(payload)
            if self.access.audiences.known(message.chat.id) is None:
                await self.access.audiences.learn(message.chat.id)
        except Refused:
            return None
        except (KeyError, TypeError, AttributeError, ValueError):
            log("bug", "Cannot read a message", logging.ERROR, trace=True, message_id=payload["id"])
            return None
        may_be_listed = policy.roles and policy.sender(message) is Sender.STRANGER
        may_approve = self.config().agent.approvers and message.reply_to_author_id == policy.bot_id
        if (may_be_listed or may_approve) and not message.author_roles and not message.is_bot:
            return replace(message, author_roles=await self.directory.roles_of(message.author_id))
        return message

    def judge(self, message: Message) -> Verdict:
        verdict = route(message, self.access.policy)
        for plug in self.plugs.routers:
            with plug as router:
                verdict = router(message, verdict)
        return verdict

    def take(self, message: Message, *, live: bool) -> None:
        if self.inbox.get(message.id):
            return
        verdict = self.judge(message)
        with self.db.transaction():
            if verdict.action is Action.WAKE:
                self._wake(message, verdict)
            elif verdict.action is Action.OVERHEAR:
                self.inbox.overhear(wake_for(message, verdict), verdict.rule)
            elif verdict.to_me and not self._strangers.is_full(sent := clock.time_of(message.id)):
                self._strangers.add(sent)
                self.drop(message, verdict, verdict.rule)
            self.events.emit(MessageSeen(message, verdict, live))

    def drop(self, message: Message, verdict: Verdict, reason: str) -> None:
        """Keep why, but not what was written."""
        bare = Wake(message.id, message.chat.id, "", message_id=message.id, user_id=message.author_id)
        self.inbox.add(bare, verdict.rule, State.DROPPED, reason)
        log("dropped", f"Dropped a message: {reason}", message_id=message.id, user_id=message.author_id)

    async def edited(self, payload: Json) -> None:
        entry = self.inbox.get(payload["id"])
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
            changed = replace(entry.wake, text=fresh.text, meta=meta)
            before, after = ([file.id for file in wake.attachments] for wake in (entry.wake, fresh))
            if before != after or fresh.points_at != entry.wake.points_at:
                changed = replace(
                    changed.unprepared(), attachments=fresh.attachments, points_at=fresh.points_at
                )
            self.inbox.rewrite(changed)

    async def drop_unlisted(self) -> None:
        """What somebody sent before they lost their access must not run after it."""
        for entry in self.inbox.in_state(State.WAITING):
            wake, in_dm = entry.wake, entry.wake.meta.get("chat") == "DM"
            sender = wake.user_id if wake.source is Source.PERSON and wake.is_message else None
            if sender and await self.access.standing(sender, in_dm=in_dm) is Sender.STRANGER:
                self.inbox.drop([entry], "the sender is no longer listed under `allow`")

    def _readdress(self, entry: Entry, message: Message, verdict: Verdict) -> bool:
        """True if a person's edit has added a forgotten mention, or has put a teammate's in its place."""
        if entry.state is State.OVERHEARD and wake_for(message, verdict).addressed:
            with self.db.transaction():
                self.inbox.forget_overheard(entry)
                self._wake(message, verdict)
            return True
        is_for_teammate = verdict.action is Action.OVERHEAR and self.access.policy.teammates & {
            *message.mentions
        }
        if is_for_teammate and not message.is_bot:
            return bool(self.inbox.drop([entry], "edited before its turn, to address another agent"))
        return False

    def _wake(self, message: Message, verdict: Verdict) -> None:
        if message.chat.is_dm:
            self.remember_dm(message.chat.id)
        wake = wake_for(message, verdict)
        for plug in self.plugs.wake_filters:
            with plug as change:
                if (changed := change(message, wake)) is None:
                    self.inbox.add(wake, verdict.rule, State.DONE, "dealt with, without a turn of its own")
                    return
                wake = changed
        self.wakes.submit(wake, verdict.rule)
        is_private = self.access.audiences.of(message.chat.id).is_private
        origin = "in a private chat" if is_private else f"from {message.author_name}"
        log("message", f"Message {origin}", message_id=message.id, chat_id=message.chat.id)
        if not is_private:
            log("message", message.text, logging.DEBUG, message_id=message.id)
