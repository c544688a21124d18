"""How the agent is doing, for `counselctl status` and systemd."""

import asyncio
import os
import time
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass

from counsel import __version__
from counsel.chat.chats import Chats
from counsel.config.load import Config
from counsel.control.records import AgentState, Connection, FeatureStatus, Health, Status
from counsel.core import clock
from counsel.core.durations import format_duration
from counsel.runtime.conversation import Conversation
from counsel.runtime.outage import Outage
from counsel.runtime.plugs import Plugs
from counsel.runtime.problems import Problems
from counsel.runtime.turn import Turn
from counsel.store.inbox import Inbox, State
from counsel.store.outbox import Outbox

_DEAF_AFTER = 30.0
_STUCK_AFTER = 300.0


def status_without_runtime(name: str, trouble: str) -> Health:
    return Health(
        name=name,
        version=__version__,
        pid=os.getpid(),
        state="stuck" if trouble else "starting",
        healthy=False,
        problems=[trouble or "starting"],
    )


@dataclass(kw_only=True)
class Reporter:
    config: Callable[[], Config]
    conversations: Mapping[str, Conversation]
    inbox: Inbox
    outbox: Outbox
    chat: Chats
    outage: Outage
    plugs: Plugs
    problems: Problems

    def status(self) -> Status:
        connection, oldest = self.chat.platform.connection, self.inbox.oldest_waiting()
        state, doing = self.activity()
        problems = list(self._problems())
        features = FeatureStatus()
        for plug in self.plugs.status:
            with plug as read:
                features.update(read())
        return {
            "name": self.config().name,
            "version": __version__,
            "pid": os.getpid(),
            "state": state,
            "doing": doing,
            "healthy": not problems,
            "problems": problems,
            "last_error": self.problems.last,
            "queue": self.inbox.count(State.WAITING),
            "oldest_waiting_seconds": None if oldest is None else round(max(0, clock.now() - oldest), 1),
            "async_tasks": len(asyncio.all_tasks()),
            "unread": connection.unread,
            "unsent": self.outbox.count_waiting(),
            "discord": Connection(
                connected=self.chat.platform.connected.is_set(),
                reconnects=connection.reconnects,
                sequence=connection.sequence,
                last_drop=connection.last_drop or None,
                up_seconds=connection.up_since and round(time.monotonic() - connection.up_since, 1),
                events=sorted(connection.events),
            ),
            **features,
        }

    def activity(self) -> tuple[AgentState, str]:
        """Return the agent's state, and a short description of what it is doing."""
        conversations = self.conversations.values()
        if turns := [c.turn for c in conversations if c.turn]:
            more = f", and {len(turns) - 1} more" if turns[1:] else ""
            return (
                "working",
                f"turn {turns[0].id} in {self._name_of(turns[0])} ({turns[0].source.cause}){more}",
            )
        if not self.chat.platform.connected.is_set():
            return "connecting", self.chat.platform.connection.last_drop
        if self.chat.is_catching_up:
            return "catching up", ""
        holds = [hold for conversation in conversations for hold in conversation.holds]
        if brief := next((hold for hold in holds if hold.is_brief), None):
            return "working", brief.reason
        if holds:
            return "held", holds[0].reason
        if tasks := sum(len(c.background.running) for c in conversations):
            return "idle", f"{tasks} background task(s)"
        return ("idle" if any(c.is_awake for c in conversations) else "asleep"), ""

    def _name_of(self, turn: Turn) -> str:
        """Anybody may get to read a status, so it names no private chat."""
        if turn.audience.is_private:
            return "a private chat"
        name = turn.latest.meta.get("chat") if turn.latest else None
        return name or self.chat.directory.channel_name(turn.chat_id) or turn.chat_id

    def _problems(self) -> Iterator[str]:
        connection, now = self.chat.platform.connection, clock.now()
        if connection.down_since and (down := time.monotonic() - connection.down_since) > _DEAF_AFTER:
            platform = self.config().team.platform_name
            yield f"deaf: not connected to {platform} for {format_duration(down)} ({connection.last_drop})"
        home = self.config().agent.home_channel
        can_see_home = self.chat.directory.channel_name(home) and self.chat.can(home).see
        if self.chat.platform.connected.is_set() and not can_see_home:
            yield f"deaf: the bot cannot see its home channel {home}; check `home_channel` and permissions"
        if self.outage.problem:
            yield self.outage.problem
        oldest = self.inbox.oldest_waiting()
        is_explained = any(c.turn or c.holds for c in self.conversations.values())
        if oldest and now - oldest > _STUCK_AFTER and not is_explained:
            yield f"stuck: a message has waited for {format_duration(now - oldest)}"
        if (unsent := self.outbox.oldest_waiting()) and now - unsent > _STUCK_AFTER:
            yield f"stuck: a post has been unsent for {format_duration(now - unsent)}"
        for plug in self.plugs.health_checks:
            with plug as check:
                if problem := check():
                    yield problem
