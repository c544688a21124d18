"""One agent's parts, wired together. A feature's `setup(runtime)` plugs into them."""

import asyncio
from dataclasses import asdict

from counsel.chat.adapters import platform_for
from counsel.chat.chats import Chats
from counsel.chat.incoming import CaughtUp, ViewersChanged
from counsel.chat.local import LocalChats
from counsel.chat.platform import Commands
from counsel.chat.retrying import retrying
from counsel.config.load import Config
from counsel.core.askers import OPERATOR
from counsel.core.redaction import Redactor
from counsel.core.sessions import Session
from counsel.core.types import Hold, Json, Wake
from counsel.runtime import deletions, sharing, thread_opener
from counsel.runtime.access import Access
from counsel.runtime.answering import Answering
from counsel.runtime.audiences import Audiences
from counsel.runtime.background_work import BackgroundWork, tell_of_lost_work
from counsel.runtime.callbacks import Responder
from counsel.runtime.conversation import Conversation
from counsel.runtime.delivery import Delivery
from counsel.runtime.intake import Intake
from counsel.runtime.interactions import Interactions, Who
from counsel.runtime.jobs import Jobs
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.order import HoldKind
from counsel.runtime.outage import Outage
from counsel.runtime.people import People
from counsel.runtime.plugs import Plugs, Service
from counsel.runtime.points import Plug
from counsel.runtime.pool import Pool
from counsel.runtime.preparation import Preparation
from counsel.runtime.problems import Problems
from counsel.runtime.process import Process
from counsel.runtime.prompt import Prompts
from counsel.runtime.reception import Reception
from counsel.runtime.recovery import Recovery
from counsel.runtime.sessions import Sessions
from counsel.runtime.sides import Sides
from counsel.runtime.signals import (
    AudienceChanged,
    BackgroundWorkEnded,
    EntryChanged,
    Ready,
    Reloaded,
    Signals,
    Slept,
    TurnEnded,
)
from counsel.runtime.status import Reporter
from counsel.runtime.stream_handler import StreamHandler
from counsel.runtime.timers import Timers
from counsel.runtime.tools import Caller, ToolTable
from counsel.runtime.turn_book import TurnBook
from counsel.runtime.upgrade import Upgrade
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State
from counsel.store.local_messages import LocalMessages
from counsel.store.outbox import Outbox
from counsel.store.sessions import SessionTable
from counsel.store.turns import TurnLog

_STOPPING = Hold("the agent is stopping")
_SERVICE_RESTARTS_AFTER = 30.0


class Runtime:
    """A feature's `setup` only registers things here.

    Its work starts in a service, or at a signal such as `Ready`.
    """

    def __init__(self, config: Config, db: Database, redactor: Redactor | None = None) -> None:
        self._config = config
        self.db = db
        self.redactor = redactor or Redactor(config.secrets.values())
        self.is_stopping = False
        self.conversations: dict[str, Conversation] = {}
        self._build_basics()
        self._build_chats()
        self._build_turns()
        self._build_privacy()

        self.plugs.admission.add(HoldKind.STOPPING, lambda _: _STOPPING if self.is_stopping else None)
        self.plugs.admission.add(HoldKind.CATCH_UP, self._reception.hold)
        self.plugs.admission.add(HoldKind.OUTAGE, self.outage.check)
        self.plugs.admission.add(HoldKind.NO_PLACE, self.pool.hold)
        for ending in (TurnEnded, Slept, BackgroundWorkEnded, Reloaded):
            self.signals.on(ending, self.pool.on_change)
        self.plugs.control.add("status", self.reporter.status)
        self.plugs.control.add("tools", lambda: [asdict(tool.spec) for tool in self.tools.offered()])
        self.plugs.control.add("call", self._call_as_operator)
        self.plugs.control.add("try_now", self.outage.try_now)
        self.plugs.control.add("audience", self._audience_of)
        self.signals.on(EntryChanged, self._look_past_a_dropped_wake)
        self.signals.on(TurnEnded, lambda _: self.jobs.background(self.db.synced()))
        self.timers.on(deletions.TIMER, self.deletions.erase_log, needs_chat=False)
        self.timers.on(thread_opener.TIMER, self.thread_opener.retry)

    def _build_basics(self) -> None:
        self.problems = Problems(self.db, self.redactor)
        self.plugs = Plugs(self.problems)
        self.signals = Signals(self.problems)
        self.jobs = Jobs(self.problems)
        self.notes = ModelNotes(self.db)
        self.inbox = Inbox(self.db, lambda entry: self.signals.emit(EntryChanged(entry)))
        self.outbox = Outbox(self.db)
        self.turn_log = TurnLog(self.db)
        self.tools = ToolTable(self.redactor)
        self.timers = Timers(db=self.db, plugs=self.plugs, signals=self.signals, jobs=self.jobs)

    def _build_chats(self) -> None:
        config = self._current_config
        self.local_messages = LocalMessages(self.db)
        local = LocalChats(self.local_messages, self.redactor, self._config.agent.bot_id)
        self.chat = Chats(platform_for(config, self.db, self.redactor), local)
        self.audiences: Audiences = Audiences(
            config=config,
            db=self.db,
            directory=self.chat.directory,
            signals=self.signals,
            is_on_server=self.chat.is_on_server,
            is_paired=lambda user_id: user_id in self.access.policy.dm_guests,
        )
        self.access = Access(config=config, chat=self.chat, audiences=self.audiences)
        self.people = People(config=config, chat=self.chat, db=self.db)
        self.sessions = Sessions(
            config=config, table=SessionTable(self.db), audiences=self.audiences, signals=self.signals
        )
        self.delivery = Delivery(
            config=config,
            db=self.db,
            outbox=self.outbox,
            chat=self.chat,
            redactor=self.redactor,
            plugs=self.plugs,
            signals=self.signals,
            jobs=self.jobs,
            problems=self.problems,
            notes=self.notes,
            sessions=self.sessions,
        )
        self.wakes = Wakes(
            config=config,
            db=self.db,
            inbox=self.inbox,
            delivery=self.delivery,
            plugs=self.plugs,
            sessions=self.sessions,
            people=self.people,
            poke=self._poke_conversation,
        )
        self.intake = Intake(
            config=config,
            db=self.db,
            inbox=self.inbox,
            wakes=self.wakes,
            access=self.access,
            chat=self.chat,
            plugs=self.plugs,
            signals=self.signals,
        )
        self.thread_opener = thread_opener.ThreadOpener(
            db=self.db, chat=self.chat, audiences=self.audiences, timers=self.timers
        )
        self.deletions = deletions.Deletions(
            db=self.db,
            inbox=self.inbox,
            turn_log=self.turn_log,
            sessions=self.sessions,
            conversation=self.conversation,
            delivery=self.delivery,
            notes=self.notes,
            chat=self.chat,
            timers=self.timers,
            signals=self.signals,
        )
        self.interactions = Interactions(config=config, access=self.access, problems=self.problems)
        self._reception = Reception(
            config=config,
            chat=self.chat,
            inbox=self.inbox,
            intake=self.intake,
            deletions=self.deletions,
            interactions=self.interactions,
            delivery=self.delivery,
            signals=self.signals,
            jobs=self.jobs,
            poke=self.poke,
        )

    def _build_turns(self) -> None:
        config = self._current_config
        self.preparation = Preparation(inbox=self.inbox, plugs=self.plugs, jobs=self.jobs, poke=self.poke)
        self.outage = Outage(
            config=config,
            db=self.db,
            inbox=self.inbox,
            wakes=self.wakes,
            problems=self.problems,
            redactor=self.redactor,
            poke=self.poke,
        )
        self.prompts = Prompts(
            config=config,
            tools=self.tools,
            outbox=self.outbox,
            turn_log=self.turn_log,
            plugs=self.plugs,
            notes=self.notes,
            problems=self.problems,
        )
        self.answering = Answering(
            db=self.db, inbox=self.inbox, outbox=self.outbox, delivery=self.delivery, signals=self.signals
        )
        self.pool = Pool(
            config=config, sessions=self.sessions, conversations=self.conversations, poke=self.poke
        )
        self.turn_book = TurnBook(
            db=self.db,
            inbox=self.inbox,
            turn_log=self.turn_log,
            chat=self.chat,
            signals=self.signals,
        )
        self._recovery = Recovery(
            inbox=self.inbox, wakes=self.wakes, outage=self.outage, delivery=self.delivery
        )
        self.reporter = Reporter(
            config=config,
            conversations=self.conversations,
            inbox=self.inbox,
            outbox=self.outbox,
            chat=self.chat,
            outage=self.outage,
            plugs=self.plugs,
            problems=self.problems,
        )

    def _build_privacy(self) -> None:
        config, plugs, connected = self._current_config, self.plugs, self.chat.platform.connected
        self.upgrade = Upgrade(
            config=config,
            db=self.db,
            inbox=self.inbox,
            audiences=self.audiences,
            sessions=self.sessions,
            signals=self.signals,
            connected=connected,
            poke=self.poke,
        )
        plugs.admission.add(HoldKind.UPGRADE, self.upgrade.hold)
        plugs.services.add("upgrade", self.upgrade.run)

        sides = Sides(
            config=config,
            db=self.db,
            inbox=self.inbox,
            audiences=self.audiences,
            sessions=self.sessions,
            conversations=self.conversations,
            wakes=self.wakes,
            delivery=self.delivery,
            jobs=self.jobs,
            connected=connected,
            poke=self.poke,
        )
        plugs.admission.add(HoldKind.AUDIENCE, sides.hold)
        plugs.services.add("audiences", sides.watch)
        self.signals.on(AudienceChanged, sides.on_change)
        for change in (Reloaded, CaughtUp, ViewersChanged):
            self.signals.on(change, sides.look_again)

        self.sharing = sharing.Sharing(
            config=config,
            db=self.db,
            audiences=self.audiences,
            sessions=self.sessions,
            delivery=self.delivery,
            notes=self.notes,
            timers=self.timers,
            tools=self.tools,
            redactor=self.redactor,
            signals=self.signals,
        )
        self.interactions.component(sharing.BUTTON, self.sharing.clicked, who=Who.ANYONE)
        self.timers.on(sharing.TIMER, self.sharing.fall_due)
        plugs.awaiting.add("shares", self.sharing.is_awaited_in)

    def _build_conversation(self, session: Session) -> Conversation:
        key, poked = session.key, asyncio.Event()

        def config() -> Config:
            return self._config.for_audience(session.audience)

        background = BackgroundWork(
            conversation=key,
            db=self.db,
            inbox=self.inbox,
            wakes=self.wakes,
            delivery=self.delivery,
            notes=self.notes,
        )
        process = Process(
            session=session,
            config=config,
            history=self.sessions.history(session),
            background=background,
            signals=self.signals,
            poke=poked.set,
        )
        stream_handler = StreamHandler(
            process=process,
            db=self.db,
            inbox=self.inbox,
            turn_log=self.turn_log,
            turn_book=self.turn_book,
            answering=self.answering,
            recovery=self._recovery,
            outage=self.outage,
            tools=self.tools,
            signals=self.signals,
            jobs=self.jobs,
            problems=self.problems,
            redactor=self.redactor,
        )
        responder = Responder(
            config=config,
            stream_handler=stream_handler,
            plugs=self.plugs,
            tools=self.tools,
            signals=self.signals,
        )
        return Conversation(
            session=session,
            config=config,
            pool=self.pool,
            _process=process,
            _stream_handler=stream_handler,
            _responder=responder,
            inbox=self.inbox,
            wakes=self.wakes,
            people=self.people,
            preparation=self.preparation,
            outage=self.outage,
            prompts=self.prompts,
            delivery=self.delivery,
            jobs=self.jobs,
            problems=self.problems,
            poked=poked,
        )

    @property
    def config(self) -> Config:
        """A reload replaces it, so read it at each use."""
        return self._config

    def _current_config(self) -> Config:
        return self._config

    def submit(self, wake: Wake, rule: str) -> bool:
        """The one way to ask for a turn. See `Wakes.submit`."""
        return self.wakes.submit(wake, rule)

    def poke(self) -> None:
        """Look at the inbox and the timers again: a hold may have ended."""
        for key in dict.fromkeys([*self.inbox.conversations_waiting(), *self.conversations]):
            self._poke_conversation(key)
        self.timers.poke()

    def _poke_conversation(self, key: str) -> None:
        if self.upgrade.is_due:  # it decides which sessions there are
            return
        if session := self.sessions.get(key):
            self.conversation(session).poke()
            return
        for entry in list(self.inbox.waiting_for(key)):  # such as one that was retried after months
            if seated := self.sessions.seat(entry.wake):
                self.inbox.reassign(seated)
                self._poke_conversation(seated.conversation)
            else:
                self.wakes.withhold(entry)

    def _look_past_a_dropped_wake(self, event: EntryChanged) -> None:
        """Dropping an entry may unblock later entries of the same chat."""
        conversation = self.conversations.get(event.entry.wake.conversation)
        if conversation and event.entry.state is State.DROPPED:
            conversation.poke()

    def conversation(self, session: Session) -> Conversation:
        """Return the session's conversation, and start one if there is none.

        It ends once it sleeps with nothing to do.
        """
        key = session.key

        async def run(conversation: Conversation) -> None:
            await conversation.run()
            del self.conversations[key]

        if key not in self.conversations:
            self.conversations[key] = self._build_conversation(session)
            self.jobs.spawn(run(self.conversations[key]))
        return self.conversations[key]

    def apply(self, config: Config) -> None:
        self._config = config
        self.redactor.add(config.secrets.values())
        self.outage.reconsider()
        self.wakes.review_powers()
        self.signals.emit(Reloaded())
        self.poke()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as self.jobs.group:
            for service in self.plugs.services:
                self.jobs.spawn(_keep_running(service))
            self._recover()
            self.jobs.spawn(self.timers.run())
            for adapter in (self.chat.local, self.chat.platform):
                self.jobs.spawn(adapter.run(self._reception))
            await self.chat.platform.connected.wait()
            self.jobs.background(self._publish_commands())
            self.signals.emit(Ready())
            self.timers.has_connected = True
            self.timers.poke()

    async def wind_down(self) -> None:
        """Prepare for a clean stop.

        Running turns are run again at the next start, and this does not count as a crash.
        """
        self.is_stopping = True
        for conversation in self.conversations.values():
            if conversation.turn:
                conversation.stop("the agent was restarted", requeue=True)
        await self.delivery.drain()

    def _recover(self) -> None:
        with self.db.transaction():
            self.turn_log.end_abandoned()
            tell_of_lost_work(self.db, self.delivery, "I was restarted")
            abandoned = self.inbox.in_state(State.CLAIMED)
            self.wakes.set_aside_if_fatal(self.inbox.release(abandoned, "the launcher died", crashed=True))
            self.wakes.review_powers()
        self.outage.reconsider()
        self.poke()
        self.delivery.resume()

    async def _publish_commands(self) -> None:
        if isinstance(platform := self.chat.platform, Commands):
            async for attempt in retrying():
                with attempt:
                    await platform.publish_commands(self._config.name, self.interactions.commands)

    def operator(self) -> Caller:
        """`counselctl` acts as the team."""
        home = self._config.agent.home_channel
        return Caller(self.sessions.for_operator(), home, is_operator=True, asker=OPERATOR)

    async def _audience_of(self, chat_id: str) -> str:
        chat = await self.access.reach(self.access.chat_id(chat_id))
        return self.audiences.of(chat.id).key

    async def _call_as_operator(self, tool: str, arguments: Json) -> Json:
        return asdict(await self.tools.call(tool, arguments, self.operator()))


async def _keep_running(service: Plug[Service]) -> None:
    while True:
        with service as run:
            return await run()
        await asyncio.sleep(_SERVICE_RESTARTS_AFTER)
