"""One agent's parts, wired together. A feature's `setup(runtime)` plugs into them."""

import asyncio
from dataclasses import asdict

from counsel.chat.directory import Directory
from counsel.chat.gateway import Gateway
from counsel.chat.rest import Rest
from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.core.redaction import Redactor
from counsel.core.sessions import Session
from counsel.core.types import Hold, Json, Wake
from counsel.runtime import deletions, sharing, thread_opener
from counsel.runtime.access import Access
from counsel.runtime.answering import Answering
from counsel.runtime.audiences import Audiences
from counsel.runtime.background_work import BackgroundWork, tell_of_lost_work
from counsel.runtime.callbacks import Responder
from counsel.runtime.catch_up import CatchUp
from counsel.runtime.conversation import Conversation
from counsel.runtime.delivery import Delivery, retrying
from counsel.runtime.events import (
    AudienceChanged,
    BackgroundWorkEnded,
    CaughtUp,
    EntryChanged,
    Events,
    GatewayEvent,
    Ready,
    Reloaded,
    Slept,
    TurnEnded,
)
from counsel.runtime.follower import Follower
from counsel.runtime.intake import Intake
from counsel.runtime.interactions import Interactions, Who
from counsel.runtime.jobs import Jobs
from counsel.runtime.listener import Listener
from counsel.runtime.model_notes import ModelNotes
from counsel.runtime.outage import Outage
from counsel.runtime.plugs import Plugs, Service
from counsel.runtime.points import Plug
from counsel.runtime.pool import Pool
from counsel.runtime.preparation import Preparation
from counsel.runtime.problems import Problems
from counsel.runtime.process import Process
from counsel.runtime.prompt import Prompts
from counsel.runtime.recovery import Recovery
from counsel.runtime.sessions import Sessions
from counsel.runtime.sides import Sides
from counsel.runtime.status import Reporter
from counsel.runtime.timers import Timers
from counsel.runtime.tools import Caller, ToolTable
from counsel.runtime.turn_book import TurnBook
from counsel.runtime.upgrade import Upgrade
from counsel.runtime.wakes import Wakes
from counsel.store.database import Database
from counsel.store.inbox import Inbox, State
from counsel.store.outbox import Outbox
from counsel.store.sessions import SessionTable
from counsel.store.turns import TurnLog

_STOPPING = Hold("the agent is stopping")
_SERVICE_RESTARTS_AFTER = 30.0


class Runtime:
    """`setup` only registers. Work starts in a service, or at an event such as `Ready`."""

    def __init__(self, config: Config, db: Database, redactor: Redactor | None = None) -> None:
        self._config = config
        self.db = db
        self.redactor = redactor or Redactor(config.secrets.values())
        self.is_stopping = False
        self.conversations: dict[str, Conversation] = {}
        self._build_basics()
        self._build_discord()
        self._build_turns()
        self._build_privacy()

        self.plugs.admission.add("stopping", lambda _: _STOPPING if self.is_stopping else None, 0)
        self.plugs.admission.add("catch-up", self.listener.hold, 10)
        self.plugs.admission.add("outage", self.outage.check, 50)
        self.plugs.admission.add("pool", self.pool.hold, 90)
        for ending in (TurnEnded, Slept, BackgroundWorkEnded, Reloaded):
            self.events.on(ending, self.pool.on_change)
        self.plugs.control.add("status", self.reporter.status)
        self.plugs.control.add("tools", lambda: [asdict(tool.spec) for tool in self.tools.offered()])
        self.plugs.control.add("call", self._call_as_operator)
        self.plugs.control.add("try_now", self.outage.try_now)
        self.plugs.control.add("audience", self._audience_of)
        self.events.on(EntryChanged, self._look_past_a_dropped_wake)
        self.events.on(TurnEnded, lambda _: self.jobs.background(self.db.synced()))
        self.timers.on(deletions.TIMER, self.deletions.erase_log, needs_discord=False)
        self.timers.on(thread_opener.TIMER, self.thread_opener.retry)

    def _build_basics(self) -> None:
        self.problems = Problems(self.db, self.redactor)
        self.plugs = Plugs(self.problems)
        self.events = Events(self.problems)
        self.jobs = Jobs(self.problems)
        self.notes = ModelNotes(self.db)
        self.inbox = Inbox(self.db, lambda entry: self.events.emit(EntryChanged(entry)))
        self.outbox = Outbox(self.db)
        self.turn_log = TurnLog(self.db)
        self.tools = ToolTable(self.redactor)
        self.timers = Timers(db=self.db, plugs=self.plugs, events=self.events, jobs=self.jobs)

    def _build_discord(self) -> None:
        config, team = self._current_config, self._config.team
        token = self._config.secrets.get(DISCORD_TOKEN, "")
        self.rest = Rest(team.discord.api_url, token, self.redactor, before_change=self.db.synced)
        self.gateway = Gateway(self._config, self.rest, self._on_gateway_event)
        self.directory = Directory(self.rest, self.gateway, team.server)
        self.audiences: Audiences = Audiences(
            config=config,
            db=self.db,
            directory=self.directory,
            events=self.events,
            is_paired=lambda user_id: user_id in self.access.policy.dm_guests,
        )
        self.access = Access(
            config=config, directory=self.directory, plugs=self.plugs, audiences=self.audiences
        )
        self.sessions = Sessions(
            config=config, table=SessionTable(self.db), audiences=self.audiences, events=self.events
        )
        self.delivery = Delivery(
            config=config,
            db=self.db,
            outbox=self.outbox,
            rest=self.rest,
            directory=self.directory,
            redactor=self.redactor,
            plugs=self.plugs,
            events=self.events,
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
            poke=self._poke_conversation,
        )
        self.intake = Intake(
            config=config,
            db=self.db,
            inbox=self.inbox,
            wakes=self.wakes,
            access=self.access,
            directory=self.directory,
            plugs=self.plugs,
            events=self.events,
        )
        self.thread_opener = thread_opener.ThreadOpener(
            db=self.db, directory=self.directory, audiences=self.audiences, timers=self.timers
        )
        self.deletions = deletions.Deletions(
            db=self.db,
            inbox=self.inbox,
            turn_log=self.turn_log,
            sessions=self.sessions,
            conversation=self.conversation,
            delivery=self.delivery,
            notes=self.notes,
            rest=self.rest,
            timers=self.timers,
            events=self.events,
        )
        self.catch_up = CatchUp(
            deletions=self.deletions,
            config=config,
            db=self.db,
            inbox=self.inbox,
            intake=self.intake,
            rest=self.rest,
            directory=self.directory,
            delivery=self.delivery,
            jobs=self.jobs,
        )
        self.listener = Listener(
            intake=self.intake,
            deletions=self.deletions,
            catch_up=self.catch_up,
            connected=self.gateway.connected,
            events=self.events,
            poke=self.poke,
        )
        self.interactions = Interactions(
            config=config, rest=self.rest, redactor=self.redactor, access=self.access, problems=self.problems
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
            db=self.db, inbox=self.inbox, outbox=self.outbox, delivery=self.delivery, events=self.events
        )
        self.pool = Pool(
            config=config, sessions=self.sessions, conversations=self.conversations, poke=self.poke
        )
        self.turn_book = TurnBook(
            db=self.db, inbox=self.inbox, turn_log=self.turn_log, directory=self.directory, events=self.events
        )
        self._recovery = Recovery(
            inbox=self.inbox, wakes=self.wakes, outage=self.outage, delivery=self.delivery
        )
        self.reporter = Reporter(
            config=config,
            conversations=self.conversations,
            inbox=self.inbox,
            outbox=self.outbox,
            gateway=self.gateway,
            directory=self.directory,
            listener=self.listener,
            outage=self.outage,
            plugs=self.plugs,
            problems=self.problems,
        )

    def _build_privacy(self) -> None:
        config, plugs, connected = self._current_config, self.plugs, self.gateway.connected
        self.upgrade = Upgrade(
            config=config,
            db=self.db,
            inbox=self.inbox,
            audiences=self.audiences,
            sessions=self.sessions,
            events=self.events,
            connected=connected,
            poke=self.poke,
        )
        plugs.admission.add("upgrade", self.upgrade.hold, 12)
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
        plugs.admission.add("audience", sides.hold, 14)
        plugs.services.add("audiences", sides.watch)
        self.events.on(AudienceChanged, sides.on_change)
        self.events.on(GatewayEvent, sides.on_gateway_event)
        for change in (Reloaded, CaughtUp):
            self.events.on(change, sides.look_again)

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
            events=self.events,
            poke=poked.set,
        )
        follower = Follower(
            process=process,
            db=self.db,
            inbox=self.inbox,
            turn_log=self.turn_log,
            turn_book=self.turn_book,
            answering=self.answering,
            recovery=self._recovery,
            outage=self.outage,
            tools=self.tools,
            events=self.events,
            jobs=self.jobs,
            problems=self.problems,
            redactor=self.redactor,
        )
        responder = Responder(
            config=config, follower=follower, plugs=self.plugs, tools=self.tools, events=self.events
        )
        return Conversation(
            session=session,
            config=config,
            pool=self.pool,
            process=process,
            follower=follower,
            responder=responder,
            inbox=self.inbox,
            wakes=self.wakes,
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
        """The one that works on this session. It ends by itself once it sleeps with nothing to do."""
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
        self.events.emit(Reloaded())
        self.jobs.background(self.intake.drop_unlisted())
        self.poke()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self.jobs.group:
                for service in self.plugs.services:
                    self.jobs.spawn(_keep_running(service))
                self._recover()
                self.jobs.spawn(self.listener.run())
                self.jobs.spawn(self.timers.run())
                self.jobs.spawn(self.gateway.run(before_listening=self.catch_up.begin))
                await self.gateway.connected.wait()
                self.jobs.background(self._publish_commands())
                self.events.emit(Ready())
                self.timers.has_connected = True
                self.timers.poke()
        finally:
            await self.rest.close()

    async def wind_down(self) -> None:
        """Before a clean stop. Running turns are handed over again at the next start, with no blame."""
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
        self.outage.reconsider()
        self.poke()
        self.delivery.resume()

    async def _publish_commands(self) -> None:
        async for attempt in retrying():
            with attempt:
                await self.interactions.publish(self.gateway.application_id)

    def _on_gateway_event(self, name: str, data: Json) -> None:
        self.listener.on_event(name, data)
        if name == "INTERACTION_CREATE":
            self.jobs.background(self.interactions.handle(data))
        self.events.emit(GatewayEvent(name, data))

    def operator(self) -> Caller:
        """`counselctl` acts as the team."""
        return Caller(self.sessions.for_operator(), self._config.agent.home_channel, is_operator=True)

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
