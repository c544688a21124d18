"""Every point at which a feature plugs in. `order.py` lists the plugs of each ordered point."""

from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from typing import Any

from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Decision, PermissionRequest
from counsel.control.records import FeatureStatus
from counsel.control.server import Handler as ControlMethod
from counsel.core.routing import Verdict
from counsel.core.sessions import Session
from counsel.core.types import Hold, Json, Message, Post, Wake
from counsel.proxy.outgoing import Outgoing, Refusal
from counsel.runtime.order import ORDER
from counsel.runtime.points import OrderedPoint, Point
from counsel.runtime.problems import Problems
from counsel.runtime.turn import CallSite, Turn

ClaudeHook = Callable[[CallSite, Json], Awaitable[Json | None]]
ContextProvider = Callable[[Turn, Sequence[Wake]], Awaitable[Iterable[str | Json]]]
PermissionCheck = Callable[[CallSite, PermissionRequest], Awaitable[Decision | None]]
OutgoingCheck = Callable[[Session, Outgoing], Awaitable[Refusal | None]]
Service = Callable[[], Coroutine[Any, Any, None]]
TimerHandler = Callable[[str, Json], Awaitable[None]]


class Plugs:
    def __init__(self, problems: Problems) -> None:
        self._problems = problems
        self._claude_hooks: dict[str, OrderedPoint[ClaudeHook]] = {}

        # Each may change the verdict on a message.
        self.routers: OrderedPoint[Callable[[Message, Verdict], Verdict]] = self._ordered("routers")
        # Each may change a message's wake, or return None to say that it has dealt with the message.
        self.wake_filters: OrderedPoint[Callable[[Message, Wake], Wake | None]] = self._ordered(
            "wake_filters"
        )
        # Slow steps for a wake with files or links. They run once, and the wake that they return is stored.
        self.preparers: OrderedPoint[Callable[[Wake], Awaitable[Wake]]] = self._ordered("preparers")
        # Each may hold a wake. The first hold counts, and a check that fails holds too. A check must be
        # quick.
        self.admission: OrderedPoint[Callable[[Wake], Hold | None]] = self._ordered("admission")

        # Each adjusts the spec of Claude's process before a turn. If the spec has changed, the process
        # restarts.
        self.session_setup: OrderedPoint[Callable[[SessionSpec, Session], None]] = self._ordered(
            "session_setup"
        )
        # Quick changes to a wake on its way to the model. The stored one stays as it is.
        self.presenters: OrderedPoint[Callable[[Wake], Wake]] = self._ordered("presenters")
        # Text or API content blocks to go ahead of these wakes' envelopes.
        self.context: OrderedPoint[ContextProvider] = self._ordered("context")
        # The first decision on a tool call stands, and a plug that fails denies the call.
        self.permission_checks: OrderedPoint[PermissionCheck] = self._ordered("permission_checks")
        # Each may change or refuse a request of the shell to a host that has a credential. A failure refuses.
        self.outgoing = Point[OutgoingCheck]("outgoing", problems)
        # Claude Code rules for calls that need no approver in this session even under `powers: report`.
        self.report_allows = Point[Callable[[Session], list[str]]]("report_allows", problems)
        # Whether work in the chat with this id waits for an answer that will wake it, such as an approval.
        self.awaiting = Point[Callable[[str], bool]]("awaiting", problems)

        # These change what the agent says, before it is split. Notices skip them.
        self.text_filters: OrderedPoint[Callable[[Post], Post]] = self._ordered("text_filters")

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
        return self._claude_hooks.setdefault(event, self._ordered(f"claude_hook({event})"))

    @property
    def claude_hook_events(self) -> list[str]:
        return sorted(event for event, point in self._claude_hooks.items() if point)

    def _ordered(self, name: str) -> OrderedPoint[Any]:
        return OrderedPoint(name, self._problems, ORDER[name])

    def ordered(self) -> list[OrderedPoint[Any]]:
        points = [point for point in vars(self).values() if isinstance(point, OrderedPoint)]
        return [*points, *map(self.claude_hook, self.claude_hook_events)]
