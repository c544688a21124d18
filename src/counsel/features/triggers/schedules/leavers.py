"""Cancels the schedules of a person who has lost access."""

import sqlite3

from counsel.core.askers import Asker
from counsel.features.triggers.schedules.wakes import Schedules
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost


def watch(runtime: Runtime, schedules: Schedules) -> None:
    runtime.signals.on(AccessLost, lambda event: _cancel_theirs(runtime, schedules, event))


def _cancel_theirs(runtime: Runtime, schedules: Schedules, event: AccessLost) -> None:
    def is_theirs(row: sqlite3.Row) -> bool:
        """Whoever made it, a schedule in their DM would go on posting to them."""
        chat = runtime.audiences.chat(row["chat_id"])
        return event.person_id in (Asker.parse(row["asker"]).id, chat and chat.recipient_id)

    for row in filter(is_theirs, schedules.rows()):
        if schedules.describe(row)["next"]:
            event.ended.append(f"the schedule {row['key']}")
        schedules.cancel(row)
