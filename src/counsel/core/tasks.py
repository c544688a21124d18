"""Delegated tasks, as lists show them. The asker and the worker each keep a record of their own."""

from collections.abc import Iterable
from typing import Literal, NotRequired, TypedDict

from counsel.core import markup
from counsel.core.audiences import HIDDEN

ENDED = ("done", "declined", "failed", "cancelled")


class TaskRecord(TypedDict):
    thread_id: str
    direction: Literal["to", "from"]  # the agent that tells of it has given it, or has taken it
    asker: str
    worker: str
    for_id: str  # whose work it is: a person, the operator or a route
    for_name: str
    task: str
    state: str  # open, waiting, blocked, asking, held, overdue, or one of ENDED
    note: str  # what the worker last said of that state
    deadline: float
    ended_at: NotRequired[float | None]
    link: str
    branch: str | None  # only the worker knows these two
    pull_request: str | None


def hidden(record: TaskRecord) -> TaskRecord:
    """Return the task's record without its text, for a reader who may not read its thread."""
    return {**record, "task": HIDDEN, "for_name": HIDDEN, "note": "", "branch": None, "pull_request": None}


def merged(records: Iterable[TaskRecord]) -> list[TaskRecord]:
    """Merge the asker's and the worker's record of each task, with unfinished tasks first.

    If the asker has recorded an ending, that state wins.
    """
    found: dict[str, TaskRecord] = {}
    for record in sorted(records, key=lambda record: record["direction"] == "from"):
        askers = found.setdefault(record["thread_id"], record.copy())
        if record["direction"] == "from":
            askers["branch"], askers["pull_request"] = record["branch"], record["pull_request"]
            if askers["state"] not in (*ENDED, "overdue"):
                askers["state"], askers["note"] = record["state"], record["note"]
                askers["ended_at"] = record.get("ended_at")
    return sorted(found.values(), key=lambda record: (record["state"] in ENDED, -record["deadline"]))


def thread_in(text: str) -> str:
    """The id in `<#ID>` or in a link to a thread. Anything else comes back as it is."""
    parts = markup.unwrapped(text).split("/")
    return parts[5] if len(parts) > 5 and parts[3] == "channels" else parts[-1]
