"""Chooses the session for a chat or a job. No session ever serves two audiences."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.config.load import Config
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.sessions import Session, SessionKind
from counsel.core.types import ANY_READER, Wake
from counsel.runtime.audiences import Audiences
from counsel.runtime.history import History
from counsel.runtime.signals import SessionDeleted, Signals
from counsel.store.sessions import SessionTable

_OPERATORS_CHAT = "shell:operator"


@dataclass(kw_only=True)
class Sessions:
    config: Callable[[], Config]
    table: SessionTable
    audiences: Audiences
    signals: Signals

    def get(self, key: str) -> Session | None:
        return self.table.get(key)

    def for_chat(self, chat_id: str) -> Session:
        """The session in which a message of this chat is answered."""
        if not self.audiences.is_on_server(chat_id):
            return self.for_operator()
        if self.config().agent.threads == "shared" and not self._has_own(chat_id):
            chat = self.audiences.chat(chat_id)
            if chat and self.audiences.of(chat.follows) == self.audiences.of(chat_id):
                chat_id = chat.follows
        return self.open(SessionKind.CHAT, chat_id, chat_id)

    def for_operator(self) -> Session:
        """Return the session for `counselctl` and the dashboard.

        It is the home channel's, unless that channel is private.
        """
        home = self.config().agent.home_channel
        chat_id = home if self.audiences.of(home) == TEAM else _OPERATORS_CHAT
        return self.open(SessionKind.CHAT, chat_id, chat_id)

    def open(self, kind: SessionKind, name: str, chat_id: str) -> Session:
        """The session of that kind and name, for the audience that the chat has now."""
        audience = self.audiences.of(chat_id)
        found = self.table.find(kind, name, audience)
        if found and found.chat_id == chat_id:
            return found
        key = f"{kind}:{name}" + (f"@{audience.key}" if audience.is_private else "")
        self.table.save(session := Session(found.key if found else key, kind, name, chat_id, audience))
        return session

    def is_outdated(self, session: Session) -> bool:
        """Whether its chat has gone over to another audience."""
        return self.audiences.of(session.chat_id) != session.audience

    def seat(self, wake: Wake) -> Wake | None:
        """Return the wake with the key of the session that is to run it, or None if its chat may no longer
        read its text.
        """
        wanted = self.get(wake.conversation) if wake.conversation else None
        is_bound = wake.origin not in ("", ANY_READER)
        # Until the platform has said what the chat is, the wake is held, and then it is seated again.
        reader = self.audiences.known(wake.chat_id)
        if is_bound and reader and not may_read(reader, Audience.from_key(wake.origin)):
            return None
        if wanted and not wanted.is_chat:
            wanted = self.open(wanted.kind, wanted.name, wanted.chat_id)
        elif wanted is None or self.is_outdated(wanted) or wanted.audience != self.audiences.of(wake.chat_id):
            wanted = self.for_chat(wake.chat_id)
        return replace(wake, conversation=wanted.key)

    def history(self, session: Session) -> History:
        """Return the history of a session that has no conversation.

        A running conversation keeps its own copy.
        """
        return History(self.table, session.key)

    def delete(self, session: Session) -> None:
        self.table.delete(session.key)
        self.signals.emit(SessionDeleted(session))

    def _has_own(self, chat_id: str) -> bool:
        """Return whether the chat has a used session of its own, as a thread from `open_thread` does."""
        own = self.table.find(SessionKind.CHAT, chat_id, self.audiences.of(chat_id))
        return own is not None and not self.history(own).is_fresh
