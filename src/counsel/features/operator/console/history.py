"""Past turns on disk, read in pages. Secrets are masked again on the way out, since one may be new."""

import asyncio
import json
import sqlite3
from collections.abc import Collection
from contextlib import closing
from typing import cast

from counsel.chat.local import door_of
from counsel.control.records import LastTurn, TranscriptLine, TurnInChat, TurnLine, TurnPage, TurnWithLines
from counsel.core.audiences import TEAM
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.types import ChatKind, Json
from counsel.runtime.runtime import Runtime

ERASE_TIMER = "erase-lines"
TURNS_PER_PAGE = 15
LINES_PER_PAGE = 200
LONGEST_QUERY = 200
_LINES_IN_A_LIST = 12
_LONGEST_RESULT = 1000  # tools' results are most of the bytes, and Claude's transcript has them whole
_NEWEST = 2**63 - 1
_PAGES_AT_ONCE = 200


def search_expression(query: str) -> str:
    """For FTS5: every word must occur, and none is read as an operator."""
    words = _storable(query).replace("\0", " ").split()
    return " ".join('"' + word.replace('"', '""') + '"' for word in words)


class TurnHistory:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    def add(self, turn_id: int, line: TranscriptLine) -> None:
        text = shorten(line["text"], _LONGEST_RESULT) if line["kind"] == "result" else line["text"]
        self._db.execute(
            "INSERT INTO turn_lines (turn_id, at, kind, name, text)"
            " SELECT id, ?, ?, ?, ? FROM turns WHERE id = ?",
            *(line["at"], line["kind"], _storable(line["name"]), _storable(text), turn_id),
        )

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

    def page(self, before: int | None = None, query: str = "", unsearched: Collection[str] = ()) -> TurnPage:
        """Newest first, each with its first line and its last few. A search leaves out the private turns
        of the chats in `unsearched`.
        """
        if len(query) > LONGEST_QUERY:
            raise CounselError(f"A search has at most {LONGEST_QUERY} characters. Give a few words.")
        before = before or _NEWEST
        if query.strip():
            hits = self._search(query, before, unsearched)
        else:
            hits = dict.fromkeys(self._runtime.turn_log.ids_before(before, TURNS_PER_PAGE + 1), 0)
        shown = sorted(hits, reverse=True)[:TURNS_PER_PAGE]
        return {
            "turns": [self._in_brief(turn, hits[turn["id"]]) for turn in map(self._turn, shown) if turn],
            "older": shown[-1] if len(hits) > TURNS_PER_PAGE else None,
        }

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
        running = [c.turn.id for c in self._runtime.conversations.values() if c.turn]
        turn = self._turn(max(running or self._runtime.turn_log.ids_before(_NEWEST, 1), default=None))
        if turn is None:
            return None
        row = self._db.one(
            "SELECT * FROM turn_lines WHERE turn_id = ? AND kind NOT IN ('result', 'error')"
            " ORDER BY ? AND kind = 'reply' DESC, id DESC LIMIT 1",
            *(turn["id"], not running),
        )
        return {**turn, "step": self._line(row) if row else None}

    def _search(self, query: str, before: int, unsearched: Collection[str]) -> dict[int, int]:
        """The line that matches, by turn. It stops reading once it has a page."""
        hits: dict[int, int] = {}
        # Turns of separate threads interleave, so the bound is the last line of any of the turns just before.
        bound = self._db.value(
            "SELECT max(id) FROM turn_lines WHERE turn_id IN"
            " (SELECT id FROM turns WHERE id < ? ORDER BY id DESC LIMIT 200)",
            before,
        )
        found = self._db.execute(
            "SELECT turn_id, id FROM turn_search JOIN turn_lines ON id = turn_search.rowid"
            " WHERE turn_search MATCH ? AND turn_search.rowid <= ? AND turn_id < ?"
            " AND NOT EXISTS (SELECT 1 FROM turns WHERE turns.id = turn_id AND audience != ?"
            " AND chat_id IN (SELECT value FROM json_each(?))) ORDER BY turn_search.rowid DESC",
            *(
                search_expression(query) or '""',
                bound or _NEWEST,
                before,
                TEAM.key,
                json.dumps([*unsearched]),
            ),
        )
        with closing(found):
            for turn_id, line_id in found:
                hits[turn_id] = line_id
                if len(hits) > 2 * TURNS_PER_PAGE:
                    break
        return hits

    def _in_brief(self, turn: TurnInChat, hit: int) -> TurnWithLines:
        turn_id = turn["id"]
        rows = self._db.all(
            "SELECT * FROM turn_lines WHERE id IN (SELECT ?2"
            " UNION SELECT min(id) FROM turn_lines WHERE turn_id = ?1"
            " UNION SELECT * FROM (SELECT id FROM turn_lines WHERE turn_id = ?1 ORDER BY id DESC LIMIT ?3)"
            ") ORDER BY id",
            *(turn_id, hit, _LINES_IN_A_LIST),
        )
        count = self._db.value("SELECT count(*) FROM turn_lines WHERE turn_id = ?", turn_id)
        lines: list[TurnLine] = [{**self._line(row), "is_hit": row["id"] == hit} for row in rows]
        return {**turn, "lines": lines, "later": None, "left_out": count - len(rows)}

    def _turn(self, turn_id: int | None) -> TurnInChat | None:
        if (row := self._runtime.turn_log.get(turn_id)) is None:
            return None
        turn = cast(TurnInChat, dict(row, chat=self._chat_name(row["chat_id"])))
        for conversation in self._runtime.conversations.values():
            if conversation.turn and conversation.turn.id == turn_id:
                turn["cost_usd"] = conversation.turn.cost_usd
        return turn

    def _chat_name(self, chat_id: str) -> str:
        if self._runtime.chat.kind(chat_id) is ChatKind.LOCAL:
            return door_of(chat_id)
        if name := self._runtime.chat.directory.channel_name(chat_id):
            return f"#{name}"
        return "DM" if self._runtime.chat.kind(chat_id) is ChatKind.DM else chat_id

    def _line(self, row: sqlite3.Row) -> TurnLine:
        return cast(TurnLine, dict(row, text=self._runtime.redactor.mask(row["text"])))


def _storable(text: str) -> str:
    """A lone surrogate is valid in the model's JSON, but not in SQLite."""
    return text.encode(errors="replace").decode()
