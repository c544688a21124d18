"""A conversation's Claude process: starting it on the right history, and ending it."""

import shutil
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from counsel.claude.process import Claude, StartFailed, TranscriptMissing
from counsel.claude.spec import Callbacks, Resume, SessionSpec
from counsel.config.load import Config
from counsel.core.log import log
from counsel.core.sessions import Session
from counsel.runtime.background_work import BackgroundWork
from counsel.runtime.files import safe_name
from counsel.runtime.history import History
from counsel.runtime.signals import Signals, Slept


@dataclass(kw_only=True)
class Process:
    session: Session
    config: Callable[[], Config]  # as the session's audience has it
    history: History
    background: BackgroundWork
    signals: Signals
    poke: Callable[[], None]
    claude: Claude | None = None
    ending: Claude | None = None  # it has been told to end, and is not closed yet

    async def start(self, spec: SessionSpec, callbacks: Callbacks) -> Claude | None:
        """Start Claude on the session's history.

        Return None if the message to rewind to is gone; the next try then resumes the whole history.
        """
        history = self.history
        claude = self.claude = Claude(self.config(), spec, callbacks, self._folder)
        try:
            await claude.start(Resume(history.session_id, history.rewound_to, history.is_fork))
        except StartFailed as error:
            if self.claude is not claude or not (history.rewound_to or isinstance(error, TranscriptMissing)):
                raise
            self.claude = None
            if history.rewound_to:  # a compaction may have taken that message
                history.cancel_rewind()
                return None
            raise
        log("wake", "Claude is awake", conversation=self.session.key)
        return claude

    def abort(self, reason: str | None) -> None:
        """End the process and its children.

        If a reason is given, tell the chats that wait for background work.
        """
        if self.claude:
            self.claude.abort()
            self.ending, self.claude = self.claude, None
            self.background.lose(reason)
        self.poke()

    async def finish_ending(self) -> None:
        if self.ending:
            await self.ending.close()
            self.ending = None
            shutil.rmtree(self._folder, ignore_errors=True)
            log("sleep", "Claude is asleep", conversation=self.session.key)
            self.signals.emit(Slept(self.session.key))

    async def sleep(self) -> None:
        self.ending, self.claude = self.claude, None
        self.background.lose(None)
        await self.finish_ending()

    async def shut_down(self, *, is_busy: bool) -> None:
        for claude in filter(None, (self.ending, self.claude)):
            await claude.close(force=is_busy)

    @property
    def _folder(self) -> Path:
        return self.config().dirs.own_sessions / safe_name(self.session.key)
