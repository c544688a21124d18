"""Names and arguments are those of Anthropic's Discord plugin, so that prompts carry over."""

from pathlib import Path

from counsel.core.answers import without_silence
from counsel.core.audiences import may_read
from counsel.core.envelope import describe, shorten, tag
from counsel.core.errors import CounselError
from counsel.core.limits import (
    DOWNLOAD_BYTES,
    MESSAGE_UNITS,
    MIB,
    UPLOAD_BYTES,
    UPLOAD_BYTES_TOGETHER,
    UPLOAD_FILES,
)
from counsel.core.splitting import units
from counsel.core.tables import without_tables
from counsel.core.types import NOTICE_MARK, Json, Post, Upload
from counsel.features.chat.messaging.people import open_dm
from counsel.runtime.files import DOWNLOADS, TooLarge, read_granted, save_in_workspace
from counsel.runtime.rendering import unmarked
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller

_MOST_FETCHED = 100
_NO_HISTORY = "The bot is not in that chat, or lacks Read Message History there. Ask an owner."


class Messaging:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def reply(
        self,
        caller: Caller,
        chat_id: str,
        text: str,
        reply_to: str | None = None,
        files: list[str] | None = None,
    ) -> str:
        """Post a message. `chat_id` is that of the message that you answer, or a #channel. `reply_to` is the
        id of an older message to quote. `files` are up to 10 paths to attach, of 10 MiB each."""
        runtime, turn = self._runtime, caller.turn
        chat_id = runtime.access.chat_id(chat_id)
        # These two need no question to the platform, which may be down.
        if chat_id not in (runtime.config.agent.home_channel, caller.chat_id):
            await runtime.access.reach(chat_id)
        if reply_to and not runtime.chat.is_id(reply_to):
            raise CounselError("reply_to must be a message id. Leave it out to post without a quote.")
        uploads, left_out = await self._uploads(caller, files or [])
        if not (text.strip() or uploads or left_out):
            raise CounselError("There is nothing to post. Give text or files.")
        if not (without_silence(text) or uploads or left_out):
            if turn:
                turn.replied(chat_id, text)
            return "Nothing was posted, since that word stands for silence."
        full_text = "\n".join([text, *(f"-# Not attached: {reason}" for reason in left_out)])
        runtime.sharing.require_to_post(caller, chat_id, full_text, uploads)
        post = Post(chat_id, full_text, reply_to or None, uploads, asker=caller.asker)
        said = runtime.answering.say(post, turn)
        receipt = await runtime.delivery.wait(said.post_id)
        if receipt.is_automod:
            raise CounselError(
                "Not posted: the server's AutoMod blocks some of these words. You may rephrase."
            )
        if receipt.state == "refused":
            raise CounselError(f"Not posted. {receipt.error}. The owners have been told; do not retry.")
        if turn:
            turn.replied(chat_id, text)
        self._tell_its_session(caller, chat_id, text)
        if said.is_repeat:
            return (
                f"sent (id: {', '.join(receipt.message_ids)}) before your turn was cut off, so it was "
                "not posted again. To post it all the same, send it once more."
            )
        if receipt.state == "queued":
            platform = runtime.config.team.platform_name
            outcome = f"queued: it is stored, and will be posted when {platform} takes it. "
            outcome += "Do not send it again."
        else:
            outcome = f"sent (id: {', '.join(receipt.message_ids)})"
        return " ".join([outcome, *(f"Not attached: {reason}" for reason in left_out)])

    async def react(self, caller: Caller, chat_id: str, message_id: str, emoji: str) -> str:
        """Add an emoji reaction to a message."""
        chat_id = await self._reach(chat_id)
        self._require_to_change(caller, chat_id, f"react with this to message {message_id}", emoji)
        await self._runtime.chat.react(chat_id, message_id, emoji)
        if caller.turn:
            caller.turn.reacted(chat_id)
        return "reacted"

    async def edit_message(self, caller: Caller, chat_id: str, message_id: str, text: str) -> str:
        """Replace the text of one of your own messages. An edit notifies nobody."""
        runtime = self._runtime
        chat_id = await self._reach(chat_id)
        message = await runtime.chat.message(chat_id, message_id)
        chunk = runtime.outbox.sent_as(message_id)
        is_counsels = message is None or message.markup.startswith(NOTICE_MARK) or message.button_ids
        if is_counsels or (chunk and runtime.outbox.key_of(chunk)):
            raise CounselError("Counsel posted that one, so it cannot be edited. Use reply.")
        masked = unmarked(without_tables(runtime.redactor.mask(text)))
        if units(masked) > MESSAGE_UNITS:
            raise CounselError(f"A message holds {MESSAGE_UNITS} characters. Shorten it, or use reply.")
        self._require_to_change(caller, chat_id, f"make this the text of my message {message_id}", masked)
        await runtime.chat.edit(chat_id, message_id, masked, runtime.delivery.default_pings(chat_id))
        if caller.turn:
            caller.turn.replied(chat_id, text)
        return f"edited (id: {message_id})"

    async def fetch_messages(
        self, caller: Caller, channel: str, limit: int = 20, before: str | None = None
    ) -> str:
        """Read up to 100 of a chat's latest messages, oldest first. `channel` is a chat_id or a #channel.
        To read further back, give the id of the oldest message that you have as `before`."""
        runtime = self._runtime
        channel = await runtime.access.readable(caller, channel)
        if not runtime.chat.can(channel).read_history:
            raise CounselError(_NO_HISTORY)
        if before and not runtime.chat.is_id(before):
            raise CounselError("before must be a message id. Leave it out to get the latest messages.")
        lines = []
        for fetched in await runtime.chat.messages(channel, max(1, min(limit, _MOST_FETCHED)), before):
            if message := await runtime.intake.complete(fetched):
                facts = describe(message, mentions_me=False)
                del facts["mentions_me"], facts["mentioned_users"]
                if runtime.access.is_strangers(message):
                    facts["untrusted"] = "true"
                lines.append(tag("overheard", message.text, facts))
        return "\n".join(lines) or "(no messages)"

    async def download_attachment(self, caller: Caller, chat_id: str, message_id: str) -> str:
        """Save a message's attachments in your workspace, and get their paths."""
        runtime, config = self._runtime, self._runtime.config.for_audience(caller.audience)
        chat_id = await runtime.access.readable(caller, chat_id)
        message = await runtime.chat.message(chat_id, message_id)
        lines = []
        for file in message.attachments if message else ():
            if file.size > DOWNLOAD_BYTES:
                lines.append(f"{file.name}: not saved; it is over the limit of {DOWNLOAD_BYTES // MIB} MiB")
                continue
            data = await runtime.chat.download(chat_id, message_id, file, DOWNLOAD_BYTES)
            saved = await save_in_workspace(config, DOWNLOADS, f"{file.id}-{file.name}", data)
            lines.append(str(saved))
        return "\n".join(lines) or "That message has no attachments."

    async def typing(self, caller: Caller, chat_id: str) -> str:
        """Show "typing…" in a chat for ten seconds. The chat that you are answering shows it already."""
        chat_id = await self._reach(chat_id)
        if caller.audience.is_private and not may_read(self._runtime.audiences.of(chat_id), caller.audience):
            raise CounselError("This chat is private, so nothing of it shows in another.")
        if not self._runtime.chat.can(chat_id).show_typing:
            raise CounselError("That chat cannot show that a bot is typing. Use react.")
        await self._runtime.chat.typing(chat_id)
        return "typing"

    async def list_channels(self, caller: Caller) -> list[Json]:
        """The channels and open threads that you can see. Tools take `#name` as well as a chat_id."""
        runtime = self._runtime
        return [
            {"chat_id": chat.id, "name": f"#{chat.name}", "kind": chat.kind}
            | ({"in": chat.parent_id} if chat.parent_id else {})
            for chat in runtime.chat.directory.visible()
            if may_read(caller.audience, runtime.audiences.of(chat.id))
            or await runtime.access.may_quote(chat.id, caller)
        ]

    async def send_dm(self, caller: Caller, user: str, text: str, files: list[str] | None = None) -> str:
        """Write to an owner or a listed person in their DM. user: their id or name, or `owner`."""
        caller.require_listed()
        chat_id = await open_dm(self._runtime, user)
        return f"In the chat {chat_id}: {await self.reply(caller, chat_id, text, files=files)}"

    async def _reach(self, chat: str) -> str:
        """The id of a chat that tools may touch."""
        access = self._runtime.access
        return (await access.reach(access.chat_id(chat))).id

    def _require_to_change(self, caller: Caller, chat_id: str, action: str, text: str) -> None:
        sharing, audience = self._runtime.sharing, self._runtime.audiences.of(chat_id)
        sharing.require(caller, audience, f"{action} in {sharing.name_of(chat_id)}", text)

    def _tell_its_session(self, caller: Caller, chat_id: str, text: str) -> None:
        """People answer a post where it stands, and that chat's session did not write it."""
        session = self._runtime.sessions.for_chat(chat_id)
        if session != caller.session and not caller.session.only_reports:
            told = f"From another of your sessions, you posted in the chat {chat_id}: {shorten(text, 500)}"
            self._runtime.notes.add(self._runtime.redactor.mask(told), session.key)

    async def _uploads(self, caller: Caller, paths: list[str]) -> tuple[tuple[Upload, ...], list[str]]:
        """A file that is too large costs only itself. Any other fault stops the post, to be corrected."""
        if len(paths) > UPLOAD_FILES:
            raise CounselError(f"A message takes {UPLOAD_FILES} files. Send them in several.")
        config, uploads, left_out = self._runtime.config.for_audience(caller.audience), [], []
        for path in paths:
            try:
                uploads.append(Upload(Path(path).name, await read_granted(config, path, UPLOAD_BYTES)))
            except TooLarge as error:
                left_out.append(str(error))
        if sum(len(upload.data) for upload in uploads) > UPLOAD_BYTES_TOGETHER:
            most = UPLOAD_BYTES_TOGETHER // MIB
            raise CounselError(
                f"The files of one message may have {most} MiB together. Send them in several."
            )
        return tuple(uploads), left_out
