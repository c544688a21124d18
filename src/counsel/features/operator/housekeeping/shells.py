"""Has each shell delete its old transcripts, temporary files and downloads. See `shell/tidying.py`."""

import logging
import os
import time
from contextlib import suppress
from dataclasses import replace

from pydantic import BaseModel, TypeAdapter

from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.core.limits import DAY, KEEP_DOWNLOADS, KEEP_RECORDS
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.runtime.files import DOWNLOADS, delete_in_workspace
from counsel.runtime.runtime import Runtime
from counsel.runtime.shell_folders import audiences_with_folders
from counsel.shell import client
from counsel.shell.calls import call

KEEP_TEMPORARY = 10 * DAY
_STORED_AS = "shells_tidied_at"
_QUIET_AFTER = KEEP_RECORDS + 2 * DAY  # by then, all that a private chat's last turn left has been deleted
_SECONDS = 600


class _Tidied(BaseModel):
    too_long: list[str]


async def tidy(runtime: Runtime, now: float, with_deleted_sessions: set[Audience]) -> None:
    """A quiet private chat is visited once a month, since each visit starts its shell."""
    earlier, tidied = runtime.db.get(_STORED_AS, {}), {}
    quiet = {session.key for session in runtime.sessions.table.unused_since(now - _QUIET_AFTER)}
    for audience in audiences_with_folders(runtime):
        is_active = any(session.key not in quiet for session in _sessions_of(runtime, audience))
        is_due = not now - KEEP_RECORDS < earlier.get(audience.key, 0) <= now
        if not (is_active or is_due or audience in with_deleted_sessions or not audience.is_private):
            tidied[audience.key] = earlier[audience.key]
            continue
        try:
            await _tidy(runtime, audience, now)
            tidied[audience.key] = now
        except (CounselError, OSError) as error:
            reason = "" if audience.is_private else f" {error}"
            log("housekeeping", f"A shell's folders were not tidied.{reason}", logging.WARNING)
    runtime.db.put(_STORED_AS, tidied)


async def _tidy(runtime: Runtime, audience: Audience, now: float) -> None:
    config = runtime.config.for_audience(audience)
    if os.path.lexists(config.dirs.workspace / DOWNLOADS):
        with suppress(CounselError):
            await delete_in_workspace(config, DOWNLOADS, older_than=now - KEEP_DOWNLOADS)

    # A session that begins from here on is in neither list, so nothing newer than this may count as old.
    root, listed_at = str(config.dirs.shell_root), time.time() - 1
    before = min(now - KEEP_RECORDS, runtime.chat.platform.settled_before, listed_at)
    histories = (runtime.sessions.table.history(session.key) for session in _sessions_of(runtime, audience))
    awake = {
        found.claude_session_id or "": found
        for found in runtime.conversations.values()
        if found.has_process and found.session.audience.chat_id == audience.chat_id
    }
    tidied = await call(
        *(config, "tidying.tidy", TypeAdapter(_Tidied), _SECONDS),
        root=root,
        live=[id_ for history in histories for id_ in _ids_in(history)],
        awake=list(awake),
        records_before=before,
        temporary_before=min(now - KEEP_TEMPORARY, listed_at),
    )
    for session_id in awake.keys() & tidied.too_long:
        awake[session_id].sleep_when_idle()  # its transcript is shortened when it next starts

    if audience.is_private and not _sessions_of(runtime, audience):
        is_empty = await call(config, "tidying.vacate", TypeAdapter(bool), _SECONDS, root=root, before=before)
        if is_empty and not _sessions_of(runtime, audience):
            await client.remove_private_folders(config)


def _sessions_of(runtime: Runtime, audience: Audience) -> list[Session]:
    """All that use the audience's folders, which a chat keeps when its person goes from paired to listed."""
    return runtime.sessions.table.of_audiences(audience, replace(audience, is_guest=not audience.is_guest))


def _ids_in(history: Json) -> list[str]:
    """The Claude session, and the one to fall back on."""
    return [found["id"] for found in (history, history.get("fallback")) if found and found.get("id")]
