"""Starts actions from what members do.

What a bot does starts nothing, so flows cannot feed each other by messages, reactions or threads.
A changed role has no author, so there a chain is counted and ended. What is written in a private chat
starts nothing either, since a flow could carry it anywhere.
"""

from collections import defaultdict
from collections.abc import Iterable

from counsel.chat.discord import ids, permissions
from counsel.chat.discord.adapter import Discord
from counsel.chat.discord.listener import GatewayEvent
from counsel.core import clock
from counsel.core.audiences import TEAM, may_read
from counsel.core.limits import KEEP_RECORDS
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import origins
from counsel.features.chat.registry.definitions.entries import MEMBER_EVENTS, ROLE_EVENTS, Trigger
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.run import State
from counsel.features.chat.registry.running.executor import Executor, Pace
from counsel.features.chat.registry.server import Server
from counsel.features.chat.registry.starting.listeners import Found, Listeners, emoji_key
from counsel.features.chat.registry.starting.members import Members
from counsel.features.chat.registry.storage.store import Stored
from counsel.features.chat.registry.storage.values import Scope
from counsel.runtime.signals import MessageSeen

_REACTIONS = {"MESSAGE_REACTION_ADD": "reaction", "MESSAGE_REACTION_REMOVE": "reaction_remove"}
_MEMBERS = {
    "GUILD_MEMBER_ADD": "member_join",
    "GUILD_MEMBER_REMOVE": "member_leave",
    "GUILD_MEMBER_UPDATE": "",
}


class Triggers:
    def __init__(self, parts: Parts, executor: Executor) -> None:
        self._parts, self._runtime, self._executor = parts, parts.runtime, executor
        self._role_pace = Pace(limits.ROLE_RUNS_PER_MEMBER_PER_HOUR, 3600)
        self._listeners: dict[str, Listeners] = defaultdict(Listeners)
        self._wants_members = False
        self.members = Members(parts.runtime)
        for entry in parts.store.section("triggers"):
            self._listen(entry)

    def _listen(self, entry: Stored | None) -> Trigger | None:
        if entry and isinstance(trigger := entry.entry, Trigger) and trigger.enabled:
            self._listeners[trigger.event].add(entry, trigger)
            return trigger
        return None

    def _listens(self, events: Iterable[str]) -> bool:
        return self._parts.is_on and any(self._listeners[event] for event in events)

    async def changed(self, refs: list[str]) -> str | None:
        """Returns a warning, if Discord will not send what they wait for."""
        events = set()
        for ref in refs:
            for listeners in self._listeners.values():
                listeners.remove(ref)
            if trigger := self._listen(self._parts.store.get(ref)):
                events.add(trigger.event)
        await self.ask_for_intent()
        return await self.members.warning() if events & MEMBER_EVENTS else None

    async def ask_for_intent(self) -> None:
        gateway, wanted = Discord.of(self._runtime.chat).gateway, self._listens(MEMBER_EVENTS)
        # Otherwise there is a new connection, and the members are read when it is ready.
        has_intent = self._wants_members and not gateway.members_intent_refused
        self._wants_members = wanted
        await gateway.want_members(wanted)
        if not self._listens(ROLE_EVENTS):
            self.members.forget()
        elif has_intent and not self.members.are_known:
            self._runtime.jobs.background(self.members.learn())

    def on_message(self, event: MessageSeen) -> None:
        message, runtime, values = event.message, self._runtime, self._parts.values
        if (
            message.is_bot
            or message.chat.server_id != runtime.config.team.server
            or not self._listens(["message"])
            or not may_read(TEAM, runtime.audiences.of(message.chat.id))
        ):
            return
        chat, text, sent = message.chat, message.native.get("content") or "", ids.time_of(message.id)
        found = [
            (entry, caught)
            for entry, caught in self._listeners["message"].find(text, self._places(chat.id, chat.parent_id))
            # Catch-up shows a message again, also one that is older than the trigger.
            if (event.live or sent >= entry.saved_at)
            and values.get(Scope.SEEN, entry.ref, message.id) is None
        ]
        for entry, _ in found:
            values.put(Scope.SEEN, entry.ref, message.id, "", KEEP_RECORDS)
        if found:
            known = origins.of_user(message.native["author"], message.native.get("member"))
            known |= origins.of_channel(runtime, chat.id, chat.name)
            known |= origins.of_message(runtime, chat.id, message.id, text)
            self._fire(found, known, f"message {message.id}", at=sent)

    def on_event(self, event: GatewayEvent) -> None:
        name, data, runtime = event.name, event.data, self._runtime
        if name == "READY":
            self.members.tell_if_refused()
            if self._listens(ROLE_EVENTS) and not Discord.of(runtime.chat).gateway.members_intent_refused:
                runtime.jobs.background(self.members.learn())
        elif not isinstance(data, dict) or data.get("guild_id") != runtime.config.team.server:
            return
        elif name in _REACTIONS and self._listens([_REACTIONS[name]]):
            runtime.jobs.background(self._reacted(_REACTIONS[name], data))
        elif name == "THREAD_CREATE" and data.get("newly_created") and self._listens(["thread"]):
            if not may_read(TEAM, runtime.audiences.of(Discord.of(runtime.chat).directory.remember(data).id)):
                return
            found = self._listeners["thread"].find(data["name"], self._places(data["id"], data["parent_id"]))
            known = origins.of_channel(runtime, data["id"], data["name"]) | {
                "channel.parent_id": data["parent_id"]
            }
            runtime.jobs.background(
                self._fire_for(data["owner_id"], None, found, known, f"thread {data['id']}")
            )
        elif name in _MEMBERS and self._listens(MEMBER_EVENTS) and not data["user"].get("bot"):
            runtime.jobs.background(self._member_changed(_MEMBERS[name], data))

    def _places(self, channel_id: str, parent_id: str | None = None) -> list[str]:
        above = permissions.ancestors(Discord.of(self._runtime.chat).gateway, parent_id or channel_id) or ()
        return [channel_id, parent_id or channel_id, *above]

    async def _reacted(self, event: str, data: Json) -> None:
        runtime, chat_id, message_id, emoji = (
            self._runtime,
            data["channel_id"],
            data["message_id"],
            data["emoji"],
        )
        found = self._listeners[event].find(
            "", self._places(chat_id), emoji=emoji_key(emoji), message_id=message_id
        )
        known = origins.of_channel(runtime, chat_id) | origins.of_message(runtime, chat_id, message_id)
        known["reaction.emoji"] = f"<:{emoji['name']}:{emoji['id']}>" if emoji.get("id") else emoji["name"]
        await self._fire_for(data["user_id"], data.get("member"), found, known, f"{event} on {message_id}")

    async def _fire_for(
        self, user_id: str, member: Json | None, found: Found, known: origins.Values, why: str
    ) -> None:
        member = (found and (member or await Server(self._runtime).member(user_id))) or None
        if member and not member["user"].get("bot"):
            self._fire(found, known | origins.of_user(member["user"], member), why)

    async def _member_changed(self, event: str, data: Json) -> None:
        user_id, known = data["user"]["id"], origins.of_user(data["user"], data)
        if event:
            self._fire(self._listeners[event].find(), known, event)
        async with self.members.lock:
            if not self._listens(ROLE_EVENTS):
                return
            before, now = self.members.swap(user_id, data.get("roles")), set(data.get("roles", ()))
        for role_id in sorted(before ^ now) if before is not None and not event else ():
            change, chain = (
                "role_add" if role_id in now else "role_remove",
                self._parts.chain_behind(user_id, role_id),
            )
            if not (found := self._listeners[change].find(role_id=role_id)):
                continue
            name, why = (
                (Discord.of(self._runtime.chat).directory.role(role_id) or [None])[0],
                f"{change} of {role_id}",
            )
            if chain >= limits.CHAIN or not self._role_pace.allows(user_id, clock.now()):
                self._hold_back(found, known, why, "role triggers have set each other off too often")
            else:
                role = origins.under("role", {"id": role_id, "name": name, "mention": f"<@&{role_id}>"})
                self._fire(found, known | role, why, chain=chain + 1)

    def _fire(
        self, found: Found, known: origins.Values, why: str, *, at: float | None = None, chain: int = 1
    ) -> None:
        for entry, caught in found:
            if self._executor.pace.allows(known["user.id"], at or clock.now()):
                self._executor.launch(
                    entry, State(entry.ref, known | caught, chain=chain), origins.who(known), why
                )
            else:
                self._hold_back(
                    [(entry, caught)], known, why, "this member started too many runs in a minute"
                )

    def _hold_back(self, found: Found, known: origins.Values, why: str, reason: str) -> None:
        for entry, _ in found:
            self._parts.audit.add(
                origins.who(known), f"run {entry.ref} v{entry.version}", why, f"stopped: {reason}"
            )
