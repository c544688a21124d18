"""One run of a flow: how far it is, the values that it sees, and its ways to reach people."""

import asyncio
import json
import secrets
from dataclasses import dataclass, field

from counsel.chat.discord import permissions
from counsel.chat.discord.adapter import Discord
from counsel.chat.discord.interaction import DiscordInteraction
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions import origins, templates
from counsel.features.chat.registry.definitions.entries import Entry
from counsel.features.chat.registry.definitions.requirements import Facts
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.program import Op, mark
from counsel.features.chat.registry.server import CHANNEL, Server
from counsel.features.chat.registry.storage.values import Scope

_TOKEN_LASTS = 14 * 60  # of Discord's 15 minutes
PRIVATE = 64
_SHORT_LIVED = ("modal_open", "reply_private")


class Declined(CounselError):
    """Nothing is broken: this member may not, or not now."""


@dataclass
class State:
    """All that a run needs to go on after a restart."""

    source: str  # the entry that started it, or the kind of a single change
    values: origins.Values
    uid: str = field(default_factory=lambda: secrets.token_hex(6))
    flow: str = ""  # shared with the runs that its components start. Empty for a run by a tool
    chain: int = 1
    args: list[Json] = field(default_factory=list)
    place: int = 0
    is_in_step: bool = False
    log: list[str] = field(default_factory=list)  # of steps
    made: list[str] = field(default_factory=list)  # channels, threads and roles
    posted: list[str] = field(default_factory=list)  # apart, since a thread has the id of its message
    has_made_structure: bool = False
    holds: list[tuple[str, str, str]] = field(default_factory=list)  # given back if nothing gets done
    token: tuple[str, float] | None = None  # of its interaction, and when that was


class Run:
    def __init__(self, parts: Parts, id_: int, program: list[Op], state: State) -> None:
        self.parts, self.runtime = parts, parts.runtime
        self.id, self.program, self.state = id_, program, state
        self.server = Server(self.runtime)
        self.interaction: DiscordInteraction | None = None
        self.member: Json | None = None  # as Discord last described the user
        self.is_attended = False  # a tool call waits for the outcome
        self.has_replied = False
        self.resume_at: float | None = None
        self.outcome = "running"
        self.result: Json = {}  # of the last step

    @property
    def op(self) -> Op:
        return self.program[self.state.place]

    @property
    def step_id(self) -> str:
        return f"{self.state.uid}.{self.state.place}"

    def lookup(self, name: str) -> str | None:
        known, values = self.state.values, self.parts.values
        if name in known:
            return known[name]
        root, _, key = name.partition(".")
        if root in ("session", "channel_session"):
            owner = known.get("user.id" if root == "session" else "channel.id")
            return owner and values.get(Scope.SESSION, owner, key)
        if root in ("counters", "values"):
            return values.get(Scope.COUNTER if root == "counters" else Scope.SAVED, "", key)
        if root == "args" and self.state.args:
            return self.state.args[-1].get(key)
        return origins.time_of(self.runtime, key) if root == "time" else None

    def require(self, name: str) -> str:
        if (value := self.lookup(name)) is None:
            raise templates.Missing(name)
        return value

    @property
    def cooldown_owner(self) -> str:
        return f"{self.op.ref}:{mark(self.op.at)}"

    async def learn_member(self) -> None:
        user_id, asked = self.lookup("user.id"), json.dumps(self.op.params)
        if self.member is None and user_id and ('"role"' in asked or '"permission"' in asked):
            self.member = await self.server.member(user_id)

    def facts(self) -> Facts:
        values, gateway, member = self.parts.values, Discord.of(self.runtime.chat).gateway, self.member
        channel_id = self.lookup("channel.id")
        above = permissions.ancestors(gateway, channel_id) if channel_id else None
        held = None
        if member:
            stated = member.get("permissions")  # a click says what they are in its channel
            held = int(stated) if stated else permissions.of_member(gateway, member, channel_id)
        return Facts(
            self.lookup,
            values.counter,
            lambda name: values.seconds_left(Scope.COOLDOWN, self.cooldown_owner, name),
            roles=frozenset([self.server.id, *member["roles"]]) if member else None,
            permissions=held,
            channels=frozenset([channel_id, *above]) if channel_id and above is not None else None,
        )

    def has_made(self, id_: str | None, *, is_message: bool) -> bool:
        if is_message:
            return id_ in self.state.posted
        flow = self.state.flow
        return id_ in self.state.made or bool(id_ and flow and self.parts.values.get(Scope.MADE, id_) == flow)

    def component(self, key: str) -> Entry:
        if (found := self.parts.store.get(f"components/{key}")) is None:
            raise CounselError(f"There is no component {key}.")
        return found.entry

    def hand_on(self, data: dict[str, str] | None) -> str:
        """The end of a custom id, by which a click finds this flow and this data."""
        if data:
            lasts = limits.KEEP if self.op.kind in _SHORT_LIVED else limits.DATA_SECONDS
            self.parts.values.put(Scope.DATA, self.step_id, "", json.dumps(data), lasts)
        return f"{self.state.flow}:{self.step_id}"

    async def post(self, channel_id: str, body: Json) -> Json:
        """In turn, so that posts keep their order and a queue behind the rate limit does not time out."""
        once = {"nonce": self.step_id, "enforce_nonce": True}
        async with self.parts.posting.setdefault(channel_id, asyncio.Lock()):
            path = CHANNEL + "/messages"
            return dict(
                await Discord.of(self.runtime.chat).rest.request(
                    "POST", path, channel_id=channel_id, json=body | once
                )
            )

    async def tell(self, body: Json) -> None:
        """Privately, to the member who clicked."""
        body, rest = {"allowed_mentions": {"parse": []}, **body}, Discord.of(self.runtime.chat).rest
        token, given_at = self.state.token or ("", 0)
        if clock.now() - given_at > _TOKEN_LASTS:
            chat = await rest.open_dm(self.require("user.id"))
            await rest.request("POST", CHANNEL + "/messages", channel_id=chat["id"], json=body)
        elif self.interaction:
            await self.interaction.reply_with(body)
        else:
            await rest.request(
                "POST",
                "/webhooks/{webhook_id}/{webhook_token}",
                webhook_id=Discord.of(self.runtime.chat).gateway.application_id,
                webhook_token=token,
                json=body | {"flags": PRIVATE},
            )
        self.has_replied = True
