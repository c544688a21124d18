"""One agent's parts, wired together, and the points where a feature's `setup(runtime)` plugs in."""

import asyncio
import logging
import sqlite3
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Sequence
from dataclasses import asdict
from typing import Any

from counsel.chat.directory import Directory
from counsel.chat.gateway import Gateway
from counsel.chat.rest import Rest
from counsel.claude.events import Decision, PermissionRequest
from counsel.claude.spec import SessionSpec
from counsel.config.credentials import DISCORD_TOKEN
from counsel.config.load import Config
from counsel.control.server import Handler
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import CRASHES_PER_MESSAGE
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.routing import Sender
from counsel.core.types import MAIN_CONVERSATION, Chat, Hold, Json, Wake, is_snowflake
from counsel.runtime.background_work import BackgroundWork
from counsel.runtime.conversation import Conversation
from counsel.runtime.delivery import Delivery, retrying
from counsel.runtime.events import EntryChanged, Events, GatewayEvent, Ready, Reloaded
from counsel.runtime.intake import Intake
from counsel.runtime.interactions import Interactions
from counsel.runtime.outage import Outage
from counsel.runtime.prompt import Prompts
from counsel.runtime.status import status
from counsel.runtime.timers import Timers
from counsel.runtime.tools import Caller, ToolTable
from counsel.runtime.turn import Turn
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox, State
from counsel.store.outbox import Outbox
from counsel.store.turns import TurnLog

Job = Coroutine[Any, Any, Any]
ClaudeHook = Callable[[Conversation, Json], Awaitable[Json | None]]
PermissionCheck = Callable[[Conversation, PermissionRequest], Awaitable[Decision | None]]

_NOTES = "notes_for_model"
_MOST_NOTES = 20


class Runtime:
    """`setup` only registers. Work starts in a service, or at an event such as `Ready`."""

    def __init__(self, config: Config, db: Database, redactor: Redactor | None = None) -> None:
        self.config = config  # replaced by a reload, so read it at each use
        self.db = db
        self.redactor = redactor or Redactor(config.secrets.values())
        self.events = Events()
        self.inbox = Inbox(db, lambda entry: self.events.emit(EntryChanged(entry)))
        self.outbox = Outbox(db)
        self.turns = TurnLog(db)
        self.rest = Rest(config.team.discord.api_url, config.secrets.get(DISCORD_TOKEN, ""), self.redactor)
        self.gateway = Gateway(config, self.rest, self._on_gateway_event)
        self.directory = Directory(self.rest, self.gateway, config.team.server)
        self.intake = Intake(self)
        self.delivery = Delivery(self)
        self.prompts = Prompts(self)
        self.outage = Outage(self)
        self.background_work = BackgroundWork(self)
        self.conversations: dict[str, Conversation] = {}
        self.is_stopping = False
        self._tasks: asyncio.TaskGroup | None = None

        self.tools = ToolTable(self.redactor)
        self.timers = Timers(db, self.spawn)
        self.interactions = Interactions(self)
        # Run or hold. They are asked often, so they are quick and change nothing.
        self.admission: list[Callable[[Wake], Hold | None]] = [self.outage.check]
        # Change a wake on its way to the model. The stored one stays as it is.
        self.preparers: list[Callable[[Wake], Awaitable[Wake]]] = []
        # Text or API content blocks to go ahead of these wakes' envelopes.
        self.context: list[Callable[[Turn, Sequence[Wake]], Awaitable[Iterable[str | Json]]]] = []
        # Adjust a conversation's process before each turn. Any difference restarts it.
        self.session_setup: list[Callable[[SessionSpec, str], None]] = []
        # In-process Claude Code hooks, by event, with its JSON in and out.
        self.claude_hooks: dict[str, list[ClaudeHook]] = {}
        # The first that returns a decision stands.
        self.permission_checks: list[PermissionCheck] = []
        # Whether work in the chat with this id waits for an answer that will wake it, such as an approval.
        self.awaiting: list[Callable[[str], bool]] = []
        self.status_fields: dict[str, Callable[[], object]] = {}
        # Each returns what is wrong, if anything is. That makes `status` unhealthy.
        self.health_checks: list[Callable[[], str | None]] = []
        # Run for as long as the launcher does. If one fails, so does the launcher.
        self.services: list[Callable[[], Job]] = []
        # Methods of the control socket.
        self.control: dict[str, Handler] = {
            "status": lambda: status(self),
            "tools": lambda: [asdict(tool.spec) for tool in self.tools.offered()],
            "call": self._call_as_operator,
        }

    def submit(self, wake: Wake, rule: str) -> bool:
        """Store a wake, and run it when its turn comes. False if its key is known."""
        if self.inbox.add(wake, rule) is None:
            return False
        self.conversation(wake.conversation).poke()
        return True

    def admit(self, wake: Wake) -> Hold | None:
        return next(filter(None, (check(wake) for check in self.admission)), None)

    def poke(self) -> None:
        """Look at the inbox and the timers again: a hold may have ended."""
        for key in {*self.conversations, *self.inbox.conversations_waiting()}:
            self.conversation(key).poke()
        self.timers.poke()

    def conversation(self, key: str = MAIN_CONVERSATION) -> Conversation:
        async def run(conversation: Conversation) -> None:
            await conversation.run()
            del self.conversations[key]

        if key not in self.conversations:
            self.conversations[key] = Conversation(self, key)
            self.spawn(run(self.conversations[key]))
        return self.conversations[key]

    def spawn(self, job: Job) -> asyncio.Future[Any]:
        """Run a job whose failure stops the launcher."""
        try:
            assert self._tasks, "nothing can be started during setup; use `services` or `Ready`"
            return self._tasks.create_task(job)
        except RuntimeError:  # the launcher is going down, and stored work resumes at the next start
            job.close()
            return asyncio.Future()

    def background(self, job: Job) -> asyncio.Future[Any]:
        """Run a job whose failure is only logged."""

        async def guarded() -> None:
            try:
                await job
            except CounselError as error:
                log("background", str(error), logging.WARNING)
            except sqlite3.OperationalError:
                raise
            except Exception:
                log("bug", "A background job failed", logging.ERROR, trace=True)

        task = self.spawn(guarded())
        task.add_done_callback(lambda _: job.close())  # it may have been cancelled before it began
        return task

    async def standing(
        self, user_id: str, roles: frozenset[str] | None = None, *, in_dm: bool = False
    ) -> Sender:
        """Whether this person is an owner, is listed, or is a stranger."""
        policy = self.config.policy
        if roles is None and policy.roles and policy.person(user_id) is Sender.STRANGER:
            roles = await self.directory.roles_of(user_id)
        return policy.person(user_id, roles or frozenset(), in_dm=in_dm)

    async def reach(self, chat_id: str) -> Chat:
        """The chat, if tools may touch it: one of the server's, or a DM with a listed person."""
        if not is_snowflake(chat_id):
            raise CounselError(f"{chat_id[:40]!r} is not a chat id. Use the chat_id of a message.")
        chat = await self.directory.chat(chat_id)
        if chat.server_id == self.config.team.server:
            return chat
        partner = chat.recipient_id if chat.is_dm and self.config.policy.dms else None
        if partner and await self.standing(partner, in_dm=True) is not Sender.STRANGER:
            return chat
        raise CounselError(f"Chat {chat_id} is neither in this team's server nor a DM with a listed person.")

    def report(self, problem: str) -> None:
        """Log a problem, and show it in `status` as the last error."""
        log("fault", problem, logging.ERROR)
        self.db.put("last_error", {"at": clock.now(), "text": self.redactor.mask(problem)[:500]})

    def tell_model(self, text: str, conversation: str | None = None) -> None:
        """A note that goes along with the next wake, of that conversation or of any, and causes none."""
        key = f"{_NOTES}:{conversation}" if conversation else _NOTES
        notes = [note for note in self.db.get(key, []) if note != text]
        self.db.put(key, [*notes, text][-_MOST_NOTES:])

    def take_notes_for_model(self, conversation: str) -> list[str]:
        notes: list[str] = []
        for key in (_NOTES, f"{_NOTES}:{conversation}"):
            if found := self.db.get(key):
                notes += found
                self.db.put(key, None)
        return notes

    def tell_held(self, chat_id: str, hold: Hold) -> None:
        if hold.notice:
            key = f"hold:{hold.key or hold.reason}:{chat_id}"
            self.delivery.notice(chat_id, hold.notice, key=key, components=hold.components)

    def set_aside_if_fatal(self, entries: Iterable[Entry]) -> bool:
        """A message that keeps killing its turn must not block the queue."""
        fatal = [entry for entry in entries if entry.crashes >= CRASHES_PER_MESSAGE]
        for entry in self.inbox.settle(fatal, State.FAILED, f"its turn died {CRASHES_PER_MESSAGE} times"):
            if entry.wake.is_quiet:
                continue
            self.delivery.notice(
                entry.wake.chat_id,
                f"My turn for this died {CRASHES_PER_MESSAGE} times, so I have set it aside. Put it another "
                f"way, or run `counselctl queue {self.config.name} --retry {entry.wake.key}`.",
                reply_to=entry.wake.message_id,
            )
        return bool(fatal)

    def apply(self, config: Config) -> None:
        self.config = config
        self.redactor.add(config.secrets.values())
        self.outage.try_now()
        self.events.emit(Reloaded())
        self.background(self.intake.drop_unlisted())
        self.poke()

    async def run(self) -> None:
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._recover()
                for service in (*self.services, self.intake.run):
                    self.spawn(service())
                self.spawn(self.gateway.run(before_listening=self.intake.catch_up.begin))
                await self.gateway.connected.wait()
                self.spawn(self.timers.run())
                self.background(self._publish_commands())
                self.events.emit(Ready())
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
            self.turns.end_abandoned()
            self.background_work.lose_all("I was restarted")
            abandoned = self.inbox.in_state(State.CLAIMED)
            self.set_aside_if_fatal(self.inbox.release(abandoned, "the launcher died", crashed=True))
        self.outage.try_now()
        self.conversation()
        self.delivery.resume()

    async def _publish_commands(self) -> None:
        async for attempt in retrying():
            with attempt:
                await self.interactions.publish()

    def _on_gateway_event(self, name: str, data: Json) -> None:
        self.intake.on_event(name, data)
        if name == "INTERACTION_CREATE":
            self.background(self.interactions.handle(data))
        self.events.emit(GatewayEvent(name, data))

    async def _call_as_operator(self, tool: str, arguments: Json) -> Json:
        return asdict(await self.tools.call(tool, arguments, Caller(is_operator=True)))
