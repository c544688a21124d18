"""Decides whether each message wakes the agent, is overheard or is dropped, and stores it accordingly."""

import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from counsel.chat.chats import Chats
from counsel.chat.local import door_of
from counsel.config.load import Config
from counsel.core import limits
from counsel.core.askers import OPERATOR, Asker
from counsel.core.envelope import wake_for
from counsel.core.errors import Refused
from counsel.core.log import log
from counsel.core.pacing import Window
from counsel.core.routing import Action, Sender, Verdict, route
from counsel.core.sources import Source
from counsel.core.types import ChatKind, Message, Wake
from counsel.runtime.access import Access
from counsel.runtime.plugs import Plugs
from counsel.runtime.signals import MessageSeen, Signals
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
    chat: Chats
    plugs: Plugs
    signals: Signals
    _strangers: Window = field(default_factory=lambda: Window(limits.MESSAGES_PER_MINUTE, 60))

    async def fetch(self, chat_id: str, message_id: str) -> Message | None:
        """Fetch a message, and complete it."""
        message = await self.chat.message(chat_id, message_id)
        return await self.complete(message) if message else None

    async def complete(self, message: Message) -> Message | None:
        """Look up the chat's audience and the author's roles. Return None if the chat cannot be seen."""
        policy = self.access.policy
        try:
            if self.access.audiences.known(message.chat.id) is None:
                await self.access.audiences.learn(message.chat.id)
        except Refused:
            return None
        may_be_listed = policy.roles and policy.sender(message) is Sender.STRANGER
        may_approve = self.config().agent.approvers and message.reply_to_author_id == policy.bot_id
        needs_roles = may_be_listed or may_approve or self.wakes.people.roles_matter(message.author_id)
        if needs_roles and not message.author_roles and not message.is_bot:
            return replace(message, author_roles=await self.chat.directory.roles_of(message.author_id))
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
            elif verdict.to_me and not self._strangers.is_full(message.sent_at):
                self._strangers.add(message.sent_at)
                self.drop(message, verdict, verdict.rule)
            self.signals.emit(MessageSeen(message, verdict, live))

    def take_from_operator(self, message: Message) -> None:
        """No routing rule applies, since only operators and owners can write in a local chat."""
        chat, owner = message.chat, message.author_id
        meta = {
            "source": door_of(chat.id),
            "chat": chat.name,
            "user": message.author_name,
            "mentions_me": "true",
        }
        meta |= {"user_id": owner, "is_owner": "true"} if owner else {}
        asker = Asker(owner, message.author_name) if owner else OPERATOR
        wake = Wake(
            message.id, chat.id, message.text, addressed=True, user_id=owner or None, asker=asker, meta=meta
        )
        self.wakes.submit(wake, f"an operator wrote by `{chat.name}`")

    def drop(self, message: Message, verdict: Verdict, reason: str) -> None:
        """Record the reason for dropping the message, but not its text."""
        bare = Wake(message.id, message.chat.id, "", message_id=message.id, user_id=message.author_id)
        self.inbox.add(bare, verdict.rule, State.DROPPED, reason)
        log("dropped", f"Dropped a message: {reason}", message_id=message.id, user_id=message.author_id)

    def take_change(self, message: Message) -> None:
        """An edit takes effect only until the model has been given the message."""
        entry = self.inbox.get(message.id)
        if not entry or entry.state not in (State.WAITING, State.OVERHEARD):
            return
        verdict = self.judge(message)
        fresh = wake_for(message, verdict)
        if entry.state is State.WAITING:
            fresh = _in_its_thread(fresh, message)
        if message.is_edited and self._readdress(entry, message, verdict):
            return
        meta = {key: value for key, value in entry.wake.meta.items() if key != "attachments"} | fresh.meta
        changed = replace(entry.wake, text=fresh.text, meta=meta)
        before, after = ([file.id for file in wake.attachments] for wake in (entry.wake, fresh))
        if before != after or fresh.points_at != entry.wake.points_at:
            changed = replace(changed.unprepared(), attachments=fresh.attachments, points_at=fresh.points_at)
        self.inbox.rewrite(changed)

    async def drop_unlisted(self) -> None:
        """Drop the waiting messages of people who have lost their access since they wrote."""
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
            self.chat.platform.catch_up_on_dm(message.chat.id)
        wake = wake_for(message, verdict)
        if not message.is_bot:
            wake = replace(wake, asker=self.wakes.people.author_of(message))
        for plug in self.plugs.wake_filters:
            with plug as change:
                if (changed := change(message, wake)) is None:
                    self.inbox.add(wake, verdict.rule, State.DONE, "dealt with, without a turn of its own")
                    return
                wake = changed
        self.wakes.submit(_in_its_thread(wake, message), verdict.rule)
        is_private = self.access.audiences.of(message.chat.id).is_private
        origin = "in a private chat" if is_private else f"from {message.author_name}"
        log("message", f"Message {origin}", message_id=message.id, chat_id=message.chat.id)
        if not is_private:
            log("message", message.text, logging.DEBUG, message_id=message.id)


def _in_its_thread(wake: Wake, message: Message) -> Wake:
    """Move a wake to the thread under its message, where that is the platform's custom."""
    if message.thread is None or wake.chat_id != message.chat.id:
        return wake
    thread_id, meta = message.thread.id, {**wake.meta, "chat_kind": ChatKind.THREAD}
    asker = replace(wake.asker, chat_id=thread_id) if wake.asker.chat_id == wake.chat_id else wake.asker
    return replace(wake, chat_id=thread_id, asker=asker, meta=meta)
