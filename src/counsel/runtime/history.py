"""Which Claude session a conversation continues."""

from counsel.core.types import Json
from counsel.store.sessions import SessionTable


class History:
    def __init__(self, table: SessionTable, key: str) -> None:
        self._table = table
        self._key = key
        self._stored: Json = table.history(key)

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
    def is_fork(self) -> bool:
        """`session_id` is still that of another session, which the next process copies."""
        return bool(self._stored.get("is_fork"))

    def continue_from(self, other: "History") -> None:
        """Begin as a copy of another session of the same audience, up to its last turn that succeeded."""
        if other.session_id:
            last_good = other._stored.get("last_good")
            self._update(
                id=other.session_id,
                has_turns=True,
                last_good=last_good,
                is_rewound=bool(last_good),
                is_fork=True,
            )

    def began(self, session_id: str) -> None:
        if self.is_fork:
            self._update(id=session_id, is_fork=False, is_rewound=False)
        elif session_id != self.session_id:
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
        """The next turn starts a new session. The old transcript stays in its audience's home."""
        self._stored = {"fallback": self._stored} if keep_as_fallback else {}
        self._update()

    def fall_back(self) -> None:
        """Go back to the old session.

        A fresh session has failed too, so the old history was not the cause.
        """
        if fallback := self._stored.get("fallback"):
            self._stored = fallback
            self._update()

    def _update(self, **changes: object) -> None:
        self._stored |= changes
        self._table.save_history(self._key, self._stored)
