"""Records what is said to and by the agent in its chats, and forgets what is deleted there."""

from typing import TYPE_CHECKING

from counsel.chat.incoming import ChatRemoved, MessageChanged
from counsel.core import clock
from counsel.core.limits import DAY
from counsel.core.types import NOTICE_MARK, Message
from counsel.features.team.memory.entries import printable
from counsel.runtime.signals import ChunkSettled, EntryChanged, PersonErased, SortingRecords
from counsel.runtime.tools import Caller
from counsel.store.inbox import State

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

OWN = "you"  # the author of the agent's own messages, as the agent is told

_PRIVATE = "!"
_LONGEST_ADDITION = 8000
_FORGET = (
    "REPLACE INTO said (message_id, chat_id, chat, is_dm, author, sent_at)"
    " SELECT message_id, chat_id, '', is_dm, '', sent_at FROM said WHERE text IS NOT NULL AND "
)
_TOMBSTONES_STAY = 30 * DAY  # past the time for keeping, so that the index is sure to have seen them


class Said:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._db = runtime.db

    def on_entry(self, event: EntryChanged) -> None:
        """A message counts once the model has been given it. A stranger's never is."""
        wake = event.entry.wake
        if wake.is_message and event.entry.state in (State.CLAIMED, State.DONE) and "user" in wake.meta:
            where = wake.key, wake.sent_at or event.entry.created_at, wake.chat_id, wake.meta.get("chat", "")
            self._add(*where, wake.meta["user"], wake.text, wake.added_text, wake.user_id or "")

    def on_sent(self, event: ChunkSettled) -> None:
        chunk = event.chunk
        text = chunk.text
        if (
            chunk.message_id
            and not text.startswith(NOTICE_MARK)
            and self._runtime.chat.is_on_server(chunk.chat_id)
        ):
            self._runtime.jobs.background(self._add_own(chunk.message_id, event.sent_at, chunk.chat_id, text))

    def on_chat_removed(self, event: ChatRemoved) -> None:
        self._db.execute(f"{_FORGET} chat_id = ?", event.chat_id)

    def on_person_erased(self, event: PersonErased) -> None:
        self._db.execute(f"{_FORGET} author_id = ?", event.person_id)
        for chat_id in event.dm_ids:
            self._db.execute(f"{_FORGET} chat_id = ?", chat_id)

    def on_change(self, event: MessageChanged) -> None:
        self.take_edit(event.message)

    def chat_name(self, message_id: str) -> str | None:
        """None if the message is not on record, or is forgotten."""
        sql = "SELECT coalesce(nullif(chat, ''), chat_id) FROM said WHERE message_id = ? AND text IS NOT NULL"
        name: str | None = self._db.value(sql, message_id)
        return name

    def forget(self, message_id: str) -> bool:
        """False if it was not on record."""
        return self._db.execute(f"{_FORGET} message_id = ?", message_id).rowcount > 0

    def take_edit(self, message: Message) -> bool:
        """Return whether the message is edited, and that has changed the record."""
        sql = (
            "REPLACE INTO said SELECT NULL, message_id, chat_id, chat, is_dm, author, ?1, added, scope,"
            " sent_at, author_id FROM said WHERE message_id = ?2 AND text != ?1"
        )
        return (
            message.is_edited and self._db.execute(sql, self._cleaned(message.text), message.id).rowcount > 0
        )

    async def scopes_for(self, caller: Caller) -> list[str]:
        """Of the messages that this caller may be given. What was said in private stays private."""
        runtime, found = self._runtime, []
        for (scope,) in self._db.all("SELECT DISTINCT scope FROM said WHERE scope != ''"):
            chat_id = scope.removeprefix(_PRIVATE)
            has_been_opened = scope != chat_id and not runtime.audiences.of(chat_id).is_private
            if not has_been_opened and await runtime.access.may_quote(chat_id, caller):
                found.append(scope)
        return found

    def sort(self, event: SortingRecords) -> None:
        for (chat_id,) in self._db.all(
            "SELECT DISTINCT chat_id FROM said WHERE scope = '' AND text NOT NULL"
        ):
            event.chat_ids.add(chat_id)
            if event.are_known:
                self._db.execute(
                    "REPLACE INTO said SELECT NULL, message_id, chat_id, chat, is_dm, author, text, added, ?,"
                    " sent_at, author_id FROM said WHERE chat_id = ? AND text NOT NULL ORDER BY revision",
                    *(self._scope_of(chat_id), chat_id),
                )

    def _scope_of(self, chat_id: str) -> str:
        """A channel's public threads share its scope, so that there are few to judge in a search."""
        audiences = self._runtime.audiences
        chat, audience = audiences.chat(chat_id), audiences.of(chat_id)
        if chat and audiences.of(chat.follows) == audience:
            chat_id = chat.follows
        return _PRIVATE * audience.is_private + chat_id

    def prune(self) -> None:
        """Age goes by the last message that Discord sent, so a wrong clock on the host erases nothing."""
        keep = self._runtime.config.agent.memory.keep_conversations
        oldest = min(clock.now(), self._runtime.chat.platform.settled_before) - keep if keep else clock.now()
        self._db.execute("DELETE FROM said WHERE text IS NULL AND sent_at < ?", oldest - _TOMBSTONES_STAY)
        self._db.execute(f"{_FORGET} sent_at < ?", oldest)

    async def _add_own(self, message_id: str, sent_at: float, chat_id: str, text: str) -> None:
        chat = await self._runtime.chat.directory.chat(chat_id)
        await self._runtime.audiences.learn(chat_id)
        self._add(message_id, sent_at, chat_id, "DM" if chat.is_dm else f"#{chat.name}", OWN, text)

    def _add(
        self,
        message_id: str,
        sent_at: float,
        chat_id: str,
        chat: str,
        author: str,
        text: str,
        added: str = "",
        author_id: str = "",
    ) -> None:
        """`chat` is a name as an envelope has it, so only a DM's is `DM`."""
        if self._runtime.config.agent.memory.keep_conversations:
            self._db.execute(
                "INSERT OR IGNORE INTO said VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
                *(message_id, chat_id, self._cleaned(chat), chat == "DM", self._cleaned(author)),
                *(self._cleaned(text), self._cleaned(added)[:_LONGEST_ADDITION], self._scope_of(chat_id)),
                *(sent_at, author_id),
            )

    def _cleaned(self, text: str) -> str:
        return printable(self._runtime.redactor.mask(text))
