"""Every point at which a feature plugs in. docs/architecture.md lists what is plugged in, in order."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any

from counsel.claude.events import Decision, PermissionRequest
from counsel.claude.spec import SessionSpec
from counsel.control.records import FeatureStatus
from counsel.control.server import Handler as ControlMethod
from counsel.core.routing import Verdict
from counsel.core.sessions import Session
from counsel.core.types import Hold, Json, Message, Post, Upload, Wake
from counsel.runtime.points import OrderedPoint, Point
from counsel.runtime.problems import Problems
from counsel.runtime.turn import CallSite, Turn
from counsel.store.outbox import Chunk

ClaudeHook = Callable[[CallSite, Json], Awaitable[Json | None]]
ContextProvider = Callable[[Turn, Sequence[Wake]], Awaitable[Iterable[str | Json]]]
PermissionCheck = Callable[[CallSite, PermissionRequest], Awaitable[Decision | None]]
Service = Callable[[], Coroutine[Any, Any, None]]
TimerHandler = Callable[[str, Json], Awaitable[None]]


class Plugs:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._claude_hooks: dict[str, OrderedPoint[ClaudeHook]] = {}

        # People who are listed in their DM, besides those of the config.
        self.dm_guests = Point[Callable[[], frozenset[str]]]("dm_guests", problems)
        # Each may change the verdict on a message.
        self.routers = OrderedPoint[Callable[[Message, Verdict], Verdict]]("routers", problems)
        # Each may change a message's wake, or return None to say that it has dealt with the message.
        self.wake_filters = OrderedPoint[Callable[[Message, Wake], Wake | None]]("wake_filters", problems)
        # Slow steps for a wake with files or links. They run once, and the wake that they return is stored.
        self.preparers = OrderedPoint[Callable[[Wake], Awaitable[Wake]]]("preparers", problems)
        # The first hold stands, and a plug that fails holds too. They are quick and change nothing.
        self.admission = OrderedPoint[Callable[[Wake], Hold | None]]("admission", problems)

        # Adjust a conversation's process before each turn. Any difference restarts it.
        self.session_setup = OrderedPoint[Callable[[SessionSpec, Session], None]]("session_setup", problems)
        # Quick changes to a wake on its way to the model. The stored one stays as it is.
        self.presenters = OrderedPoint[Callable[[Wake], Wake]]("presenters", problems)
        # Text or API content blocks to go ahead of these wakes' envelopes.
        self.context = OrderedPoint[ContextProvider]("context", problems)
        # The first decision on a tool call stands, and a plug that fails denies the call.
        self.permission_checks = OrderedPoint[PermissionCheck]("permission_checks", problems)
        # Whether work in the chat with this id waits for an answer that will wake it, such as an approval.
        self.awaiting = Point[Callable[[str], bool]]("awaiting", problems)

        # These change what the agent says, before and after it is split. Notices skip them.
        self.text_filters = OrderedPoint[Callable[[Post], Post]]("text_filters", problems)
        self.chunk_filters = OrderedPoint[Callable[[Post, list[str]], list[str]]]("chunk_filters", problems)
        # Takes the posts of chats that are not Discord's. It is named for the PREFIX of their ids, PREFIX:….
        self.sinks = Point[Callable[[Chunk, list[Upload]], Awaitable[None]]]("sinks", problems)

        # Handlers of durable timers, named for their kind. Add one with `runtime.timers.on`.
        self.timers = Point[TimerHandler]("timers", problems)
        # Run for as long as the launcher does. One that fails is started again.
        self.services = Point[Service]("services", problems)
        self.status = Point[Callable[[], FeatureStatus]]("status", problems)
        # Each returns what is wrong, if anything is. That makes `status` unhealthy.
        self.health_checks = Point[Callable[[], str | None]]("health_checks", problems)
        # Methods of the control socket, by name. Their errors go to the caller.
        self.control = Point[ControlMethod]("control", problems)

    def claude_hook(self, event: str) -> OrderedPoint[ClaudeHook]:
        """In-process hooks for one of Claude Code's events, with its JSON in and out."""
        return self._claude_hooks.setdefault(event, OrderedPoint(f"claude_hook({event})", self._problems))

    @property
    def claude_hook_events(self) -> list[str]:
        return sorted(event for event, point in self._claude_hooks.items() if point)

    def ordered(self) -> list[OrderedPoint[Any]]:
        points = [point for point in vars(self).values() if isinstance(point, OrderedPoint)]
        return [*points, *map(self.claude_hook, self.claude_hook_events)]
