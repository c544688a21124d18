"""A Claude session, as Counsel keeps track of it. One conversation at a time works on each."""

from dataclasses import dataclass
from enum import StrEnum

from counsel.core.audiences import Audience


class SessionKind(StrEnum):
    CHAT = "chat"  # people write in it
    SCHEDULE = "schedule"  # of a schedule with `session: fresh`
    GOAL = "goal"  # of a goal that has no thread, as in a DM
    JUDGE = "judge"  # it decides whether a goal without a check is met
    EVENT = "event"  # of one event under `powers: report`


@dataclass(frozen=True)
class Session:
    key: str  # opaque; wakes, turns and approvals store it as their `conversation`
    kind: SessionKind
    name: str  # what it is the session of: the id of a chat, a schedule, a goal or an event
    chat_id: str
    audience: Audience

    @property
    def is_chat(self) -> bool:
        return self.kind is SessionKind.CHAT

    @property
    def only_reports(self) -> bool:
        """Such a session asks before it changes anything, and is never a task's worker."""
        return self.kind is SessionKind.EVENT
