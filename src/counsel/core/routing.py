"""Who may wake an agent, and with what."""

from dataclasses import dataclass
from enum import StrEnum

from counsel.core.types import NOTICE_MARK, Message


class Sender(StrEnum):
    OWNER = "owner"
    PERSON = "person"
    TEAMMATE = "teammate"
    STRANGER = "stranger"


class Action(StrEnum):
    WAKE = "wake"
    OVERHEAR = "overhear"
    DROP = "drop"


@dataclass(frozen=True)
class Policy:
    bot_id: str
    server: str
    home_channel: str
    owners: frozenset[str]
    users: frozenset[str] = frozenset()
    roles: frozenset[str] = frozenset()
    teammates: frozenset[str] = frozenset()
    listen_all: bool = False
    dms: bool = True
    dm_guests: frozenset[str] = frozenset()  # listed in their DM, and strangers in the server

    def person(self, user_id: str, roles: frozenset[str] = frozenset(), *, in_dm: bool = False) -> Sender:
        if user_id in self.owners:
            return Sender.OWNER
        is_listed = user_id in self.users or roles & self.roles or (in_dm and user_id in self.dm_guests)
        return Sender.PERSON if is_listed else Sender.STRANGER

    def sender(self, message: Message) -> Sender:
        if message.is_bot or message.webhook_id:
            return Sender.TEAMMATE if message.author_id in self.teammates else Sender.STRANGER
        return self.person(message.author_id, message.author_roles, in_dm=message.chat.is_dm)


@dataclass(frozen=True)
class Verdict:
    action: Action
    rule: str  # in words, for `counselctl why`; a drop names the setting that changes it
    sender: Sender
    to_me: bool = False  # the message was meant for this agent


def route(message: Message, policy: Policy) -> Verdict:
    sender = policy.sender(message)
    if message.author_id == policy.bot_id:
        return Verdict(Action.DROP, "the agent's own message", sender)
    if not message.chat.is_dm and message.chat.server_id != policy.server:
        return Verdict(Action.DROP, "from another server than `server`", sender)
    if message.is_bot and message.text.startswith(NOTICE_MARK):
        return Verdict(Action.DROP, "a notice from Counsel", sender)

    address = _address(message, policy, from_person=not message.is_bot)
    if message.chat.is_dm and not policy.dms:
        return Verdict(Action.DROP, "DMs are off; set `allow.dms: allowlist`", sender, True)
    if sender is Sender.STRANGER:
        setting = "`allow.bots`" if message.is_bot else "`allow.users` or `allow.roles`"
        rule = f"the sender is not listed; add {message.author_id} under {setting}"
        return Verdict(Action.DROP, rule, sender, address is not None)
    if address:
        return Verdict(Action.WAKE, address, sender, True)
    if policy.listen_all:
        return Verdict(Action.WAKE, "`listen: all`", sender)
    return Verdict(Action.OVERHEAR, "not addressed to the agent; mention it, or set `listen: all`", sender)


def _address(message: Message, policy: Policy, *, from_person: bool) -> str | None:
    """How the message addresses this agent, if it does."""
    if policy.bot_id in message.mentions:
        return "mentions the agent"
    if not from_person:
        return None
    if message.chat.is_dm:
        return "a direct message"
    if message.reply_to_author_id == policy.bot_id:
        return "a reply to the agent"
    at_home = policy.home_channel in (message.chat.id, message.chat.parent_id)
    # A typed answer to a teammate's request is for that teammate alone.
    answers_a_notice = message.quote.partition(": ")[2].startswith(NOTICE_MARK)
    # So is an answer that quotes nothing, as in a thread on Slack.
    is_for_its_author = message.reply_to_author_id and (answers_a_notice or not message.quote)
    named = {*message.mentions, *([message.reply_to_author_id] if is_for_its_author else [])}
    for_other_agents = bool(named) and named <= policy.teammates
    return "in the home channel" if at_home and not for_other_agents else None
