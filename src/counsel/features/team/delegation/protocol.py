"""What a task's thread says. People read these lines, and so do the launchers of other hosts.

A line that must wake the other side mentions it. A line that need not wake anybody is a notice.
"""

import re
from contextlib import suppress
from datetime import datetime, tzinfo
from typing import NamedTuple

from counsel.core import markup
from counsel.core.components import Pings
from counsel.core.durations import parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.splitting import fit
from counsel.core.types import NOTICE_MARK, Post

DEFAULT_DEADLINE = "24h"
_LONGEST_DEADLINE = 30 * DAY
LONGEST_TEXT = 12_000  # fits the chunks of one post
_SIGNS = {
    "done": "✅",
    "declined": "🚫",
    "failed": "⚠️",
    "cancelled": "🛑",
    "asking": "❓",
    "blocked": "🚧",
    "open": "💬",
}
_OPENING = re.compile(f"📋 Task for {markup.PERSON}, due {markup.FROM_NOW}")
_CALL = re.compile(rf"\S+ Task ({'|'.join(_SIGNS)}), {markup.PERSON}")
_NOTICE = re.compile(
    rf"{NOTICE_MARK}Task (waiting|held|resumed|extended|to be extended|to be cancelled)"
    rf"(?:, due {markup.FROM_NOW})?(?:: (.*)|\.)\Z",
    re.DOTALL,
)
_CODE_OR_LINK = re.compile(r"```.*?(?:```|\Z)|`[^`\n]+`|https?://\S+[^\s?]", re.DOTALL)
_QUESTION_MARK = re.compile(r"\?(?!\w)|[\uff1f\u061f]")


class Notice(NamedTuple):
    state: str
    note: str = ""
    deadline: float | None = None

    @property
    def text(self) -> str:
        """Without the mark that begins every notice."""
        due = f", due {markup.from_now(self.deadline)}" if self.deadline else ""
        note = fit(" ".join(self.note.split()), 1000)
        return f"Task {self.state}{due}" + (f": {note}" if note else ".")


def opening(thread_id: str, worker_id: str, text: str, deadline: float) -> Post:
    return _post(
        thread_id,
        worker_id,
        f"📋 Task for {markup.person(worker_id)}, due {markup.from_now(deadline)}\n{text}",
    )


def call(thread_id: str, bot_id: str, state: str, text: str = "") -> Post:
    """A line that wakes the other side."""
    return _post(thread_id, bot_id, f"{heading(bot_id, state)}\n{text}".strip())


def heading(bot_id: str, state: str) -> str:
    return f"{_SIGNS[state]} Task {state}, {markup.person(bot_id)}"


def deadline_in_opening(content: str, worker_id: str) -> float | None:
    """None unless this message gives that agent a task."""
    found = _OPENING.match(content)
    return float(found[2]) if found and found[1] == worker_id else None


def state_in_call(content: str) -> str | None:
    found = _CALL.match(content)
    return found[1] if found else None


def notice_in(content: str) -> Notice | None:
    found = _NOTICE.match(content)
    return Notice(found[1], found[3] or "", float(found[2]) if found[2] else None) if found else None


def is_question(text: str) -> bool:
    return bool(_QUESTION_MARK.search(_CODE_OR_LINK.sub("", text)))


def thread_name(worker: str, text: str) -> str:
    return fit(f"{worker}: {' '.join(text.splitlines()[0].split())}", 100)


def parse_deadline(text: str, now: float, zone: tzinfo) -> float:
    due = None
    with suppress(ValueError):
        due = now + parse_duration(text.strip().removeprefix("in "))
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(text.strip())
        due = moment.replace(tzinfo=moment.tzinfo or zone).timestamp()
    if due is None or not 0 < due - now <= _LONGEST_DEADLINE:
        raise CounselError("Give a deadline within the next 30 days, like 30m, 2h or 2027-01-31T17:00.")
    return due


def _post(thread_id: str, bot_id: str, text: str) -> Post:
    """Teammates that the text only speaks of are not woken."""
    return Post(thread_id, text, pings=Pings([bot_id]))
