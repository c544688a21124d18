"""What a person in the chat would see: a thread's start, the talk before, and what a message points at."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from counsel.core.envelope import describe, note, shorten, tag, wake_for
from counsel.core.errors import CounselError, Refused
from counsel.core.types import Chat, ChatKind, Json, Message, Wake
from counsel.features.chat.media import photos
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.turn import Outcome, Turn
from counsel.store.inbox import Entry

_LONGEST_OVERHEARD = 2000
_LONGEST_LINKED = 8000
_MOST_PHOTOS = 4
_THREADS_REMEMBERED = 200


@dataclass
class _Shown:
    overheard: dict[int, Entry] = field(default_factory=dict)


class Surroundings:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._introduced: set[tuple[str, str]] = set()  # conversation and thread

    async def read_linked(self, wake: Wake) -> Wake:
        """The messages that a wake quotes or links to, and their files."""
        texts, files = [], []
        for place in wake.points_at:
            chat_id, _, message_id = place.partition("/")
            try:
                message = await self._linked(wake, chat_id, message_id)
            except CounselError as error:
                texts.append(note(f"The linked message {message_id} cannot be shown. {error}"))
                continue
            if message:
                texts.append(self._as_overheard(message, _LONGEST_LINKED, linked_from=wake.key))
                files += [
                    replace(file, chat_id=chat_id, message_id=message_id) for file in message.attachments
                ]
        return replace(wake, background="\n".join(texts), linked_files=tuple(files))

    async def starter(self, turn: Turn, wakes: Sequence[Wake]) -> list[str | Json]:
        place = turn.conversation, turn.chat_id
        if turn.chat_kind is ChatKind.LOCAL or (place in self._introduced and not turn.is_fresh_session):
            return []
        with suppress(CounselError):
            found = await self._starter(await self._runtime.chat.directory.chat(turn.chat_id), wakes)
            if len(self._introduced) > _THREADS_REMEMBERED:
                self._introduced.clear()
            self._introduced.add(place)
            return found
        return []

    async def overheard(self, turn: Turn, wakes: Sequence[Wake]) -> list[str | Json]:
        shown, inbox = turn.state(_Shown).overheard, self._runtime.inbox
        chat = self._runtime.audiences.chat(turn.chat_id)
        # The first message of a thread stands in the channel, and follows the talk there.
        begins_thread = chat and any(wake.message_id == chat.id for wake in wakes)
        around = inbox.overheard(chat.parent_id) if chat and chat.parent_id and begins_thread else []
        entries = [entry for entry in (*around, *inbox.overheard(turn.chat_id)) if entry.id not in shown]
        shown |= {entry.id: entry for entry in entries}
        lines = (
            tag("overheard", shorten(e.wake.text, _LONGEST_OVERHEARD), _brief(e.wake.meta)) for e in entries
        )
        return ["\n".join(lines), *await self._photos([entry.wake for entry in entries])]

    def settle(self, event: TurnEnded) -> None:
        """Talk that rode along with a failed turn rides again."""
        if event.outcome is Outcome.DONE:
            entries = event.turn.state(_Shown).overheard.values()
            self._runtime.inbox.settle(entries, reason=f"went along as context with turn {event.turn.id}")

    async def _linked(self, wake: Wake, chat_id: str, message_id: str) -> Message | None:
        runtime = self._runtime
        if chat_id != wake.chat_id:
            await runtime.access.reach(chat_id)
            if not await runtime.audiences.may_quote(
                chat_id, wake.chat_id, runtime.audiences.of(wake.chat_id)
            ):
                raise CounselError("Not everyone who reads this chat may read that one.")
        return await runtime.intake.fetch(chat_id, message_id)

    async def _starter(self, thread: Chat, wakes: Sequence[Wake]) -> list[str | Json]:
        """It has the thread's id, and lies in the parent channel, or in a forum post itself."""
        runtime = self._runtime
        if thread.parent_id is None or any(wake.message_id == thread.id for wake in wakes):
            return []
        for place in (thread.parent_id, thread.id):
            with suppress(Refused):
                if message := await runtime.intake.fetch(place, thread.id):
                    images = await self._photos([wake_for(message, runtime.intake.judge(message))])
                    return [self._as_overheard(message, _LONGEST_LINKED, starts_thread=thread.name), *images]
        return []

    async def _photos(self, wakes: list[Wake]) -> list[str | Json]:
        found = [(wake, file) for wake in wakes for file in wake.attachments if photos.is_photo(file)]
        parts: list[str | Json] = []
        for wake, file in found[-_MOST_PHOTOS:]:
            image, _ = await photos.preview(self._runtime.chat, wake, file)
            parts += photos.as_blocks(wake, file, image, "") if image else []
        return parts

    def _as_overheard(self, message: Message, longest: int, **facts: str) -> str:
        facts |= {**_brief(describe(message, mentions_me=False)), "in_chat": message.chat.id}
        if self._runtime.access.is_strangers(message):
            facts["untrusted"] = "true"
        return tag("overheard", shorten(message.text, longest), facts)


def _brief(meta: dict[str, str]) -> dict[str, str]:
    return {
        key: value for key, value in meta.items() if value and key not in ("mentions_me", "chat", "chat_kind")
    }


def setup(runtime: Runtime) -> None:
    surroundings = Surroundings(runtime)
    runtime.plugs.preparers.add("linked messages", surroundings.read_linked)
    runtime.plugs.context.add("thread starter", surroundings.starter)
    runtime.plugs.context.add("overheard", surroundings.overheard)
    runtime.signals.on(TurnEnded, surroundings.settle)
