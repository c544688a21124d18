"""Fetches what was sent while the agent was not listening.

One mark says how far the agent has heard. It goes by Slack's clock, and moves only once everything before
it is stored. Slack cannot list new replies, so they are found in two ways: a channel's recent messages
tell when their threads were last answered, and the agent remembers the threads that it has posted in.

Slack allows about fifty requests for history in a minute. The chats in which the agent posted last are read
at once. The rest is swept afterwards, so that no answer waits for it.
"""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field

from counsel.chat.incoming import MessageArrived, MessageChanged, MessageRemoved, MessagesLeftOut
from counsel.chat.platform import Notebook, Receiver
from counsel.chat.retrying import retrying
from counsel.chat.slack import ids
from counsel.chat.slack.api import Api
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.history import History, is_deleted
from counsel.chat.slack.reading import Reader
from counsel.chat.slack.typed_commands import TypedCommands
from counsel.config.load import Config
from counsel.core import clock
from counsel.core.errors import ConfigError, Refused
from counsel.core.limits import CATCH_UP_PER_CHAT
from counsel.core.log import log
from counsel.core.types import Json, Message

_OVERLAP = 60.0  # events can arrive out of order
_MARK_STEP = 10.0
_PAGE = 500
_LOOK_BACK = 500  # messages from before the gap, in each channel, whose threads are checked
_AT_ONCE = 20  # channels
_SWEEP_PAUSE = 1.5
_MOST_OWN_CHATS = 500
_MARK, _FIRST_START = "slack_heard_until", "slack_first_start"
_OWN_CHATS = "slack_own_chats"  # the channels and threads that the agent has posted in, latest last
_UNSWEPT = "slack_unswept"  # the chats that are still to be read, and since when


@dataclass
class _Harvest:
    since: float
    oldest: float  # what is older than this is reported, and not answered
    missed: dict[str, Message] = field(default_factory=dict)
    too_old: list[Message] = field(default_factory=list)
    crowded: list[str] = field(default_factory=list)
    unchecked_threads: list[str] = field(default_factory=list)


@dataclass(kw_only=True)
class CatchUp:
    config: Callable[[], Config]
    notebook: Notebook
    api: Api
    directory: Directory
    history: History
    reader: Reader
    typed_commands: TypedCommands
    receiver: Receiver = field(init=False)
    _has_just_read_directory: bool = False
    _sweeping: asyncio.Future[None] | None = None

    def __post_init__(self) -> None:
        self._mark: float = self.notebook.get(_MARK, 0.0)

    @property
    def settled_before(self) -> float:
        unswept_since: float = (self.notebook.get(_UNSWEPT) or {}).get("since", self._mark)
        return min(self._mark, unswept_since) - 2 * _OVERLAP

    async def begin(self) -> None:
        """A first start answers no old history."""
        if not self._mark:
            # Slack's clock is read in whole seconds, so the host's is more exact where the two agree.
            theirs, ours = await self.api.time(), clock.now()
            start = ours if 0 <= ours - theirs < 2 else theirs
            with self.notebook.transaction():
                self.notebook.put(_FIRST_START, start)
                self.heard(start)

    def heard(self, moment: float) -> None:
        if moment > self._mark + _MARK_STEP:
            self._mark = moment
            self.notebook.put(_MARK, moment)

    def note_own_chat(self, chat_id: str) -> None:
        own, added = (
            self.notebook.get(_OWN_CHATS, []),
            list(dict.fromkeys([ids.channel_of(chat_id), chat_id])),
        )
        if own[-len(added) :] != added:
            self.notebook.put(
                _OWN_CHATS, [*(id_ for id_ in own if id_ not in added), *added][-_MOST_OWN_CHATS:]
            )

    async def read_directory(self) -> None:
        """The first catch-up follows at once, and need not read it again."""
        try:
            await self.directory.read_all(gap=await self.api.time() - self._mark)
        except Refused as refusal:
            raise ConfigError(f"{refusal}. Check the app with: counselctl doctor") from None
        self._has_just_read_directory = True

    async def run(self) -> None:
        now = await self.api.time()
        since = max(self.notebook.get(_FIRST_START), self._mark - _OVERLAP)
        self.reader.addressees.forget()
        if not self._has_just_read_directory:
            await self.read_directory()
        self._has_just_read_directory = False
        harvest, channels = _Harvest(since, now - self.config().agent.catch_up), self._channels()
        seen: dict[str, Json] = {}
        for channel in channels[:_AT_ONCE]:
            seen |= await self._read(channel, harvest)
        await self._refresh_waiting(seen)
        # Nothing below waits, so turns begin with the whole backlog in the inbox.
        self._pass_on(harvest)
        with self.notebook.transaction():
            self._plan_sweep([*channels[_AT_ONCE:], *harvest.unchecked_threads], since)
            self.heard(now)
        log("catch_up", f"Caught up: {len(harvest.missed)} messages read")

    async def message(self, channel: str, payload: Json) -> Message | None:
        """Return a message that is ready to be passed on, or None if there is nothing to pass on."""
        message = await self.reader.arrived(channel, payload)
        return await self.receiver.complete(message) if message else None

    async def pass_on_change(self, channel: str, payload: Json) -> None:
        has_changed = "edited" in payload or payload.get("attachments")
        if has_changed and (message := await self.message(channel, payload)):
            self.receiver.receive(MessageChanged(message))

    def _channels(self) -> list[str]:
        config = self.config()
        joined = [chat.id for chat in self.directory.joined() if config.policy.dms or not chat.is_dm]
        likeliest = [config.agent.home_channel, *reversed(self.notebook.get(_OWN_CHATS, []))]
        return list(dict.fromkeys([*(id_ for id_ in likeliest if id_ in joined), *joined]))

    async def _read(self, chat_id: str, harvest: _Harvest) -> dict[str, Json]:
        """Add a thread, or a channel with its threads, to the harvest. Return all that was seen, by id."""
        channel, thread_ts = ids.split(chat_id)
        threads, payloads = [chat_id], list[Json]()
        if thread_ts is None:
            with suppress(Refused):
                payloads = await self._recent(channel, harvest)
            answered = (found for found in payloads if float(found.get("latest_reply", 0)) > harvest.since)
            threads = [ids.join(channel, found["ts"]) for found in answered]
        for thread_id in threads:
            with suppress(Refused):
                payloads += await self.history.since(thread_id, harvest.since)
        seen = {ids.join(channel, payload["ts"]): payload for payload in payloads}
        new = sorted(id_ for id_ in seen if ids.time_of(id_) > harvest.since)
        if len(new) > CATCH_UP_PER_CHAT:
            harvest.crowded.append(channel)
        for id_ in new[:CATCH_UP_PER_CHAT]:
            await self._gather(id_, seen[id_], harvest)
        return seen

    async def _recent(self, channel: str, harvest: _Harvest) -> list[Json]:
        found: list[Json] = []
        async for page in self.history.pages(channel, limit=_PAGE):
            found += page
            if sum(float(payload["ts"]) <= harvest.since for payload in found[-_LOOK_BACK:]) >= _LOOK_BACK:
                reached = ids.join(channel, found[-1]["ts"])
                own = reversed(self.notebook.get(_OWN_CHATS, []))
                harvest.unchecked_threads += [id_ for id_ in own if f"{channel}-" < id_ < reached]
                break
        return found

    async def _gather(self, id_: str, payload: Json, harvest: _Harvest) -> None:
        channel = ids.channel_of(id_)
        if self.receiver.has_record_of(id_) or await self.typed_commands.take(
            channel, payload, self.receiver
        ):
            return
        if message := await self.message(channel, payload):
            if message.sent_at >= harvest.oldest:
                harvest.missed[id_] = message
            elif message.sent_at > self._mark:
                harvest.too_old.append(message)

    def _pass_on(self, harvest: _Harvest) -> None:
        for message in sorted(harvest.missed.values(), key=lambda message: message.sent_at):
            self.receiver.receive(MessageArrived(message, live=False))
        self.receiver.receive(MessagesLeftOut(harvest.too_old, harvest.crowded))

    def _plan_sweep(self, chats: list[str], since: float) -> None:
        earlier = self.notebook.get(_UNSWEPT) or {"since": since, "chats": []}
        chats = list(dict.fromkeys([*earlier["chats"], *chats]))
        # `round` tells a running sweep that the chat which it is reading has had another gap.
        plan = {"since": min(since, earlier["since"]), "chats": chats, "round": earlier.get("round", 0) + 1}
        self.notebook.put(_UNSWEPT, plan if chats else None)
        if chats and (self._sweeping is None or self._sweeping.done()):
            self._sweeping = self.receiver.run_in_background(self._sweep())

    async def _sweep(self) -> None:
        while plan := self.notebook.get(_UNSWEPT):
            await asyncio.sleep(_SWEEP_PAUSE)
            async for attempt in retrying():
                with attempt:
                    harvest = _Harvest(plan["since"], await self.api.time() - self.config().agent.catch_up)
                    await self._read(plan["chats"][0], harvest)
            self._pass_on(harvest)
            if self.notebook.get(_UNSWEPT) == plan:
                left = [*plan["chats"][1:], *harvest.unchecked_threads]
                self.notebook.put(_UNSWEPT, {**plan, "chats": left} if left else None)

    async def _refresh_waiting(self, seen: dict[str, Json]) -> None:
        """What waits in the inbox may have been edited or deleted in the gap."""
        for chat_id, message_id in self.receiver.waiting_messages():
            try:
                payload = seen.get(message_id)
                if payload is None or is_deleted(payload):
                    payload = await self.history.one(chat_id, message_id)
            except Refused as refusal:
                if refusal.is_gone:
                    self.receiver.receive(MessageRemoved(message_id, ids.time_of(message_id)))
            else:
                await self.pass_on_change(ids.channel_of(message_id), payload)
