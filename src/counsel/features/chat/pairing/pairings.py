"""Who has asked to be paired, and who is. Nothing here is a tool, so no chat message can reach it."""

import secrets
import sqlite3
from typing import cast

from counsel.config.values import parse_id
from counsel.control.records import PairedPerson, PairingList, PairingRequest, Person
from counsel.core import clock, markup
from counsel.core.components import Button, Pings, rows
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Message
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, Unpaired
from counsel.store.inbox import State

_LIFETIME = 3600
_MOST_REQUESTS = 10  # at once, so also in an hour: strangers cannot flood the owners
_ALPHABET = "ABCDEFGHJKMNPQRSTUVWXYZ23456789"  # none that look alike
_CODE_LENGTH = 6


class Pairings:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._db = runtime.db

    @property
    def is_on(self) -> bool:
        return self._runtime.config.agent.allow.dms == "pairing"

    def guests(self) -> frozenset[str]:
        """Pairings are kept while `allow.dms` is something else, but do not count."""
        return frozenset(row[0] for row in (self._db.all("SELECT user_id FROM paired") if self.is_on else ()))

    def listing(self) -> PairingList:
        waiting = self._db.all(
            "SELECT code, user_id, user_name, expires_at FROM pairing_requests"
            " WHERE expires_at > ? AND NOT is_denied ORDER BY expires_at",
            clock.now(),
        )
        paired = self._db.all("SELECT * FROM paired ORDER BY approved_at")
        return PairingList(
            enabled=self.is_on,
            waiting=[cast(PairingRequest, dict(row)) for row in waiting],
            paired=[cast(PairedPerson, dict(row)) for row in paired],
        )

    def request(self, message: Message) -> None:
        """One code for each stranger in its lifetime. Further messages get no answer."""
        runtime, user_id = self._runtime, message.author_id
        self._db.execute("DELETE FROM pairing_requests WHERE expires_at <= ?", clock.now())
        asking = [row[0] for row in self._db.all("SELECT user_id FROM pairing_requests")]
        if user_id in asking or len(asking) >= _MOST_REQUESTS:
            return
        code = "".join(secrets.choice(_ALPHABET) for _ in range(_CODE_LENGTH))
        self._db.execute(
            "INSERT INTO pairing_requests VALUES (?, ?, ?, ?, ?, 0)",
            *(code, user_id, message.author_name, message.chat.id, clock.now() + _LIFETIME),
        )
        runtime.delivery.notice(
            message.chat.id,
            f"I answer only people whom my owners have approved. Your pairing code is `{code}`. "
            "Give it to an owner within an hour.",
        )
        runtime.delivery.tell_owners(
            f"{who(user_id, message.author_name)} asks to talk to me by DM, with the code `{code}`. Check "
            "the code with them first: whoever you approve can use my tools and my shell.",
            components=rows(
                Button("Approve", f"pairing-approve:{code}", "success"),
                Button("Deny", f"pairing-deny:{code}", "danger"),
            ),
            pings=Pings(runtime.config.team.owners),
        )
        log("pairing", "A stranger asks to be paired", user_id=user_id)

    def approve(self, code: str, by: str = "operator") -> Person:
        request = self._waiting(code)
        user_id, chat_id = request["user_id"], request["chat_id"]
        with self._db.transaction():
            self._db.execute("DELETE FROM pairing_requests WHERE user_id = ?", user_id)
            sql = "REPLACE INTO paired VALUES (?, ?, ?, ?)"
            self._db.execute(sql, user_id, request["user_name"], by, clock.now())
            self._runtime.chat.platform.catch_up_on_dm(chat_id)
            self._runtime.delivery.notice(chat_id, "An owner has approved you. Send your message again.")
            self._record(by, "changed access", f"paired {user_id}")
        return _person(request)

    def deny(self, code: str, by: str = "operator") -> Person:
        request = self._waiting(code)
        self._db.execute("UPDATE pairing_requests SET is_denied = 1 WHERE code = ?", request["code"])
        self._record(by, "denied a pairing", request["user_id"])
        return _person(request)

    def revoke(self, user: str, by: str = "operator") -> Person:
        """`user` is an id, a mention or a user name. What they sent and still waits is dropped."""
        try:
            wanted = parse_id(user)
        except ValueError:
            wanted = user.strip().removeprefix("@")
        inbox = self._runtime.inbox
        with self._db.transaction():
            sql = "DELETE FROM paired WHERE ? COLLATE NOCASE IN (user_id, user_name) RETURNING *"
            if (paired := self._db.one(sql, wanted)) is None:
                raise CounselError(f"{shorten(user, 40)} is not paired. List the pairings to see who is.")
            theirs = [e for e in inbox.in_state(State.WAITING) if e.wake.user_id == paired["user_id"]]
            inbox.drop(theirs, "the sender's pairing was revoked")
            self._record(by, "changed access", f"unpaired {paired['user_id']}")
        self._runtime.signals.emit(Unpaired())
        return _person(paired)

    def _record(self, by: str, action: str, detail: str) -> None:
        self._runtime.signals.emit(Acted(by, "", action, detail))

    def _waiting(self, code: str) -> sqlite3.Row:
        if not self.is_on:
            raise CounselError("Pairing is off. Set `allow.dms: pairing`, and reload the agent.")
        sql = "SELECT * FROM pairing_requests WHERE code = ? AND expires_at > ? AND NOT is_denied"
        if (request := self._db.one(sql, code.strip(" `\n").upper(), clock.now())) is None:
            raise CounselError("That code is unknown, used or expired. A DM gets a new one after an hour.")
        return request


def who(user_id: str, user_name: str) -> str:
    """For Discord. A client shows no name for the mention of somebody whom it does not know."""
    return f"{markup.person(user_id)} (`{user_name.replace('`', '')}`)"


def _person(row: sqlite3.Row) -> Person:
    return {"user_id": row["user_id"], "user_name": row["user_name"]}
