"""A conversation's Claude process: starting it on the right history, and ending it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from counsel.claude.session import Session, StartFailed, TranscriptMissing
from counsel.claude.spec import Callbacks, SessionSpec
from counsel.config.load import Config
from counsel.core.log import log
from counsel.runtime.background_work import BackgroundWork
from counsel.runtime.events import Events, Slept
from counsel.runtime.files import safe_name
from counsel.runtime.history import History


@dataclass(kw_only=True)
class Process:
    conversation: str
    config: Callable[[], Config]
    history: History
    background: BackgroundWork
    events: Events
    poke: Callable[[], None]
    session: Session | None = None
    aborted: Session | None = None  # it has been told to end, and is not closed yet

    async def start(self, spec: SessionSpec, callbacks: Callbacks) -> Session | None:
        """None if the history had to give way, and it is worth another try."""
        history = self.history
        session = self.session = Session(self.config(), spec, callbacks, self._folder)
        try:
            await session.start(history.session_id, history.rewound_to)
        except StartFailed as error:
            if self.session is not session or not (
                history.rewound_to or isinstance(error, TranscriptMissing)
            ):
                raise
            self.session = None
            if history.rewound_to:  # a compaction may have taken that message
                history.cancel_rewind()
                return None
            raise
        if history.may_hold_open_tasks:
            self.background.explain_earlier_tasks()
        log("wake", "Claude is awake", conversation=self.conversation)
        return session

    def abort(self, reason: str | None) -> None:
        """End it and all that it started. With a reason, chats that wait for background work are told."""
        if self.session:
            self.session.abort()
            self.aborted, self.session = self.session, None
            self.background.lose(reason)
        self.poke()

    async def close_aborted(self) -> None:
        if self.aborted:
            await self._close(self.aborted)
            self.aborted = None

    async def sleep(self) -> None:
        session, self.session = self.session, None
        assert session
        self.background.lose(None)
        await self._close(session)

    async def shut_down(self, *, is_busy: bool) -> None:
        for session in filter(None, (self.aborted, self.session)):
            await session.close(force=is_busy or session is self.aborted)

    async def _close(self, session: Session) -> None:
        await session.close()
        shutil.rmtree(self._folder, ignore_errors=True)
        log("sleep", "Claude is asleep", conversation=self.conversation)
        self.events.emit(Slept(self.conversation))

    @property
    def _folder(self) -> Path:
        return self.config().dirs.session / safe_name(self.conversation)
