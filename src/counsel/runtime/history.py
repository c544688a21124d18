"""Which Claude session a conversation continues."""

from counsel.core.types import Json
from counsel.store.database import Database


class History:
    def __init__(self, db: Database, conversation: str) -> None:
        self._db = db
        self._key = f"session:{conversation}"
        self._stored: Json = db.get(self._key, {})

    @property
    def session_id(self) -> str | None:
        return self._stored.get("id")

    @property
    def is_fresh(self) -> bool:
        """No turn of this session has succeeded."""
        return not self._stored.get("has_turns")

    @property
    def rewound_to(self) -> str | None:
        """The message after which the next process leaves the history out."""
        return self._stored.get("last_good") if self._stored.get("is_rewound") else None

    @property
    def may_hold_open_tasks(self) -> bool:
        """Its transcript may show background tasks that no later process has closed."""
        return bool(self._stored.get("has_tasks"))

    def set_open_tasks(self, has_tasks: bool) -> None:
        if has_tasks != self.may_hold_open_tasks:
            self._update(has_tasks=has_tasks)

    def began(self, session_id: str) -> None:
        if session_id != self.session_id:
            self._update(id=session_id)

    def succeeded(self, last_message: str | None) -> None:
        self._update(has_turns=True, fallback=None, last_good=last_message, is_rewound=False)

    def rewind(self) -> None:
        """The next process goes on from the last turn that succeeded."""
        if self.is_fresh:
            self._update(id=None)
        else:
            self._update(is_rewound=True)

    def cancel_rewind(self) -> None:
        self._update(is_rewound=False)

    @property
    def replaces_a_refused_one(self) -> bool:
        return bool(self._stored.get("fallback"))

    def forget(self, *, keep_as_fallback: bool = False) -> None:
        """The next turn starts a new session. The old transcript stays in the agent's home."""
        self._stored = {"fallback": self._stored} if keep_as_fallback else {}
        self._db.put(self._key, self._stored or None)

    def fall_back(self) -> None:
        """A fresh session failed too, so the old one was not the cause."""
        if fallback := self._stored.get("fallback"):
            self._stored = fallback
            self._update()

    def _update(self, **changes: object) -> None:
        self._stored |= changes
        self._db.put(self._key, self._stored)
