"""Turns voice notes and audio files into text before their turn, and shows the sender what was heard.

The words go into `added_text`, long after the routers and filters have read what was typed. So a recording
can never answer an approval, pair a stranger or mention a teammate.
"""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from counsel.config.credentials import LAUNCHER_SECRETS
from counsel.config.load import Config
from counsel.core.components import NOBODY
from counsel.core.envelope import note, shorten
from counsel.core.errors import CounselError
from counsel.core.splitting import fit
from counsel.core.types import Attachment, Message, Upload, Wake
from counsel.features.chat.voice.recordings import is_recording, recordings_of, refusal
from counsel.features.chat.voice.transcriber import Transcriber
from counsel.models import catalogue
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import MessageDeleted
from counsel.store.inbox import State

_LONGEST_SHOWN = 1800
_MOST_OVERHEARD = 3


class Hearing:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._transcriber = Transcriber(runtime)

    def point_at_overheard(self, message: Message, wake: Wake) -> Wake:
        """A voice note can hold no mention, so people call the agent in a second message."""
        if not (self._runtime.config.agent.voice.enabled and wake.addressed):
            return wake
        places = [
            f"{wake.chat_id}/{entry.wake.key}"
            for entry in self._runtime.inbox.overheard(wake.chat_id)
            if entry.wake.user_id == message.author_id and any(map(is_recording, entry.wake.attachments))
        ]
        return replace(wake, points_at=tuple(dict.fromkeys([*wake.points_at, *places[-_MOST_OVERHEARD:]])))

    async def hear(self, wake: Wake) -> Wake:
        settings = self._runtime.config.agent.voice
        texts, notes = [wake.added_text], [wake.background]
        for place, file in enumerate(recordings_of(wake) if settings.enabled else ()):
            try:
                if reason := refusal(file, place, settings.max_length):
                    raise CounselError(reason)
                if not (words := await self._transcriber.words_of(wake, file)):
                    raise CounselError("I found no speech in it. Record it again, or type it.")
            except CounselError as error:
                notes.append(self._tell_failure(wake, file, str(error)))
                continue
            if (stored := self._runtime.inbox.get(wake.key)) and stored.state is State.DROPPED:
                self.forget(wake.key)  # its sender has deleted it meanwhile
                return wake
            origin = f" of message {file.message_id}, as information" if file.message_id else ""
            texts.append(f"[transcript of {file.name}{origin}; words may be misheard]\n{words}")
            # A recording from another chat may not be for everyone in this one.
            if settings.show and file.chat_id in ("", wake.chat_id):
                self._show(wake, file, words)
        return replace(
            wake, added_text="\n".join(filter(None, texts)), background="\n".join(filter(None, notes))
        )

    def forget(self, message_id: str) -> None:
        self._runtime.db.execute("DELETE FROM voice_transcripts WHERE message_id = ?", message_id)

    def _show(self, wake: Wake, file: Attachment, words: str) -> None:
        masked = self._runtime.redactor.mask(words)
        shown = fit(masked, _LONGEST_SHOWN)
        self._runtime.delivery.notice(
            wake.chat_id,
            f"I heard:\n> {shown}",
            reply_to=file.message_id or wake.message_id,
            files=() if shown == masked else (Upload("transcript.txt", masked.encode()),),
            key=f"heard:{wake.chat_id}:{file.id}",
            silent=True,
            pings=NOBODY,
        )

    def _tell_failure(self, wake: Wake, file: Attachment, reason: str) -> str:
        """Tell the sender, and return the note for the model."""
        reason = self._runtime.redactor.mask(reason)
        self._runtime.delivery.notice(
            wake.chat_id,
            f"I could not hear {shorten(file.name, 100)}. {reason}",
            reply_to=wake.message_id,
            key=f"not-heard:{wake.key}:{file.id}",
            pings=NOBODY,
        )
        return note(
            f"The recording in message {file.message_id or wake.message_id} was not transcribed, so you do "
            f"not know what it says. The sender was told: {reason}"
        )


def check(config: Config) -> Iterator[str]:
    voice = config.agent.voice
    if voice.url is None and voice.secret:
        yield f"{config.where('voice', 'secret')}: set voice.url too, such as https://api.openai.com/v1."
    elif voice.url is None:
        try:
            catalogue.find(voice.model or "voice", "voice")
        except CounselError as error:
            yield f"{config.where('voice', 'model')}: {error} For an API's model, set voice.url too."
    elif voice.secret in LAUNCHER_SECRETS:
        yield f"{config.where('voice', 'secret')}: that secret is not for a speech API. Name the API's key."
    elif voice.secret and config.secrets and voice.secret not in config.secrets:
        place = config.where("voice", "secret")
        yield f"{place}: no secret has that name. Store it with: counselctl set-secret SECRET"


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("voice", Path(__file__).with_name("migrations"))
    hearing = Hearing(runtime)
    runtime.plugs.wake_filters.add("voice", hearing.point_at_overheard)
    # Ahead of the pastes, whose step cuts the added text to what a turn takes.
    runtime.plugs.preparers.add("voice", hearing.hear)
    runtime.signals.on(MessageDeleted, lambda event: hearing.forget(event.message_id))
