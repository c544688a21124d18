"""Slack as a chat platform. A bot there can show neither typing nor a presence."""

import asyncio
from collections.abc import Callable, Sequence

from counsel.chat.interaction import Command
from counsel.chat.platform import Capabilities, Connection, Notebook, Part, Receiver, Sent
from counsel.chat.slack import encoding, ids, links
from counsel.chat.slack.addressees import Addressees
from counsel.chat.slack.api import Api, SlackRefused
from counsel.chat.slack.catch_up import CatchUp
from counsel.chat.slack.directory import Directory
from counsel.chat.slack.emoji import name_of
from counsel.chat.slack.files import Files
from counsel.chat.slack.history import History, locate
from counsel.chat.slack.interaction import Interactions
from counsel.chat.slack.listener import Listener
from counsel.chat.slack.reading import Reader
from counsel.chat.slack.sending import Sender
from counsel.chat.slack.socket_mode import APPS_PAGE, SocketMode
from counsel.chat.slack.typed_commands import TypedCommands
from counsel.config.credentials import SLACK_APP_TOKEN, SLACK_BOT_TOKEN
from counsel.config.load import Config
from counsel.core.components import NOBODY, Pings
from counsel.core.errors import ConfigError, CounselError, Refused
from counsel.core.redaction import Redactor
from counsel.core.types import NOTICE_MARK, Attachment, Chat, Json, Message, Post, Upload


class Slack:
    def __init__(self, config: Callable[[], Config], notebook: Notebook, redactor: Redactor) -> None:
        team, secrets, bot_id = config().team, config().secrets, config().agent.bot_id
        self._config = config
        self._api = api = Api(team.slack.api_url, secrets.get(SLACK_BOT_TOKEN, ""), redactor, notebook.synced)
        self._app_api = Api(team.slack.api_url, secrets.get(SLACK_APP_TOKEN, ""), redactor)
        self.directory = directory = Directory(api, notebook, team.server, bot_id)
        self._history = history = History(api)
        self._files = files = Files(api, notebook)
        self._reader = reader = Reader(
            config=config, directory=directory, history=history, files=files, addressees=Addressees(history)
        )
        self._sender = sender = Sender(
            bot_id=bot_id, api=api, directory=directory, history=history, files=files
        )
        self._interactions = interactions = Interactions(
            config=config, api=api, directory=directory, history=history, reader=reader, sender=sender
        )
        typed = TypedCommands(config=config, notebook=notebook, api=api, interactions=interactions)
        self._catch_up = CatchUp(
            config=config,
            notebook=notebook,
            api=api,
            directory=directory,
            history=history,
            reader=reader,
            typed_commands=typed,
        )
        self._listener = Listener(
            notebook=notebook,
            api=api,
            directory=directory,
            history=history,
            catch_up=self._catch_up,
            interactions=interactions,
            typed_commands=typed,
        )
        self._socket = SocketMode(
            config=config(),
            app_api=self._app_api,
            before_connecting=self._prepare,
            on_gap_ended=self._listener.on_gap_ended,
            on_envelope=self._listener.on_envelope,
        )
        self.connected = self._socket.connected

    async def run(self, receiver: Receiver) -> None:
        self._listener.receiver = self._catch_up.receiver = receiver
        try:
            async with asyncio.TaskGroup() as tasks:
                tasks.create_task(self._listener.run())
                tasks.create_task(self._listener.watch_channels())
                tasks.create_task(self._socket.run())
                tasks.create_task(self._watch_token(self._api, "bot token"))
                tasks.create_task(self._watch_token(self._app_api, "app-level token"))
        finally:
            await self._api.close()
            await self._app_api.close()

    @property
    def connection(self) -> Connection:
        socket, listener = self._socket, self._listener
        counts = max(socket.reconnects, 0), socket.envelopes, socket.last_drop, listener.unread
        times = socket.down_since, listener.behind_since, socket.up_since
        return Connection(*counts, *times, frozenset(socket.events_heard))

    @property
    def settled_before(self) -> float:
        return self._catch_up.settled_before

    def is_id(self, text: str) -> bool:
        return ids.is_id(text)

    def capabilities(self, chat_id: str) -> Capabilities:
        usable = self.directory.is_usable(chat_id)
        return Capabilities(
            see=usable,
            post=usable,
            show_progress=True,
            read_history=usable,
            react=usable,
            answer_in_threads=True,
        )

    async def describe(self, chat_id: str) -> Chat:
        return await self.directory.chat(chat_id)

    def render(self, post: Post, finish: Callable[[list[str]], list[str]]) -> tuple[list[Json], list[Upload]]:
        return encoding.render(post, finish)

    async def send(self, part: Part) -> Sent:
        message_id = await self._sender.send(part)
        self._catch_up.note_own_chat(part.chat_id)
        return Sent(message_id, ids.time_of(message_id))

    async def message(self, chat_id: str, message_id: str) -> Message | None:
        return await self._reader.read(ids.channel_of(chat_id), await self._history.one(chat_id, message_id))

    async def edit(
        self, chat_id: str, message_id: str, text: str | None, pings: Pings, *, keep_buttons: bool
    ) -> None:
        await self._sender.edit(chat_id, message_id, text, pings, None if keep_buttons else ([], []))

    async def delete(self, chat_id: str, message_id: str) -> None:
        channel, ts = locate(chat_id, message_id)
        await self._api.call("chat.delete", channel=channel, ts=ts)

    async def download(self, file: Attachment, limit: int) -> bytes:
        return await self._files.download(file.url, limit)

    def link(self, chat_id: str, message_id: str) -> str:
        return self.directory.link(chat_id, message_id)

    def position(self, message_id: str) -> int:
        return int(message_id.partition("-")[2] or 0)

    def chat_of_link(self, link: str) -> str | None:
        return next((chat_id for chat_id, _ in links.messages_in(link)), None)

    async def open_dm(self, user_id: str) -> Chat:
        opened = await self._api.call("conversations.open", users=user_id)
        return await self.directory.chat(opened["channel"]["id"])

    def catch_up_on_dm(self, chat_id: str) -> None:
        """Slack lists a bot's DMs."""

    async def messages(self, chat_id: str, limit: int, before: str | None) -> list[Message]:
        page = await self._history.latest(chat_id, limit, locate(chat_id, before)[1] if before else None)
        channel = ids.channel_of(chat_id)
        return [message for payload in page if (message := await self._reader.read(channel, payload))]

    def likely_chats_of(self, message_id: str) -> list[str]:
        return [ids.channel_of(message_id)]

    async def react(self, chat_id: str, message_id: str, emoji: str, *, remove: bool) -> None:
        (channel, ts), method = locate(chat_id, message_id), "reactions.remove" if remove else "reactions.add"
        try:
            await self._api.call(method, channel=channel, timestamp=ts, name=name_of(emoji))
        except SlackRefused as refusal:
            if refusal.error not in ("already_reacted", "no_reaction"):
                raise

    async def open_thread(self, channel_id: str, name: str, first_post: str) -> str:
        """A thread has no name in Slack, so its first message shows the name."""
        return await self._sender.post(ids.channel_of(channel_id), NOTICE_MARK + name, NOBODY, opens=name)

    async def own_threads(self, channel_id: str, name: str, since: float) -> list[str]:
        return (await self._sender.find(ids.channel_of(channel_id), since, opens=name))[::-1]

    async def publish_commands(self, agent: str, commands: Sequence[Command]) -> None:
        """Slack knows the command from the app's manifest, and has no subcommands."""
        self._interactions.publish(commands)

    async def _prepare(self) -> None:
        """Before the first connection, check whose token it is, and learn the workspace."""
        if self._socket.reconnects >= 0:
            return
        config, identity = self._config(), await self._api.call("auth.test")
        advice = f"Correct the id, or run: counselctl set-token {config.name}"
        if identity["user_id"] != config.agent.bot_id:
            place = config.where("bot_id")
            raise ConfigError(f"{place}: the token belongs to the bot {identity['user_id']}. {advice}")
        if identity["team_id"] != config.team.server:
            raise ConfigError(
                f"counsel.yaml: server: the token is of the workspace {identity['team_id']}. {advice}"
            )
        self.directory.note_identity(identity)
        await self._catch_up.begin()
        await self._catch_up.read_directory()

    async def _watch_token(self, api: Api, kind: str) -> None:
        await api.token_refused.wait()
        name = self._config().name
        raise ConfigError(
            f"Slack refused {name}'s {kind}. Make a new one at {APPS_PAGE}, then: counselctl set-token {name}"
        )


async def post_without_outbox(config: Config, redactor: Redactor, text: str) -> bool:
    api = Api(config.team.slack.api_url, config.secrets[SLACK_BOT_TOKEN], redactor)
    text = redactor.mask(text)
    try:
        body = encoding.message(text, Pings(any_person=True), _NoNames())
        await api.call(
            "chat.postMessage", channel=config.agent.home_channel, metadata=encoding.metadata(text), **body
        )
    except CounselError as error:
        return api.token_refused.is_set() or isinstance(error, Refused)
    finally:
        await api.close()
    return True


class _NoNames:
    def name_of(self, id_: str) -> str | None:
        return None

    def link(self, chat_id: str, message_id: str = "") -> str:
        return links.link(links.ANY_WORKSPACE, chat_id, message_id)
