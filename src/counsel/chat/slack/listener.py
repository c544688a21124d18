"""Turns Slack's envelopes into typed events, and passes them to the runtime.

Events wait in a queue while catch-up runs, so they neither overtake nor hide what was missed. An event is
acknowledged only once its effect is on disk. Until then Slack sends it again, also to the next launcher.
"""

import asyncio
import logging
import time
from contextlib import suppress
from dataclasses import dataclass, field

from counsel.chat import incoming
from counsel.chat.interaction import Interaction
from counsel.chat.platform import Notebook, Receiver
from counsel.chat.retrying import retrying
from counsel.chat.slack import ids
from counsel.chat.slack.api import Api
from counsel.chat.slack.catch_up import CatchUp
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.history import History, is_deleted
from counsel.chat.slack.interaction import Interactions
from counsel.chat.slack.socket_mode import Envelope
from counsel.chat.slack.typed_commands import TypedCommands
from counsel.core.errors import CounselError, Refused
from counsel.core.log import log
from counsel.core.types import Json

_EVENTS_REMEMBERED = 2000
_RECHECK_EVERY = 300.0
_UNREADABLE = (KeyError, TypeError, AttributeError, ValueError)


@dataclass(kw_only=True)
class Listener:
    notebook: Notebook
    api: Api
    directory: Directory
    history: History
    catch_up: CatchUp
    interactions: Interactions
    typed_commands: TypedCommands
    receiver: Receiver = field(init=False)
    unread: int = 0
    behind_since: float | None = field(default_factory=time.monotonic)
    _queue: asyncio.Queue[Envelope | None] = field(default_factory=asyncio.Queue)  # None stands for a gap
    _handled: dict[str, None] = field(default_factory=dict)

    def on_gap_ended(self) -> None:
        self.behind_since = self.behind_since or time.monotonic()
        self._enqueue(None)

    def on_envelope(self, envelope: Envelope) -> None:
        if envelope.kind == "events_api":
            self._enqueue(envelope)
        else:
            self.unread += 1
            self.receiver.run_in_background(self._interact(envelope))

    async def run(self) -> None:
        while True:
            envelope = await self._queue.get()
            async for attempt in retrying():
                with attempt:
                    await (self._take(envelope) if envelope else self._catch_up())
            self.unread -= 1

    async def watch_channels(self) -> None:
        """A channel in which nobody writes may have been made private too."""
        while True:
            await asyncio.sleep(_RECHECK_EVERY)
            with suppress(CounselError):
                if await self.directory.recheck_all():
                    self.receiver.receive(incoming.ViewersChanged())

    def _enqueue(self, item: Envelope | None) -> None:
        self.unread += 1
        self._queue.put_nowait(item)

    async def _catch_up(self) -> None:
        self.behind_since = self.behind_since or time.monotonic()
        await self.catch_up.run()
        self.receiver.receive(incoming.ViewersChanged())
        await self.receiver.review_waiting()
        self.behind_since = None
        self.receiver.receive(incoming.CaughtUp())

    async def _take(self, envelope: Envelope) -> None:
        event_id = envelope.payload.get("event_id") or envelope.id
        if event_id not in self._handled:
            try:
                with suppress(Refused):
                    await self._handle(envelope.payload.get("event") or envelope.payload, envelope)
            except _UNREADABLE:
                log("bug", "Cannot read an event of Slack", logging.ERROR, trace=True)
            self._handled[event_id] = None
            if len(self._handled) > _EVENTS_REMEMBERED:
                del self._handled[next(iter(self._handled))]
        self.receiver.run_in_background(self._acknowledge(envelope))

    async def _acknowledge(self, envelope: Envelope) -> None:
        await self.notebook.synced()
        await envelope.acknowledge()

    async def _handle(self, event: Json, envelope: Envelope) -> None:
        match event["type"]:
            case "message":
                if (kind := event.get("channel_type")) and await self.directory.recheck(
                    event["channel"],
                    is_private=kind != "channel",
                    is_shared=bool(envelope.payload.get("is_ext_shared_channel")),
                ):
                    self.receiver.receive(incoming.ViewersChanged())
                await self._on_message(event["channel"], event, envelope.is_retry)
            case "app_mention":
                await self._on_mention(event)
            case "app_rate_limited":  # Slack has left events out
                self.on_gap_ended()
            case "tokens_revoked" | "app_uninstalled":
                await self.api.call("auth.test")
            case "channel_deleted" | "group_deleted":
                self.directory.forget_channel(event["channel"])
                self.receiver.receive(incoming.ChatRemoved(event["channel"]))
            case "user_change":
                if self.directory.note_person(event["user"]):
                    self.receiver.receive(incoming.ViewersChanged())
            case _:
                await self._on_change_of_access(event)

    async def _on_mention(self, event: Json) -> None:
        """Every mention also arrives as a message, except the one that made somebody invite the bot."""
        channel = event["channel"]
        if "edited" not in event and not self.receiver.has_record_of(ids.join(channel, event["ts"])):
            await self.directory.read_channel(channel)  # this event does not say whether it is still public
            self.receiver.receive(incoming.ViewersChanged())
            await self._on_message(channel, event, is_retry=True)

    async def _on_change_of_access(self, event: Json) -> None:
        kind, channel = event["type"], event.get("channel")
        channel_id = channel["id"] if isinstance(channel, dict) else channel
        with suppress(Refused):
            if kind.startswith("subteam_"):
                await self.directory.read_groups()
            elif kind.startswith("member_"):
                has_joined = kind == "member_joined_channel"
                await self.directory.note_membership(event["channel"], event["user"], has_joined=has_joined)
            elif channel_id and kind.startswith(("channel_", "group_")):
                await self.directory.read_channel(channel_id)
        self.receiver.receive(incoming.ViewersChanged())

    async def _on_message(self, channel: str, event: Json, is_retry: bool) -> None:
        subtype = event.get("subtype") or ""
        if subtype.startswith(("channel_convert", "channel_archive", "channel_unarchive", "group_archive")):
            await self._on_change_of_access({"type": subtype, "channel": channel})
            return
        payload = event["message"] if subtype == "message_changed" else event
        message_id = ids.join(channel, event.get("deleted_ts") or payload["ts"])
        is_gone = subtype == "message_deleted" or is_deleted(payload)
        if is_retry and not is_gone:
            if subtype != "message_changed" and self.receiver.has_record_of(message_id):
                return
            # A retry can come after the events of a later edit or of a deletion.
            payload = await self.history.one(channel, message_id)
        if is_gone:
            self.receiver.receive(incoming.MessageRemoved(message_id, ids.time_of(message_id)))
        elif subtype == "message_changed":
            await self.catch_up.pass_on_change(channel, payload)
        elif not await self.typed_commands.take(channel, payload, self.receiver):
            if message := await self.catch_up.message(channel, payload):
                self.receiver.receive(incoming.MessageArrived(message))
            self.catch_up.heard(ids.time_of(message_id))

    async def _interact(self, envelope: Envelope) -> None:
        """Slack never repeats a command or a click, and shows an error unless it is acknowledged at once."""
        try:
            await envelope.acknowledge()
            if envelope.kind == "slash_commands":
                self._pass_on(await self.interactions.slash_command(envelope.payload))
            elif envelope.kind == "interactive":
                self._pass_on(await self.interactions.interactive(envelope.payload))
        finally:
            self.unread -= 1

    def _pass_on(self, interaction: Interaction | None) -> None:
        if interaction:
            self.receiver.receive(incoming.Interacted(interaction))
