"""Follows the signals and Claude's hooks, and writes the record. It keeps no text of a private chat."""

from counsel.claude.spec import MCP_PREFIX
from counsel.core import clock
from counsel.core.askers import OPERATOR
from counsel.core.limits import DAY
from counsel.core.sources import Source
from counsel.core.types import Json
from counsel.features.operator.audit import settings
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, HandedOver
from counsel.runtime.turn import CallSite
from counsel.store.audit import AuditLog

PRUNE_TIMER = "audit-pruning"

_SETTINGS = "audited_settings"
_EDITED = "whoever edited the config"
_RELOAD_FOLLOWS_WITHIN = 60.0
_MOST_OPEN_CALLS = 1000  # a call that is refused or cut off never reports its end
# The argument that says what a call acts on. Others, such as a file's new content, are not kept.
_TARGETS = ("command", "file_path", "notebook_path", "url", "path", "pattern", "agent", "chat_id", "key")


class Recorder:
    def __init__(self, runtime: Runtime, record: AuditLog) -> None:
        self._runtime = runtime
        self._record = record
        self._open_calls: dict[str, int] = {}  # the row of each, by Claude's id for the call
        self._editor = _EDITED, 0.0

    def on_acted(self, event: Acted) -> None:
        detail = self._keepable(event.detail, self._is_private(event.chat_id))
        self._record.add(event.by_id, event.by_name, event.action, detail, chat_id=event.chat_id)

    def on_handed_over(self, event: HandedOver) -> None:
        turn = event.turn
        for wake in (entry.wake for entry in event.entries if entry.wake.source is not Source.IDLE_COMPACT):
            asker = wake.asker
            action = "asked" if wake.source is Source.PERSON else f"asked by {wake.source.cause}"
            self._record.add(
                asker.id,
                asker.name,
                action,
                chat_id=wake.chat_id,
                turn=turn.id,
                message_id=wake.message_id or "",
            )

    async def before_call(self, site: CallSite, event: Json) -> None:
        """The row comes first, so that a call which is cut off is on record too."""
        arguments = event.get("tool_input") or {}
        target = next((str(arguments[name]) for name in _TARGETS if arguments.get(name)), "")
        self._open_calls[event.get("tool_use_id", "")] = self._record.add(
            site.asker.id,
            site.asker.name,
            "called",
            self._keepable(target, site.session.audience.is_private),
            chat_id=site.chat_id,
            turn=site.turn.id if site.turn else None,
            tool=event["tool_name"].removeprefix(MCP_PREFIX),
        )
        if len(self._open_calls) > _MOST_OPEN_CALLS:
            del self._open_calls[next(iter(self._open_calls))]

    async def after_call(self, outcome: str, _site: CallSite, event: Json) -> None:
        if row_id := self._open_calls.pop(event.get("tool_use_id", ""), None):
            self._record.set_outcome(row_id, outcome)

    def expect_change(self, by: str) -> None:
        """`counselctl` says who has changed the config, just before it asks for a reload."""
        self._editor = by, clock.now() + _RELOAD_FOLLOWS_WITHIN

    def compare_settings(self, _event: object = None) -> None:
        """The last settings are stored, so a change is also found if it was made while the agent was down."""
        db, now = self._runtime.db, settings.watched(self._runtime.config)
        (name, until), self._editor = self._editor, (_EDITED, 0.0)
        if (before := db.get(_SETTINGS)) == now:
            return
        with db.transaction():
            for action, detail in settings.changes(before or now, now):
                self._runtime.signals.emit(
                    Acted(OPERATOR.id, name if clock.now() < until else _EDITED, action, detail)
                )
            db.put(_SETTINGS, now)

    async def start(self) -> None:
        self.compare_settings()
        if self._runtime.timers.due_at(PRUNE_TIMER, "") is None:
            self._runtime.timers.set(PRUNE_TIMER, "", clock.now() + DAY)

    async def prune(self, _key: str, _data: Json) -> None:
        """Age also goes by the platform's clock, so that a wrong clock on the host erases nothing."""
        runtime = self._runtime
        now = min(clock.now(), runtime.chat.platform.settled_before)
        self._record.prune(now - runtime.config.team.keep_audit)
        runtime.timers.set(PRUNE_TIMER, "", clock.now() + DAY)

    def _is_private(self, chat_id: str) -> bool:
        return bool(chat_id) and self._runtime.audiences.of(chat_id).is_private

    def _keepable(self, text: str, is_private: bool) -> str:
        return "" if is_private else self._runtime.redactor.mask(text)
