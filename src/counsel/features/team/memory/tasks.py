"""Pending tasks share one file, and each ends with the chat that it belongs to."""

import re
from collections.abc import Iterable
from typing import TYPE_CHECKING

from counsel.core.sessions import Session
from counsel.features.team.memory.entries import Entry
from counsel.runtime.tools import Caller

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_CHAT = re.compile(r"chat_id ([\w:-]+)\)\Z")


def ending_for(caller: Caller) -> str:
    user = caller.turn.latest.meta.get("user") if caller.turn and caller.turn.latest else None
    return f" (for {user}, chat_id {caller.chat_id})" if user else f" (chat_id {caller.chat_id})"


def of_session(runtime: "Runtime", session: Session, tasks: Iterable[Entry]) -> list[Entry]:
    """One that names no chat, as a person writes it, is the home channel's."""

    def chat_of(task: Entry) -> str:
        return found[1] if (found := _CHAT.search(task.text)) else runtime.config.agent.home_channel

    return [task for task in tasks if runtime.sessions.for_chat(chat_of(task)) == session]
