"""Past turns on disk, read in pages. Secrets are masked again on the way out, since one may be new."""

import asyncio
import json
import sqlite3
from collections.abc import Collection, Iterator
from itertools import islice
from typing import cast

from counsel.chat.local import door_of
from counsel.control.records import LastTurn, TranscriptLine, TurnInChat, TurnLine, TurnPage, TurnWithLines
from counsel.core.audiences import TEAM
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.types import ChatKind, Json
from counsel.features.operator.console import search
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Spent
from counsel.runtime.turn import Turn

ERASE_TIMER = "erase-lines"
TURNS_PER_PAGE = 15
LINES_PER_PAGE = 200
CONVERSATIONS_PER_PAGE = 8
_LINES_IN_A_LIST = 12
_LONGEST_RESULT = 1000  # tools' results are most of the bytes, and Claude's transcript has them whole
_LONGEST_ANSWER = 300
_NEWEST = 2**63 - 1
_PAGES_AT_ONCE = 200


class TurnHistory:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    def add(self, turn_id: int, line: TranscriptLine) -> None:
        text = shorten(line["text"], _LONGEST_RESULT) if line["kind"] == "result" else line["text"]
        self._db.execute(
            "INSERT INTO turn_lines (turn_id, at, kind, name, text, words)"
            " SELECT id, ?, ?, ?, ?, ? FROM turns WHERE id = ?",
            *(line["at"], line["kind"], _storable(line["name"]), _storable(text)),
            *(search.searchable(line["kind"], _storable(text)), turn_id),
        )

    def keep_cost(self, spent: Spent) -> None:
        """Store a running turn's cost as it grows, so that a turn that a crash cuts off still has it."""
        if spent.turn:
            self._db.execute("UPDATE turns SET cost_usd = ? WHERE id = ?", spent.turn.cost_usd, spent.turn.id)

    def remove_message(self, entry_id: int, texts: Collection[str]) -> None:
        """The lines with one of these texts, in the turns that had this inbox entry."""
        removed = self._db.execute(
            "DELETE FROM turn_lines WHERE turn_id IN (SELECT turn_id FROM deliveries WHERE inbox_id = ?)"
            " AND kind = 'message' AND text IN (SELECT value FROM json_each(?))",
            *(entry_id, json.dumps([*map(_storable, texts)])),
        )
        if removed.rowcount:
            self._runtime.deletions.erase_soon(ERASE_TIMER)

    async def erase_removed(self, _key: str, _data: Json) -> None:
        """FTS5 keeps the words of a removed line until its segments are merged. This does that in steps."""
        pages, connection = -_PAGES_AT_ONCE, self._db.connection
        while True:
            before = connection.total_changes
            self._db.execute("INSERT INTO turn_search (turn_search, rank) VALUES ('merge', ?)", pages)
            if connection.total_changes - before < 2:  # FTS5's sign that nothing was left to merge
                break
            pages = _PAGES_AT_ONCE
            await asyncio.sleep(0)
        await self._runtime.deletions.erase_log("", {})

    def page(
        self, before: int | None = None, query: str = "", unsearched: Collection[str] = (), within: str = ""
    ) -> TurnPage:
        """Newest first, each with its first line and its last few. The first page begins with all that run.

        A search leaves out the private turns of the chats in `unsearched`. `within` is a conversation's key.
        """
        if len(query) > search.LONGEST_QUERY:
            raise CounselError(f"A search has at most {search.LONGEST_QUERY} characters. Give a few words.")
        running: list[int] = []
        if query.strip():
            found = self._search(query, before or _NEWEST, unsearched, within)
        else:
            running = [id_ for id_, turn in self._running().items() if within in ("", turn.conversation)]
            condition = "conversation = ?2 AND id < ?1" if within else "id < ?1"
            sql = f"SELECT id FROM turns WHERE {condition} ORDER BY id DESC LIMIT ?3"
            rows = self._db.all(sql, before or _NEWEST, within, TURNS_PER_PAGE + 1 + len(running))
            found = ((turn_id, set()) for (turn_id,) in rows if turn_id not in running)
        hits = dict(islice(found, TURNS_PER_PAGE + 1))
        listed = list(hits)[:TURNS_PER_PAGE]
        shown = filter(None, map(self._turn, [*(() if before else sorted(running, reverse=True)), *listed]))
        return {
            "turns": [self._in_brief(turn, hits.get(turn["id"], set())) for turn in shown],
            "older": listed[-1] if len(hits) > TURNS_PER_PAGE else None,
        }

    def conversations(self, page: int = 0) -> Json:
        """Those that have had a turn, each by its latest turn. Those at work come first."""
        running = json.dumps(list(self._running()))
        latest = "SELECT (SELECT max(id) FROM turns WHERE conversation = key) AS id, kind FROM sessions"
        rows = self._db.all(
            f"SELECT id, kind, count(*) OVER () AS total FROM ({latest}) WHERE id"
            " ORDER BY id IN (SELECT value FROM json_each(?)) DESC, id DESC LIMIT ? OFFSET ?",
            *(running, CONVERSATIONS_PER_PAGE, page * CONVERSATIONS_PER_PAGE),
        )
        return {
            "latest": [{**turn, "kind": row["kind"]} for row in rows if (turn := self._turn(row["id"]))],
            "total": rows[0]["total"] if rows else 0,
            "size": CONVERSATIONS_PER_PAGE,
        }

    def result(self, chat_id: str = "", wake_key: str = "") -> Json | None:
        """The latest turn of a chat, or of a wake, with the last that it said as `result`."""
        if wake_key:
            entry = self._runtime.inbox.get(wake_key)
            turn_id = self._db.value(
                "SELECT max(turn_id) FROM deliveries WHERE inbox_id = ?", entry and entry.id
            )
        else:
            turn_id = self._db.value("SELECT max(id) FROM turns WHERE chat_id = ?", chat_id)
        if (turn := self._turn(turn_id)) is None:
            return None
        said = self._db.value(
            "SELECT text FROM turn_lines WHERE turn_id = ? AND kind IN ('reply', 'text')"
            " ORDER BY kind = 'reply' DESC, id DESC LIMIT 1",
            turn_id,
        )
        return {**turn, "result": shorten(self._runtime.redactor.mask(said or ""), _LONGEST_ANSWER)}

    def one(self, turn_id: int, after: int = 0) -> TurnWithLines | None:
        """A turn with its lines from the start."""
        if (turn := self._turn(turn_id)) is None:
            return None
        sql = "SELECT * FROM turn_lines WHERE turn_id = ? AND id > ? ORDER BY id LIMIT ?"
        rows = self._db.all(sql, turn_id, after, LINES_PER_PAGE + 1)
        later = rows[-2]["id"] if len(rows) > LINES_PER_PAGE else None
        return {**turn, "lines": list(map(self._line, rows[:LINES_PER_PAGE])), "later": later, "left_out": 0}

    def last(self) -> LastTurn | None:
        """The newest turn that runs, or else the newest, with its latest `step`."""
        running = list(self._running())
        turn = self._turn(max(running or self._runtime.turn_log.ids_before(_NEWEST, 1), default=None))
        if turn is None:
            return None
        row = self._db.one(
            "SELECT * FROM turn_lines WHERE turn_id = ? AND kind NOT IN ('result', 'error')"
            " ORDER BY ? AND kind = 'reply' DESC, id DESC LIMIT 1",
            *(turn["id"], not running),
        )
        return {**turn, "step": self._line(row) if row else None}

    def _running(self) -> dict[int, Turn]:
        return {c.turn.id: c.turn for c in self._runtime.conversations.values() if c.turn}

    def _search(
        self, query: str, before: int, unsearched: Collection[str], within: str
    ) -> Iterator[tuple[int, set[int]]]:
        for turn_id, line_ids in search.matches(self._db, query, before):
            turn = self._runtime.turn_log.get(turn_id)
            if turn is None or within not in ("", turn["conversation"]):
                continue
            if turn["audience"] == TEAM.key or turn["chat_id"] not in unsearched:
                yield turn_id, line_ids

    def _in_brief(self, turn: TurnInChat, hits: set[int]) -> TurnWithLines:
        turn_id = turn["id"]
        rows = self._db.all(
            "SELECT * FROM turn_lines WHERE id IN (SELECT value FROM json_each(?2)"
            " UNION SELECT min(id) FROM turn_lines WHERE turn_id = ?1"
            " UNION SELECT * FROM (SELECT id FROM turn_lines WHERE turn_id = ?1 ORDER BY id DESC LIMIT ?3)"
            ") ORDER BY id",
            *(turn_id, json.dumps(list(hits)), _LINES_IN_A_LIST),
        )
        count = self._db.value("SELECT count(*) FROM turn_lines WHERE turn_id = ?", turn_id)
        lines: list[TurnLine] = [{**self._line(row), "is_hit": row["id"] in hits} for row in rows]
        return {**turn, "lines": lines, "later": None, "left_out": count - len(rows)}

    def _turn(self, turn_id: int | None) -> TurnInChat | None:
        if (row := self._runtime.turn_log.get(turn_id)) is None:
            return None
        running = self._running().get(row["id"])
        is_waiting = bool(running and running.open_questions)
        return cast(TurnInChat, dict(row, chat=self._chat_name(row["chat_id"]), is_waiting=is_waiting))

    def _chat_name(self, chat_id: str) -> str:
        if self._runtime.chat.kind(chat_id) is ChatKind.LOCAL:
            return door_of(chat_id)
        if name := self._runtime.chat.directory.channel_name(chat_id):
            return f"#{name}"
        return "DM" if self._runtime.chat.kind(chat_id) is ChatKind.DM else chat_id

    def _line(self, row: sqlite3.Row) -> TurnLine:
        line = dict(row, text=self._runtime.redactor.mask(row["text"]))
        del line["words"]
        return cast(TurnLine, line)


def _storable(text: str) -> str:
    """A lone surrogate is valid in the model's JSON, but not in SQLite."""
    return text.encode(errors="replace").decode()
