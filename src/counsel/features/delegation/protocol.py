"""What a task's thread says. People read these lines, and so do launchers of other hosts and versions."""

import re
from contextlib import suppress
from datetime import datetime, tzinfo

from counsel.core.durations import parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.splitting import fit
from counsel.core.types import Post

DEFAULT_DEADLINE = "24h"
_LONGEST_DEADLINE = 30 * DAY
_SIGNS = {"done": "✅", "declined": "🚫", "failed": "⚠️"}
_OPENING = re.compile(r"📋 Task for <@([0-9]+)>, due <t:([0-9]{1,11}):R>")
_CLOSING = re.compile(rf"\S+ Task ({'|'.join(_SIGNS)}), <@[0-9]+>")


def opening(thread_id: str, worker_id: str, text: str, deadline: float) -> Post:
    return _post(thread_id, worker_id, f"📋 Task for <@{worker_id}>, due <t:{int(deadline)}:R>\n{text}")


def closing(thread_id: str, asker_id: str, state: str, reason: str = "") -> Post:
    return _post(thread_id, asker_id, f"{_SIGNS[state]} Task {state}, <@{asker_id}>\n{reason}".strip())


def deadline_in_opening(content: str, worker_id: str) -> float | None:
    """None unless this message gives that agent a task."""
    found = _OPENING.match(content)
    return float(found[2]) if found and found[1] == worker_id else None


def state_in_closing(content: str) -> str:
    """A plain answer that mentions the asker is a result too."""
    found = _CLOSING.match(content)
    return found[1] if found else "done"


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
    return Post(thread_id, text, allowed_mentions={"parse": [], "users": [bot_id]})
