"""Erases a person in an agent's databases, as the launcher's user and while the launcher has let go of them.

It builds a runtime that connects to nothing, so that each feature hears the same signals as in a launcher.
"""

import asyncio
import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from pathlib import Path

from counsel import features
from counsel.config.load import Config
from counsel.core.askers import OPERATOR, Asker, Powers
from counsel.core.errors import CounselError
from counsel.core.types import Wake
from counsel.ctl.erasing.files import Marks
from counsel.ctl.erasing.traces import THEIR_ENTRY, Traces
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, Acted, MessageDeleted, PersonErased
from counsel.store.database import Database
from counsel.store.inbox import Entry, State

_REASON = "its person's data was erased"
# These are dealt with one by one, or hold what an operator has built. Any other table loses each row that
# names the person's DM, so that a new feature's table is covered too.
_NOT_SWEPT = {"inbox", "said", "audit", "settings", "registry_entries", "registry_history"}
_IN = "IN (SELECT value FROM json_each(?))"


async def erase(config: Config, traces: Traces, claude_ids: list[str], by: str) -> list[str]:
    """`claude_ids` are the sessions whose transcripts are gone. Return the work that has ended."""
    with closing(Database(config.dirs.database)) as db:
        runtime = Runtime(config, db)
        runtime.is_stopping = True
        # A group that has ended takes no jobs. Stored work goes on at the agent's next start.
        async with asyncio.TaskGroup() as runtime.jobs.group:
            pass
        for feature in features.discover():
            feature.setup(runtime)
        with db.transaction():
            db.put("last_error", None)  # it may quote them
            runtime.signals.emit(lost := AccessLost(traces.person_id, []))
            _erase_messages(runtime, traces)
            runtime.signals.emit(PersonErased(traces.person_id, traces.dm_ids))
            _erase_sessions(runtime, traces, claude_ids)
            _erase_name(db, traces)
            _sweep(db, traces)
            if failure := runtime.problems.last:
                raise CounselError(failure["text"])
            runtime.signals.emit(Acted(OPERATOR.id, by, "erased", f"the data of {traces.person_id}"))
        for timer in runtime.plugs.timers:
            if timer.name.startswith("erase-"):  # the slow steps that follow a deletion, such as in an index
                await timer.function("", {})
    for path in config.dirs.private.glob("*.db"):
        _rewrite(path)
    return lost.ended


def _erase_messages(runtime: Runtime, traces: Traces) -> None:
    """Each entry keeps its key, or catch-up would take the message for a new one."""
    db, inbox = runtime.db, runtime.inbox
    keys = db.connection.execute(f"SELECT key FROM inbox WHERE {THEIR_ENTRY}", traces.parameters).fetchall()
    entries = [entry for (key,) in keys if (entry := inbox.get(key))]
    turns = json.dumps([turn["id"] for turn in runtime.turn_log.that_handled(e.id for e in entries)])
    inbox.settle(entries, State.DROPPED, _REASON)
    inbox.drop(entries, _REASON)
    for entry in entries:
        wake = entry.wake
        runtime.signals.emit(MessageDeleted(wake.key, entry))
        inbox.reassign(Wake(wake.key, wake.chat_id, "", wake.source, message_id=wake.message_id))
    _erase_answers(runtime, turns)
    marks = Marks(traces)
    for id_, body in db.all("SELECT id, body FROM outbox WHERE state != 'waiting'"):
        if marks.are_in([body.encode()]):  # such as an approval card, which names them and quotes a call
            db.execute("UPDATE outbox SET body = '{}' WHERE id = ?", id_)
    theirs = {*traces.message_ids, traces.person_id}
    for state in State:
        for other in inbox.in_state(state):
            if _quotes(other, theirs):
                meta = {key: value for key, value in other.wake.meta.items() if key != "quote"}
                inbox.reassign(replace(other.wake.unprepared(), meta=meta))


def _quotes(entry: Entry, ids: set[str]) -> bool:
    pointed_at = {
        entry.wake.meta.get("reply_to"),
        *(place.rpartition("/")[2] for place in entry.wake.points_at),
    }
    return not ids.isdisjoint(pointed_at)


def _erase_answers(runtime: Runtime, turns: str) -> None:
    """What the agent said and did for them may quote them. A turn's cost and times stay."""
    db = runtime.db
    posted = f"state != 'waiting' AND post_id IN (SELECT id FROM posts WHERE turn_id {_IN})"
    for (message_id,) in db.all(
        f"SELECT message_id FROM outbox WHERE message_id NOT NULL AND {posted}", turns
    ):
        runtime.signals.emit(MessageDeleted(message_id, None))
        db.execute("DELETE FROM local_messages WHERE id = ?", message_id)
    db.execute(f"UPDATE outbox SET body = '{{}}' WHERE {posted}", turns)
    for table in ("steps", "turn_lines", "calls"):
        db.execute(f"DELETE FROM {table} WHERE turn_id {_IN}", turns)


def _erase_sessions(runtime: Runtime, traces: Traces, claude_ids: list[str]) -> None:
    db, sessions = runtime.db, runtime.sessions
    for key, history in db.all("SELECT key, history FROM sessions"):
        session = sessions.get(key)
        if session and session.chat_id in traces.dm_ids:
            sessions.delete(session)
        elif session and any(claude_id in history for claude_id in claude_ids):
            sessions.history(session).forget()
            runtime.notes.take(key)


def _erase_name(db: Database, traces: Traces) -> None:
    """A turn stays in the books under their id."""
    nameless = Asker(traces.person_id, traces.person_id, Powers.REPORT).dump()
    db.execute("UPDATE turns SET asker = ? WHERE json_extract(asker, '$.id') = ?", nameless, traces.person_id)


def _sweep(db: Database, traces: Traces) -> None:
    tables = db.all("SELECT name FROM pragma_table_list WHERE schema = 'main' AND type = 'table'")
    for table in (name for (name,) in tables if name not in _NOT_SWEPT and not name.startswith("sqlite_")):
        columns = [
            name for (name,) in db.all("SELECT name FROM pragma_table_info(?) WHERE type = 'TEXT'", table)
        ]
        names_the_chat = " OR ".join(f'instr("{column}", ?1)' for column in columns)
        for chat_id in traces.dm_ids if columns else ():
            db.execute(f'DELETE FROM "{table}" WHERE {names_the_chat}', chat_id)
        if "user_id" in columns:
            db.execute(f'DELETE FROM "{table}" WHERE user_id = ?', traces.person_id)


def _rewrite(path: Path) -> None:
    """Deleted text lingers in the segments of a search index, in free pages and in the write-ahead log."""
    with closing(sqlite3.connect(path, isolation_level=None, timeout=30)) as db:
        indexes = db.execute("SELECT name, sql FROM sqlite_master WHERE sql LIKE '%USING fts5%'").fetchall()
        for table, sql in indexes:
            # One without content cannot be rebuilt, but merging its segments drops what was deleted.
            command = "optimize" if "content=''" in sql.replace(" ", "") else "rebuild"
            db.execute(f'INSERT INTO "{table}" ("{table}") VALUES (?)', [command])
        db.execute("VACUUM")
        if db.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            raise sqlite3.OperationalError(f"another program has {path} open")
