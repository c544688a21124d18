"""Sorts what Counsel 0.2.0 and earlier stored into audiences. It needs Discord, so no migration can.

Those versions had one session, `main`, and one home folder for all chats. Nothing runs until this is done.
"""

import asyncio
import json
import os
import re
from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.chat.retrying import retrying
from counsel.config.load import Config
from counsel.core import clock
from counsel.core.audiences import TEAM
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.sessions import Session, SessionKind
from counsel.core.types import Hold, Json, Wake
from counsel.runtime.audiences import Audiences
from counsel.runtime.files import DOWNLOADS
from counsel.runtime.sessions import Sessions
from counsel.runtime.signals import Signals, SortingRecords
from counsel.shell import client
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State

# The last turn before the upgrade. A chat whose session could not go on starts with its last exchanges.
LAST_SHARED_TURN = "last_shared_turn"
_UNSORTED = "unsorted"
_OLD_MAIN = "main"
_SORTING = Hold("what an earlier version stored is being sorted into private chats and the team's")


@dataclass(kw_only=True)
class Upgrade:
    config: Callable[[], Config]
    db: Database
    inbox: Inbox
    audiences: Audiences
    sessions: Sessions
    signals: Signals
    connected: asyncio.Event
    poke: Callable[[], None]

    def __post_init__(self) -> None:
        self.is_due = bool(self.db.get(_UNSORTED))

    def hold(self, _wake: Wake) -> Hold | None:
        return _SORTING if self.is_due else None

    async def run(self) -> None:
        if not self.is_due:
            return
        await self.connected.wait()
        transcripts = await self._transcripts()
        chat_ids = {self.config().agent.home_channel}.union(*transcripts.values())
        for table in ("turns", "inbox"):
            chat_ids.update(row[0] for row in self.db.all(f"SELECT DISTINCT chat_id FROM {table}"))
        self.signals.emit(SortingRecords(chat_ids, are_known=False))
        for chat_id in chat_ids:
            async for attempt in retrying():
                with attempt:
                    await self.audiences.learn(chat_id)
        mixed = {id_ for id_, chats in transcripts.items() if any(map(self._is_private, chats))}
        await self._put_away(sorted(mixed))
        with self.db.transaction():
            self._sort_sessions(transcripts.keys() - mixed)
            self._sort_turns_and_wakes()
            self.signals.emit(SortingRecords(chat_ids, are_known=True))
            self.db.put(_UNSORTED, None)
        self.is_due = False
        log("upgrade", f"Sorted {len(chat_ids)} chats into audiences, and put {len(mixed)} transcripts away")
        self.poke()

    def _is_private(self, chat_id: str) -> bool:
        return self.audiences.of(chat_id).is_private

    async def _transcripts(self) -> dict[str, list[str]]:
        """The chats that each of Claude's sessions has served. Turns are pruned, but transcripts are not."""
        config = self.config()
        finished = await client.run(
            config, client.file_job(config, "list_transcripts", home=str(config.dirs.home)), most=1 << 26
        )
        if finished.code:
            raise CounselError(f"Cannot read the old transcripts: {finished.stderr.decode(errors='replace')}")
        found: dict[str, list[str]] = json.loads(finished.stdout)
        return found

    async def _put_away(self, claude_ids: list[str]) -> None:
        """Move these transcripts, and the downloads from private chats, into an archive in the launcher's own
        folder.
        """
        config = self.config()
        sql = "SELECT chat_id, json_extract(value, '$.id') FROM inbox, json_each(wake, '$.attachments')"
        files = [file_id for chat_id, file_id in self.db.all(sql) if self._is_private(chat_id)]
        if not (claude_ids or files):
            return
        what: Json = {
            "root": str(config.dirs.root),
            "claude_ids": claude_ids,
            "downloads": [f"workspace/{DOWNLOADS}/{file_id}-*" for file_id in files],
        }
        config.dirs.old_transcripts.mkdir(0o700, exist_ok=True)
        with (config.dirs.old_transcripts / f"{int(clock.now())}-{os.urandom(2).hex()}.tar.gz").open(
            "xb"
        ) as archive:
            await client.run_into(
                config, client.file_job(config, "pack_transcripts"), json.dumps(what), archive
            )
            await asyncio.to_thread(os.fsync, archive.fileno())
        await client.run(config, client.file_job(config, "delete_transcripts"), json.dumps(what).encode())

    def _sort_sessions(self, team_only: set[str]) -> None:
        """An old session goes on, under its old key, if its chat and all of its transcript are the team's."""
        home = self.config().agent.home_channel
        for setting, value in self.db.all("SELECT key, value FROM settings WHERE key GLOB 'session:*'"):
            key, history = setting.removeprefix("session:"), json.loads(value)
            prefix, _, name = key.partition(":")
            kind = SessionKind(prefix) if prefix in ("schedule", "event") else SessionKind.CHAT
            last_chat = self.db.value(
                "SELECT chat_id FROM turns WHERE conversation = ? ORDER BY id DESC", key
            )
            chat_id = home if key == _OLD_MAIN else name if kind is SessionKind.CHAT else last_chat
            self.db.put(setting, None)
            if chat_id and not self._is_private(chat_id) and history.get("id") in team_only:
                name = name or home
                if made_meanwhile := self.sessions.table.find(kind, name, TEAM):
                    self.sessions.table.delete(made_meanwhile.key)
                self.sessions.table.save(Session(key, kind, name, chat_id, TEAM))
                self.sessions.table.save_history(key, history | {"fallback": None})
            else:
                self.sessions.table.delete(key)

    def _sort_turns_and_wakes(self) -> None:
        self.db.put(LAST_SHARED_TURN, self.db.value("SELECT max(id) FROM turns"))
        for (chat_id,) in self.db.all("SELECT DISTINCT chat_id FROM turns"):
            self.db.execute(
                "UPDATE turns SET audience = ? WHERE chat_id = ?", self.audiences.of(chat_id).key, chat_id
            )
        self.db.put(f"notes_for_model:{_OLD_MAIN}", None)  # they were about any of its chats
        for state in (State.WAITING, State.FAILED):
            for entry in self.inbox.in_state(state):
                key = self.successor(entry.wake.conversation, entry.wake.chat_id).key
                self.inbox.reassign(replace(entry.wake, conversation=key))

    def successor(self, old_key: str, chat_id: str) -> Session:
        """The session that takes over a chat's work from a conversation that was stored before."""
        if job := re.fullmatch(r"(schedule|event):([^@]+).*", old_key):
            return self.sessions.open(SessionKind(job[1]), job[2], chat_id)
        return self.sessions.for_chat(chat_id)
