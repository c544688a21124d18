"""A reaction on each addressed message shows how far it has come. It never delays the answer."""

import asyncio
from contextlib import suppress
from pathlib import Path

from counsel.chat.retrying import retrying
from counsel.core.errors import Refused
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, Ready
from counsel.store.inbox import State

EMOJI = {State.WAITING: "⏳", State.CLAIMED: "🔧", State.DONE: "✅", State.FAILED: "❌", State.DROPPED: "❌"}
_SKIP_STATES_SHORTER_THAN = 0.2


class Receipts:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._stale: dict[str, None] = {}
        self._has_work = asyncio.Event()

    def changed(self, event: EntryChanged) -> None:
        wake, runtime = event.entry.wake, self._runtime
        if runtime.config.agent.reactions and wake.addressed and wake.is_message:
            runtime.db.execute("INSERT OR IGNORE INTO receipts (key) VALUES (?)", wake.key)
            self._stale[wake.key] = None
            self._has_work.set()

    def resume(self, _: Ready) -> None:
        self._stale |= dict.fromkeys(row[0] for row in self._runtime.db.all("SELECT key FROM receipts"))
        self._has_work.set()
        self._runtime.jobs.spawn(self._run())

    async def _run(self) -> None:
        while True:
            await self._has_work.wait()
            await asyncio.sleep(_SKIP_STATES_SHORTER_THAN)
            self._has_work.clear()
            for key in list(self._stale):
                async for attempt in retrying():
                    with attempt:
                        await self._show(key)

    async def _show(self, key: str) -> None:
        runtime = self._runtime
        self._stale.pop(key, None)
        entry = runtime.inbox.get(key)
        shown = runtime.db.value("SELECT shown FROM receipts WHERE key = ?", key)
        if entry and runtime.chat.can(entry.wake.chat_id).react:
            wanted = EMOJI[entry.state]
            with suppress(Refused):
                if shown and shown != wanted:
                    await runtime.chat.react(entry.wake.chat_id, key, shown, remove=True)
                runtime.db.execute("REPLACE INTO receipts VALUES (?, ?)", key, wanted)
                await runtime.chat.react(entry.wake.chat_id, key, wanted)
        # A failed message can be retried, so its cross is remembered.
        if key not in self._stale and (entry is None or entry.state in (State.DONE, State.DROPPED)):
            runtime.db.execute("DELETE FROM receipts WHERE key = ?", key)


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("receipts", Path(__file__).with_name("migrations"))
    receipts = Receipts(runtime)
    runtime.signals.on(EntryChanged, receipts.changed)
    runtime.signals.on(Ready, receipts.resume)
