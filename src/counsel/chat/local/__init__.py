"""The adapter for the chats on the host itself: `counselctl ask`, and the dashboard's message box.

A post stays whole, with its files. The features that show it read it from the store.
"""

import asyncio
import secrets
from collections.abc import Callable
from dataclasses import asdict
from typing import Protocol

from counsel.chat.incoming import OperatorWrote
from counsel.chat.platform import Capabilities, Part, Receiver, Sent
from counsel.core import clock, markup
from counsel.core.components import Button, Pings
from counsel.core.errors import CounselError, Refused
from counsel.core.limits import MIB
from counsel.core.redaction import Redactor
from counsel.core.types import Attachment, Chat, Json, Message, Post, Upload

SHELL, DASHBOARD = "shell", "dashboard"  # each id begins with one of these and a colon
_NAMES = {SHELL: "counselctl ask", DASHBOARD: "dashboard"}


class Store(Protocol):
    def add(self, message_id: str, chat_id: str, text: str, files: list[Upload]) -> None:
        """Does nothing if the id is stored already."""

    def get(self, chat_id: str, message_id: str) -> tuple[str, float] | None:
        """Return the message's text and time."""

    def files_of(self, message_id: str) -> tuple[Attachment, ...]: ...

    def file(self, file_id: str) -> Upload | None: ...

    def set_text(self, message_id: str, text: str) -> None: ...

    def delete(self, message_id: str) -> None: ...


class LocalChats:
    def __init__(self, store: Store, redactor: Redactor, bot_id: str) -> None:
        self.store = store
        self._redactor = redactor
        self._bot_id = bot_id
        self._receiver: Receiver | None = None

    async def run(self, receiver: Receiver) -> None:
        self._receiver = receiver
        await asyncio.Future()

    def write(self, chat_id: str, text: str, author_name: str, author_id: str = "") -> Message:
        """Pass on what an operator has written."""
        if self._receiver is None:
            raise CounselError("The agent is still starting. Try again in a moment.")
        clean = text.encode(errors="replace").decode()
        id_ = _new_id(chat_id, secrets.token_hex(6))
        message = Message(
            id_, _chat(chat_id), author_id, author_name, clean, sent_at=clock.now(), markup=clean
        )
        self._receiver.receive(OperatorWrote(message))
        return message

    def is_id(self, text: str) -> bool:
        return text.startswith((f"{SHELL}:", f"{DASHBOARD}:"))

    def capabilities(self, chat_id: str) -> Capabilities:
        return Capabilities(show_tables=True)

    async def describe(self, chat_id: str) -> Chat:
        return _chat(chat_id)

    def render(self, post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
        [text] = finish([markup.with_plain_times(post.text)])
        buttons = [asdict(item) for row in post.components for item in row if isinstance(item, Button)]
        return [{"content": text, "buttons": buttons}], list(post.files)

    async def send(self, part: Part) -> Sent:
        message_id, mask = _new_id(part.chat_id, part.body["nonce"]), self._redactor
        files = [Upload(mask.mask(file.name), mask.mask_bytes(file.data)) for file in part.files]
        self.store.add(message_id, part.chat_id, part.body["content"], files)
        return Sent(message_id, self._existing(part.chat_id, message_id)[1])

    async def message(self, chat_id: str, message_id: str) -> Message:
        (text, sent_at), files = self._existing(chat_id, message_id), self.store.files_of(message_id)
        facts: Json = {"is_bot": True, "attachments": files, "sent_at": sent_at, "markup": text}
        return Message(message_id, _chat(chat_id), self._bot_id, "", text, **facts)

    async def edit(
        self, chat_id: str, message_id: str, text: str | None, pings: Pings, *, keep_buttons: bool
    ) -> None:
        old, _ = self._existing(chat_id, message_id)
        self.store.set_text(message_id, old if text is None else self._redactor.mask(text))

    async def delete(self, chat_id: str, message_id: str) -> None:
        self._existing(chat_id, message_id)
        self.store.delete(message_id)

    async def download(self, file: Attachment, limit: int) -> bytes:
        if (found := self.store.file(file.id)) is None:
            raise Refused(404, 0, "the file is gone")
        if len(found.data) > limit:
            raise CounselError(f"The file is larger than the limit of {limit / MIB:g} MiB.")
        return found.data

    def link(self, chat_id: str, message_id: str) -> str:
        return ""

    def _existing(self, chat_id: str, message_id: str) -> tuple[str, float]:
        if (found := self.store.get(chat_id, message_id)) is None:
            raise Refused(404, 0, "Unknown Message")
        return found


def door_of(chat_id: str) -> str:
    """Return SHELL or DASHBOARD."""
    return chat_id.partition(":")[0]


def _new_id(chat_id: str, token: str) -> str:
    return f"{door_of(chat_id)}:{token}"


def _chat(chat_id: str) -> Chat:
    return Chat(chat_id, _NAMES[door_of(chat_id)])
