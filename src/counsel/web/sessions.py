"""Who is signed in. Only hashes of secrets are kept, so the file lets nobody in.

A request needs both of a session's secrets. No script can read the cookie, but a browser sends it to every
port of a host, and so to a server that an agent runs on loopback. The key is kept in storage that only the
dashboard's own origin can read, which guards against CSRF too.
"""

import hashlib
import hmac
import json
import secrets
from collections.abc import Collection
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from counsel.config.files import write_file
from counsel.control.dashboard import LINK_MINUTES
from counsel.core import clock

MOST_LINKS = MOST_SESSIONS = 100  # the oldest make room


@dataclass(frozen=True)
class Person:
    id: str  # an owner's id in the chat, or empty for an operator
    name: str


@dataclass(frozen=True)
class Session:
    person: Person
    key_hash: str
    began_at: float
    ends_at: float

    def has_key(self, key: str) -> bool:
        return hmac.compare_digest(self.key_hash, _hash(key))


@dataclass(frozen=True)
class SignIn:
    cookie: str
    key: str
    session: Session


class Sessions:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._links: dict[str, tuple[Person, float]] = {}
        self._sessions: dict[str, Session] = {}
        self._metrics_hash = ""
        with suppress(OSError, ValueError, KeyError, TypeError):  # a damaged file signs everybody out
            saved = json.loads(path.read_bytes())
            self._metrics_hash = saved["metrics"]
            for digest, fields in saved["sessions"].items():
                self._sessions[digest] = Session(**fields | {"person": Person(**fields["person"])})

    def new_link_token(self, person: Person) -> str:
        token = secrets.token_hex(20)  # no underscore, which a chat could take for markup
        self._links[_hash(token)] = person, clock.now()
        self._links = dict(list(self._links.items())[-MOST_LINKS:])
        return token

    def sign_in(self, token: str, lasts: float) -> SignIn | None:
        """Uses up the link's token. None if it is unknown, used or too old."""
        now = clock.now()
        person, made_at = self._links.pop(_hash(token), (None, 0.0))
        if person is None or abs(now - made_at) > LINK_MINUTES * 60:
            return None
        cookie, key = secrets.token_urlsafe(32), secrets.token_urlsafe(32)
        session = self._sessions[_hash(cookie)] = Session(person, _hash(key), now, now + lasts)
        self._save()
        return SignIn(cookie, key, session)

    def find(self, cookie: str, key: str) -> Session | None:
        session = self._sessions.get(_hash(cookie))
        return session if session and session.has_key(key) and clock.now() < session.ends_at else None

    def current(self) -> list[Session]:
        return [session for session in self._sessions.values() if clock.now() < session.ends_at]

    def sign_out(self, cookie: str, key: str) -> None:
        """Either secret is enough, since the browser may have lost the other."""
        digest, count = _hash(cookie), len(self._sessions)
        self._sessions = {
            other: session
            for other, session in self._sessions.items()
            if other != digest and not session.has_key(key)
        }
        if len(self._sessions) < count:
            self._save()

    def keep_only(self, person_ids: Collection[str]) -> None:
        """End the sessions and links of everybody else, so that they stay ended if access is given back."""
        self._links = {digest: link for digest, link in self._links.items() if link[0].id in person_ids}
        kept = {digest: one for digest, one in self._sessions.items() if one.person.id in person_ids}
        if kept != self._sessions:
            self._sessions = kept
            self._save()

    def revoke_all(self) -> int:
        """Ends every session and every unused link, and returns the number of sessions."""
        count = len(self.current())
        self._sessions.clear()
        self._links.clear()
        self._save()
        return count

    def new_metrics_token(self) -> str:
        """The earlier token stops working."""
        token = secrets.token_urlsafe(32)
        self._metrics_hash = _hash(token)
        self._save()
        return token

    def is_metrics_token(self, token: str) -> bool:
        return hmac.compare_digest(self._metrics_hash, _hash(token))

    def _save(self) -> None:
        live = [item for item in self._sessions.items() if clock.now() < item[1].ends_at]
        self._sessions = dict(live[-MOST_SESSIONS:])
        sessions = {digest: asdict(session) for digest, session in self._sessions.items()}
        write_file(self._path, json.dumps({"metrics": self._metrics_hash, "sessions": sessions}), 0o600)


def _hash(secret: str) -> str:
    return hashlib.sha256(secret.encode(errors="replace")).hexdigest()
