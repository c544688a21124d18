"""Prunes the database."""

from counsel.core.audiences import TEAM
from counsel.core.limits import DAY, KEEP_RECORDS
from counsel.core.sessions import Session
from counsel.runtime.runtime import Runtime

KEEP_UNUSED_SESSIONS = 90 * DAY  # of threads and jobs; a channel or a DM keeps its own


def prune(runtime: Runtime, now: float) -> list[Session]:
    """Return the sessions that were deleted."""
    # A record that catch-up could still need stays, whatever the host's clock says.
    before = min(now - KEEP_RECORDS, runtime.chat.platform.settled_before)
    for store in (runtime.inbox, runtime.outbox, runtime.turn_log, runtime.local_messages):
        store.prune(before)
    unused_since = min(now - KEEP_UNUSED_SESSIONS, before)
    unused = [s for s in runtime.sessions.table.unused_since(unused_since) if _can_expire(runtime, s)]
    for session in unused:
        runtime.sessions.delete(session)
    _forget_idle_threads(runtime, now, unused_since)
    return unused


def _can_expire(runtime: Runtime, session: Session) -> bool:
    """A session that its chat left behind when it changed sides is never resumed either."""
    chat = runtime.audiences.chat(session.chat_id)
    has_changed_sides = runtime.audiences.known(session.chat_id) not in (None, session.audience)
    is_lasting = session.is_chat and not (chat and chat.parent_id) and not has_changed_sides
    return not is_lasting and session.key not in runtime.conversations


def _forget_idle_threads(runtime: Runtime, now: float, before: float) -> None:
    """What is known of a team's thread is asked of the platform again if it is ever needed."""
    db = runtime.db
    idle = (
        "SELECT id FROM chats WHERE audience = ?1 AND json_extract(chat, '$.parent_id') NOT NULL"
        " AND id NOT IN (SELECT chat_id FROM sessions) AND id NOT IN (SELECT chat_id FROM turns)"
    )
    with db.transaction():
        db.execute(f"DELETE FROM idle_threads WHERE id NOT IN ({idle})", TEAM.key)
        db.execute(f"INSERT OR IGNORE INTO idle_threads SELECT id, ?2 FROM ({idle})", TEAM.key, now)
        db.execute("DELETE FROM chats WHERE id IN (SELECT id FROM idle_threads WHERE since < ?)", before)
        db.execute("DELETE FROM idle_threads WHERE since < ?", before)
