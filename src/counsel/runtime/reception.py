"""Takes what the chat adapters pass on, deals with the runtime's share of it, and signals it to features."""

import asyncio
import time
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import Any

from counsel.chat import incoming
from counsel.chat.chats import Chats
from counsel.config.load import Config
from counsel.core import clock, markup
from counsel.core.durations import format_duration
from counsel.core.limits import CATCH_UP_PER_CHAT
from counsel.core.routing import Action
from counsel.core.types import Hold, Message, Wake
from counsel.runtime.deletions import Deletions
from counsel.runtime.delivery import Delivery
from counsel.runtime.intake import Intake
from counsel.runtime.interactions import Interactions
from counsel.runtime.jobs import Jobs
from counsel.runtime.signals import Signals
from counsel.store.inbox import Inbox, State

_HEAD_START = 4.0  # seconds that people's messages get, ahead of work that needs no connection


@dataclass(kw_only=True)
class Reception:
    config: Callable[[], Config]
    chat: Chats
    inbox: Inbox
    intake: Intake
    deletions: Deletions
    interactions: Interactions
    delivery: Delivery
    signals: Signals
    jobs: Jobs
    poke: Callable[[], None]

    def receive(self, event: incoming.Incoming) -> None:
        match event:
            case incoming.MessageArrived(message, live):
                self.intake.take(message, live=live)
            case incoming.OperatorWrote(message):
                self.intake.take_from_operator(message)
            case incoming.MessageChanged(message):
                self.intake.take_change(message)
            case incoming.MessageRemoved(message_id, sent_at):
                self.deletions.take(message_id, sent_at)
            case incoming.Interacted(interaction):
                self.jobs.background(self.interactions.handle(interaction))
            case incoming.MessagesLeftOut(too_old, crowded):
                self._report(too_old, crowded)
        self.signals.emit(event)
        if isinstance(event, incoming.CaughtUp):
            self.poke()

    async def complete(self, message: Message) -> Message | None:
        return await self.intake.complete(message)

    def has_record_of(self, message_id: str) -> bool:
        return self.inbox.get(message_id) is not None

    def waiting_messages(self) -> list[tuple[str, str]]:
        wakes = (entry.wake for entry in self.inbox.in_state(State.WAITING))
        return [(wake.chat_id, wake.key) for wake in wakes if wake.is_message]

    async def review_waiting(self) -> None:
        await self.intake.drop_unlisted()

    def run_in_background(self, work: Coroutine[Any, Any, None]) -> asyncio.Future[None]:
        return self.jobs.background(work)

    def hold(self, wake: Wake) -> Hold | None:
        """A waiting message may have been edited or deleted in the gap, so it waits for catch-up to end."""
        behind_since = self.chat.platform.connection.behind_since
        if behind_since is None or not self.chat.is_on_server(wake.chat_id):
            return None
        reason = f"the agent has yet to catch up with {self.config().team.platform_name}"
        if wake.message_id:
            return Hold(reason)
        left = behind_since + _HEAD_START - time.monotonic()
        return Hold(reason, until=clock.now() + left) if left > 0 else None

    def _report(self, too_old: list[Message], crowded: list[str]) -> None:
        too_old = [message for message in too_old if self.intake.judge(message).action is Action.WAKE]
        window = format_duration(self.config().agent.catch_up)
        for message in too_old:
            reason = f"older than `catch_up` ({window}) when the agent came back"
            self.intake.drop(message, self.intake.judge(message), reason)
        parts = []
        if too_old:
            places = ", ".join({"a DM" if m.chat.is_dm else markup.chat(m.chat.id): None for m in too_old})
            parts.append(f"at least {len(too_old)} older than {window} (`catch_up`), in {places}")
        parts += [f"those past the first {CATCH_UP_PER_CHAT} in {markup.chat(id_)}" for id_ in crowded]
        if parts:
            self.delivery.tell_owners(
                f"I was away and will not answer some messages: {'; '.join(parts)}. "
                "Send again what still matters."
            )
