"""What the pieces of the registry share."""

import asyncio
from collections import OrderedDict
from weakref import WeakValueDictionary

from counsel.core import clock
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.storage.audit import Audit
from counsel.features.chat.registry.storage.snapshots import Snapshots
from counsel.features.chat.registry.storage.store import Store
from counsel.features.chat.registry.storage.values import Values
from counsel.runtime.runtime import Runtime

_MOST_CAUSES = 5000
_EVENT_FOLLOWS_WITHIN = 120


class Parts:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.store = Store(runtime.db)
        self.values = Values(runtime.db)
        self.audit = Audit(runtime.db, runtime.redactor)
        self.snapshots = Snapshots(runtime.db)
        self.posting: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()  # by channel
        self._causes: OrderedDict[tuple[str, str], tuple[int, float]] = OrderedDict()

    @property
    def is_on(self) -> bool:
        return self.runtime.config.agent.manage_server

    def caused(self, user_id: str, role_id: str, chain: int) -> None:
        """Discord's event for a changed role does not say who changed it."""
        self._causes[user_id, role_id] = chain, clock.now()
        self._causes.move_to_end((user_id, role_id))
        if len(self._causes) > _MOST_CAUSES:
            self._causes.popitem(last=False)

    def chain_behind(self, user_id: str, role_id: str) -> int:
        """How many runs in a row led to this change."""
        chain, at = self._causes.pop((user_id, role_id), (0, 0))
        return chain if clock.now() - at < _EVENT_FOLLOWS_WITHIN else 0

    def prune(self) -> None:
        db, before = self.runtime.db, clock.now() - limits.KEEP
        self.values.prune()
        db.execute("DELETE FROM registry_plans WHERE expires_at < ?", before)
        for table, spared in (("registry_audit", "SELECT id FROM registry_runs"), ("registry_snapshots", "")):
            old = f"at < ? OR id <= (SELECT max(id) FROM {table}) - ?"
            db.execute(
                f"DELETE FROM {table} WHERE ({old}) AND id NOT IN ({spared})", before, limits.KEEP_ROWS
            )
