"""Prunes settled records, unused sessions and old downloads once a day, so that a year of use fits."""

import os
from contextlib import suppress

from counsel.core import clock
from counsel.core.audiences import TEAM
from counsel.core.errors import CounselError
from counsel.core.limits import DAY, KEEP_DOWNLOADS, KEEP_RECORDS
from counsel.core.types import Json
from counsel.runtime.files import DOWNLOADS, delete_in_workspace
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Ready

_TIMER = "housekeeping"
_KEEP_UNUSED_SESSIONS = 90 * DAY  # of threads and jobs; a channel or a DM keeps its own


def setup(runtime: Runtime) -> None:
    def plan(_: object = None) -> None:
        due, tomorrow = runtime.timers.due_at(_TIMER, ""), clock.now() + DAY
        if due is None or due > tomorrow:
            runtime.timers.set(_TIMER, "", tomorrow)

    async def tidy(_key: str, _data: Json) -> None:
        now = clock.now()
        # A record that catch-up could still need stays, whatever the host's clock says.
        before = min(now - KEEP_RECORDS, runtime.chat.platform.settled_before)
        for store in (runtime.inbox, runtime.outbox, runtime.turn_log, runtime.local_messages):
            store.prune(before)
        for session in runtime.sessions.table.unused_since(min(now - _KEEP_UNUSED_SESSIONS, before)):
            chat = runtime.audiences.chat(session.chat_id)
            if (
                not session.is_chat or (chat and chat.parent_id)
            ) and session.key not in runtime.conversations:
                runtime.sessions.delete(session)
        for audience in (TEAM, *runtime.sessions.table.private_audiences()):
            config = runtime.config.for_audience(audience)
            if os.path.lexists(config.dirs.workspace / DOWNLOADS):
                with suppress(CounselError):
                    await delete_in_workspace(config, DOWNLOADS, older_than=now - KEEP_DOWNLOADS)
        runtime.timers.set(_TIMER, "", now + DAY)

    runtime.timers.on(_TIMER, tidy, needs_discord=False)
    runtime.signals.on(Ready, plan)
