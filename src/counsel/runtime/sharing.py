"""Text leaves a private chat only after its asker has seen exactly that text, and has tapped Share.

A tool calls `require` before it posts, delegates or remembers. If that needs a tap, the call is stored, and
the tool's result says so. The tap makes the same call again, and `require` then lets that text through.
"""

import hashlib
import json
import secrets
import sqlite3
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from counsel.chat.interaction import Interaction
from counsel.config.load import Config
from counsel.core import clock, markup
from counsel.core.askers import Asker
from counsel.core.audiences import Audience, may_read
from counsel.core.components import NOBODY, Button, rows
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.quoting import fenced, visible
from counsel.core.redaction import Redactor
from counsel.core.splitting import fit, units
from counsel.core.types import Json, Upload
from counsel.runtime.audiences import Audiences
from counsel.runtime.delivery import Delivery
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.sessions import Sessions
from counsel.runtime.signals import Acted, Signals
from counsel.runtime.timers import Timers
from counsel.runtime.tools import Caller, Deferred, ToolTable
from counsel.store.database import Database

BUTTON = "share"
TIMER = "share"
SHARE, KEEP = "Share", "Keep private"
_EXPIRES_AFTER = 14 * DAY
_MOST_OPEN_IN_A_CHAT = 10
_SHOWN_UNITS = 1500
_ASKED = (
    "This chat is private, so nothing has left it yet. A card here shows the exact text, and Counsel carries "
    "this call out if it is shared. Do not repeat it or work around it."
)


def may_share(user_id: str, askers: Sequence[str], *, in_dm: bool, is_approver: bool) -> bool:
    """Only somebody who can see the card can tap it. Work that no person asked for needs an approver."""
    return in_dm or (user_id in askers if askers else is_approver)


@dataclass(kw_only=True)
class Sharing:
    config: Callable[[], Config]
    db: Database
    audiences: Audiences
    sessions: Sessions
    delivery: Delivery
    notes: ModelNotes
    timers: Timers
    tools: ToolTable
    redactor: Redactor
    signals: Signals

    def require(
        self, caller: Caller, to: Audience | None, action: str, text: str, files: Sequence[Upload] = ()
    ) -> None:
        """Return if the caller may send this text to that audience.

        Otherwise post a Share card, and raise `Deferred`. An audience of None always needs the card. `action`
        completes the question "May I …?".
        """
        if not caller.audience.is_private or (to and may_read(to, caller.audience)):
            return
        if caller.audience.is_guest:
            raise CounselError("This person is paired and not listed, so nothing can leave their chat.")
        digest = _digest(action, text, files)
        if caller.shared == digest:
            return
        if caller.shared:
            raise CounselError("What would be shared has changed since the card was shown. Ask again.")
        self._ask(caller, digest, *_card(action, self.redactor.mask(text), files))
        raise Deferred(_ASKED)

    def require_to_post(self, caller: Caller, chat_id: str, text: str, files: Sequence[Upload] = ()) -> None:
        if chat_id != caller.chat_id:
            self.require(
                caller, self.audiences.of(chat_id), f"post this in {self.name_of(chat_id)}", text, files
            )

    def name_of(self, chat_id: str) -> str:
        """Name a chat on a card. A DM is named by its person, since nobody else can follow a link to it."""
        chat = self.audiences.chat(chat_id)
        return (
            f"my DM with {markup.person(chat.recipient_id)}"
            if chat and chat.recipient_id
            else markup.chat(chat_id)
        )

    def is_awaited_in(self, chat_id: str) -> bool:
        return bool(self.db.one("SELECT 1 FROM shares WHERE chat_id = ?", chat_id))

    async def clicked(self, click: Interaction) -> None:
        share_id, _, choice = click.argument.partition(":")
        if (row := self._get(share_id)) is None or row["state"] != "open":
            raise CounselError("This has been answered already, or has expired.")
        askers, is_approver = json.loads(row["askers"]), self.config().is_approver(click.user_id, click.roles)
        if not may_share(click.user_id, askers, in_dm=click.is_in_dm, is_approver=is_approver):
            raise CounselError(f"Only {'the person who asked' if askers else 'an approver'} can answer this.")
        if choice == "yes" and row["has_files"] and not click.message_has_files:
            raise CounselError(
                f"{self.config().team.platform_name} did not take the card's files, "
                "so you cannot see all that would leave."
            )
        with self.db.transaction():
            if choice == "yes":
                self.db.execute("UPDATE shares SET state = 'agreed' WHERE id = ?", share_id)
                self.timers.set(TIMER, share_id, clock.now())
            else:
                self._close(row, f"{click.user_name} kept it private. Do not try another way.")
            action = f"{'shared' if choice == 'yes' else 'kept private'} a call of {row['tool']}"
            self.signals.emit(Acted(click.user_id, click.user_name, action, chat_id=row["chat_id"]))
        outcome = "✅ Shared" if choice == "yes" else "🔒 Kept private"
        await click.update(f"{click.message_text}\n{outcome} by {markup.person(click.user_id)}.")

    async def fall_due(self, share_id: str, _data: Json) -> None:
        """Makes a call that was agreed to, or lets a card expire."""
        if (row := self._get(share_id)) is None:
            return
        session = self.sessions.get(row["conversation"])
        if row["state"] == "open" or session is None:
            self._close(row, "Nobody answered, so it stays private.")
            return
        if row["state"] == "running":
            self._fail(row, "I was restarted while I did it, so check whether it arrived.")
            return
        self.db.execute("UPDATE shares SET state = 'running' WHERE id = ?", share_id)
        asker = Asker.parse(row["asker"])
        caller = Caller(session, row["chat_id"], asker=asker, shared=row["digest"])
        result = await self.tools.call(row["tool"], json.loads(row["arguments"]), caller)
        if result.is_error:
            self._fail(row, result.text)
        else:
            self._close(row, f"It was shared: {shorten(result.text, 1000)}")

    def _ask(self, caller: Caller, digest: str, text: str, files: tuple[Upload, ...]) -> None:
        waiting = [
            row[0] for row in self.db.all("SELECT digest FROM shares WHERE chat_id = ?", caller.chat_id)
        ]
        if digest in waiting:
            return
        if len(waiting) >= _MOST_OPEN_IN_A_CHAT:
            raise CounselError(f"{_MOST_OPEN_IN_A_CHAT} cards wait in this chat. Have them answered first.")
        share_id, (tool, arguments), turn = secrets.token_hex(8), caller.call, caller.turn
        key = f"{BUTTON}:{share_id}"
        with self.db.transaction():
            self.db.execute(
                "INSERT INTO shares VALUES (?, ?, ?, ?, ?, ?, ?, ?, 'open', ?)",
                *(share_id, caller.session.key, caller.chat_id, json.dumps(turn.askers if turn else [])),
                *(tool, json.dumps(arguments), digest, bool(files), caller.asker.dump()),
            )
            self.timers.set(TIMER, share_id, clock.now() + _EXPIRES_AFTER)
            buttons = rows(Button(SHARE, f"{key}:yes", "primary"), Button(KEEP, f"{key}:no"))
            self.delivery.notice(caller.chat_id, text, key=key, files=files, components=buttons, pings=NOBODY)
        if turn:
            turn.reacted(caller.chat_id)  # the card answers the asker

    def _get(self, share_id: str) -> sqlite3.Row | None:
        return self.db.one("SELECT * FROM shares WHERE id = ?", share_id)

    def _fail(self, row: sqlite3.Row, why: str) -> None:
        with self.db.transaction():
            self.delivery.notice(row["chat_id"], f"Sharing failed. {why}", pings=NOBODY)
            self._close(row, f"It was agreed to, and failed: {why}")

    def _close(self, row: sqlite3.Row, news: str) -> None:
        with self.db.transaction():
            self.db.execute("DELETE FROM shares WHERE id = ?", row["id"])
            self.timers.cancel(TIMER, row["id"])
            self.notes.add(
                f"Your call of {row['tool']} waited for a tap on {SHARE}. {news}", row["conversation"]
            )


def _digest(action: str, text: str, files: Sequence[Upload]) -> str:
    contents = [(file.name, hashlib.sha256(file.data).hexdigest()) for file in files]
    return hashlib.sha256(json.dumps([action, text, contents]).encode()).hexdigest()


def _card(action: str, text: str, files: Sequence[Upload]) -> tuple[str, tuple[Upload, ...]]:
    lines, attached = [f"This chat is private. May I {action}?"], list(files)
    shown = fenced(visible(text))
    if text.strip():
        lines.append(f"```\n{fit(shown, _SHOWN_UNITS)}\n```")
    if files:
        lines.append("The attached files would go too.")
    if units(shown) > _SHOWN_UNITS:
        attached.insert(0, Upload("whole-text.txt", visible(text).encode()))
        lines.append("**This is only the start. Read whole-text.txt before you answer.**")
    return "\n".join(lines), tuple(attached)
