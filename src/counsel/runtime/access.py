"""Who may command the agent, and which chats its tools may touch."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from counsel.chat.directory import Directory
from counsel.config.load import Config
from counsel.config.problems import suggest
from counsel.core.audiences import may_read
from counsel.core.errors import CounselError
from counsel.core.routing import Policy, Sender
from counsel.core.types import Chat, Message, is_snowflake
from counsel.runtime.audiences import Audiences
from counsel.runtime.plugs import Plugs
from counsel.runtime.tools import Caller


@dataclass(kw_only=True)
class Access:
    config: Callable[[], Config]
    directory: Directory
    plugs: Plugs
    audiences: Audiences

    @property
    def policy(self) -> Policy:
        """The config's, with the DM guests that features add."""
        policy = self.config().policy
        for plug in self.plugs.dm_guests:
            with plug as guests:
                if found := guests():
                    policy = replace(policy, dm_guests=policy.dm_guests | found)
        return policy

    def is_strangers(self, message: Message) -> bool:
        policy = self.policy
        return message.author_id != policy.bot_id and policy.sender(message) is Sender.STRANGER

    async def standing(
        self, user_id: str, roles: frozenset[str] | None = None, *, in_dm: bool = False
    ) -> Sender:
        """Whether this person is an owner, is listed, or is a stranger."""
        policy = self.policy
        if roles is None and policy.roles and policy.person(user_id) is Sender.STRANGER:
            roles = await self.directory.roles_of(user_id)
        return policy.person(user_id, roles or frozenset(), in_dm=in_dm)

    def chat_id(self, written: str) -> str:
        """The id of a chat that a tool was given as `#name` or `<#ID>`. Anything else comes back as it is."""
        text = written.strip()
        if text.startswith("<#") and is_snowflake(inner := text[2:].removesuffix(">")):
            return inner
        if not text.startswith("#"):
            return written
        chats, name = self.directory.visible(), text[1:].casefold()
        named = [chat for chat in chats if chat.name.casefold() == name]
        # Anybody can name a thread after a channel, so the channel comes first.
        found = [chat for chat in named if not chat.parent_id] or named
        if not found:
            open_to_all = (c for c in chats if (viewers := self.directory.viewers(c.id)) and viewers.is_open)
            hint = suggest(text[:40], sorted({f"#{chat.name}" for chat in open_to_all})[:50])
            raise CounselError(f"No channel that the bot can see is called {text[:40]}. {hint}")
        if found[1:]:
            ids = ", ".join(chat.id for chat in found)
            raise CounselError(f"Several chats are called {text}. Give one of their ids: {ids}.")
        return found[0].id

    async def reach(self, chat_id: str) -> Chat:
        """The chat, if tools may touch it: one of the server's, or a DM with a listed person."""
        if not is_snowflake(chat_id):
            raise CounselError(f"{chat_id[:40]!r} is not a chat id. Use the chat_id of a message.")
        chat = await self.directory.chat(chat_id)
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
