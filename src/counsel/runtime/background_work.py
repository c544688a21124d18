"""Which chats wait for a background task. A task dies with its process, and then they are told."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_KEY = "background_chats"


class BackgroundWork:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._chats: dict[str, list[str]] = runtime.db.get(_KEY, {})  # by conversation

    def record(self, conversation: str, chat_ids: set[str]) -> None:
        if sorted(chat_ids) != self._chats.get(conversation, []):
            changed = self._chats | {conversation: sorted(chat_ids)}
            self._chats = {key: chats for key, chats in changed.items() if chats}
            self._runtime.db.put(_KEY, self._chats or None)

    def lose(self, conversation: str, reason: str) -> None:
        with self._runtime.db.transaction():
            for chat_id in self._chats.get(conversation, ()):
                text = f"My background work for this chat was cut off ({reason}). Ask again if you need it."
                self._runtime.delivery.notice(chat_id, text)
            self.record(conversation, set())

    def lose_all(self, reason: str) -> None:
        for conversation in list(self._chats):
            self.lose(conversation, reason)
