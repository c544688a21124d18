"""Who may command the agent, and which chats its tools may touch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.chat.chats import Chats
from counsel.config.load import Config
from counsel.config.problems import suggest
from counsel.core import markup
from counsel.core.audiences import may_read
from counsel.core.errors import CounselError
from counsel.core.routing import Policy, Sender
from counsel.core.types import Chat, Message
from counsel.runtime.audiences import Audiences
from counsel.runtime.tools import Caller


@dataclass(kw_only=True)
class Access:
    config: Callable[[], Config]
    chat: Chats
    audiences: Audiences
    dm_guests: Callable[[], frozenset[str]] = frozenset  # the pairing feature replaces this

    @property
    def policy(self) -> Policy:
        """The config's policy, with the people who are paired for their DM."""
        policy, guests = self.config().policy, self.dm_guests()
        return replace(policy, dm_guests=guests) if guests else policy

    def is_strangers(self, message: Message) -> bool:
        policy = self.policy
        return message.author_id != policy.bot_id and policy.sender(message) is Sender.STRANGER

    async def standing(
        self, user_id: str, roles: frozenset[str] | None = None, *, in_dm: bool = False
    ) -> Sender:
        """Whether this person is an owner, is listed, or is a stranger."""
        policy = self.policy
        if roles is None and policy.roles and policy.person(user_id) is Sender.STRANGER:
            roles = await self.chat.directory.roles_of(user_id)
        return policy.person(user_id, roles or frozenset(), in_dm=in_dm)

    def chat_id(self, written: str) -> str:
        """The id of a chat that a tool was given as `#name` or `<#ID>`. Anything else comes back as it is."""
        text = written.strip()
        if (inner := markup.unwrapped(text)) != text and self.chat.is_id(inner):
            return inner
        if not text.startswith("#"):
            return written
        chats, name = self.chat.directory.visible(), text[1:].casefold()
        named = [chat for chat in chats if chat.name.casefold() == name]
        # Anybody can name a thread after a channel, so the channel comes first.
        found = [chat for chat in named if not chat.parent_id] or named
        if not found:
            open_to_all = (
                c for c in chats if (viewers := self.chat.directory.viewers(c.id)) and viewers.is_open
            )
            hint = suggest(text[:40], sorted({f"#{chat.name}" for chat in open_to_all})[:50])
            raise CounselError(f"No channel that the bot can see is called {text[:40]}. {hint}")
        if found[1:]:
            ids = ", ".join(chat.id for chat in found)
            raise CounselError(f"Several chats are called {text}. Give one of their ids: {ids}.")
        return found[0].id

    def where_people_see(self, chat_id: str) -> str:
        """Return this chat's id if it is on the server, and the home channel's for a local chat."""
        return chat_id if self.chat.is_on_server(chat_id) else self.config().agent.home_channel

    async def reach(self, chat_id: str) -> Chat:
        """The chat, if tools may touch it: one of the server's, or a DM with a listed person."""
        if not self.chat.is_id(chat_id):
            raise CounselError(f"{chat_id[:40]!r} is not a chat id. Use the chat_id of a message.")
        chat = await self.chat.directory.chat(chat_id)
        await self.audiences.learn(chat_id)
        if chat.server_id == self.config().team.server:
            return chat
        partner = chat.recipient_id if chat.is_dm and self.policy.dms else None
        if partner and await self.standing(partner, in_dm=True) is not Sender.STRANGER:
            return chat
        raise CounselError(f"Chat {chat_id} is neither in this team's server nor a DM with a listed person.")

    async def readable(self, caller: Caller, written: str) -> str:
        """The id of a chat whose messages this caller may be given."""
        chat_id = (await self.reach(self.chat_id(written))).id
        if not await self.may_quote(chat_id, caller):
            raise CounselError(
                f"Not everyone who reads this chat may read chat {chat_id}, so it is closed to you here."
            )
        return chat_id

    async def may_quote(self, chat_id: str, caller: Caller) -> bool:
        if caller.is_operator:
            return may_read(caller.audience, self.audiences.of(chat_id))
        return await self.audiences.may_quote(chat_id, caller.chat_id, caller.audience)
