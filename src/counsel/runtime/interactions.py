"""Routes slash commands, clicks and forms to features, after checking who sent them."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from typing import TYPE_CHECKING, Any

from counsel.core.errors import CounselError
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.log import log
from counsel.core.routing import Sender
from counsel.core.splitting import fit
from counsel.core.types import Json

if TYPE_CHECKING:
    from counsel.runtime.runtime import Runtime

_COMMAND, _COMPONENT, _FORM = 2, 3, 5
_MESSAGE, _DEFER_MESSAGE, _DEFER_UPDATE, _UPDATE, _MODAL = 4, 5, 6, 7, 9
_PRIVATE = 64
_ACKNOWLEDGE_AFTER = 1.5  # Discord allows three seconds, network included


class Who(Enum):
    OWNER = "an owner"
    LISTED = "a listed person"
    ANYONE = "anyone"  # the handler checks for itself


class Interaction:
    """One use of a command, button, menu or form. It is acknowledged in time even if its handler is slow."""

    def __init__(self, runtime: "Runtime", raw: Json) -> None:
        self._runtime = runtime
        self._lock = asyncio.Lock()
        self._first_answer: int | None = None
        self.raw = raw
        member, data = raw.get("member") or {}, raw.get("data") or {}
        user = member.get("user") or raw["user"]
        self.id: str = raw["id"]
        self.user_id: str = user["id"]
        self.user_name: str = user["username"]
        self.roles = frozenset([*member["roles"], raw["guild_id"]] if member else ())
        self.chat_id: str = raw["channel_id"]
        self.message_id: str | None = (raw.get("message") or {}).get("id")
        self.prefix, _, self.argument = str(data.get("custom_id", "")).partition(":")
        self.values: list[str] = data.get("values", [])
        self.fields: Json = dict(_form_fields(data.get("components", [])))
        subcommand: Json = next(iter(data.get("options", [])), {})
        self.subcommand: str = subcommand.get("name", "")
        self.options: Json = {option["name"]: option["value"] for option in subcommand.get("options", [])}

    @property
    def is_acknowledged(self) -> bool:
        return self._first_answer is not None

    async def reply(
        self, text: str, *, private: bool = True, components: Sequence[Json] = (), **more: Any
    ) -> None:
        """A new message. After `acknowledge`, the first reply to a command is always private."""
        body = self._body(text, components=list(components), flags=_PRIVATE if private else 0, **more)
        async with self._lock:
            if not await self._answer(_MESSAGE, body):
                await self._webhook("POST", "", body)

    async def update(self, text: str | None = None, *, components: Sequence[Json] = (), **more: Any) -> None:
        """Edit the message that was clicked. Its buttons go unless they are given again."""
        body = self._body(text, components=list(components), **more)
        async with self._lock:
            if not await self._answer(_UPDATE, body):
                await self._webhook("PATCH", "/messages/@original", body)

    async def show_modal(self, modal: Json) -> None:
        async with self._lock:
            if self.raw["type"] == _FORM or not await self._answer(_MODAL, modal):
                raise CounselError("A form must be the first answer to a click, and cannot answer a form.")

    async def acknowledge(self) -> None:
        async with self._lock:
            if self.message_id:
                await self._answer(_DEFER_UPDATE, {})
            else:
                await self._answer(_DEFER_MESSAGE, {"flags": _PRIVATE})

    def _body(self, text: str | None, **more: Any) -> Json:
        content = {} if text is None else {"content": fit(self._runtime.redactor.mask(text), MESSAGE_UNITS)}
        return {**content, "allowed_mentions": {"parse": []}, **more}

    async def _answer(self, kind: int, data: Json) -> bool:
        """False if the one first answer has been given."""
        if self.is_acknowledged:
            return False
        await self._runtime.rest.request(
            "POST",
            "/interactions/{webhook_id}/{webhook_token}/callback",
            webhook_id=self.id,
            webhook_token=self.raw["token"],
            json={"type": kind, **({"data": data} if data else {})},
        )
        self._first_answer = kind
        return True

    async def _webhook(self, method: str, suffix: str, body: Json) -> None:
        await self._runtime.rest.request(
            method,
            "/webhooks/{webhook_id}/{webhook_token}" + suffix,
            webhook_id=self.raw["application_id"],
            webhook_token=self.raw["token"],
            json=body,
        )


def _form_fields(components: list[Json]) -> Iterator[tuple[str, Any]]:
    for component in components:
        if "custom_id" in component:
            yield component["custom_id"], component.get("value", component.get("values"))
        inner = [component["component"]] if "component" in component else component.get("components", [])
        yield from _form_fields(inner)


Handler = Callable[[Interaction], Awaitable[None]]


@dataclass(frozen=True)
class Route:
    handler: Handler
    who: Who
    description: str = ""
    options: tuple[Json, ...] = ()


class Interactions:
    def __init__(self, runtime: "Runtime") -> None:
        self._runtime = runtime
        self._components: dict[str, Route] = {}
        self.commands: dict[str, Route] = {}

    def command(
        self, name: str, description: str, handler: Handler, *, who: Who, options: Sequence[Json] = ()
    ) -> None:
        """Add `/AGENT name`. `options` are as Discord takes them. A CounselError is shown to the user."""
        self.commands[name] = Route(handler, who, description, tuple(options))

    def component(self, prefix: str, handler: Handler, *, who: Who) -> None:
        """Handle each button, menu and form whose custom id is `prefix:ARGUMENT`."""
        self._components[prefix] = Route(handler, who)

    async def publish(self) -> None:
        name = self._runtime.config.name
        subcommands = [
            {"type": 1, "name": key, "description": route.description, "options": list(route.options)}
            for key, route in sorted(self.commands.items())
        ]
        # Global, since a server's own commands do not work in DMs.
        await self._runtime.rest.request(
            "PUT",
            "/applications/{application_id}/commands",
            application_id=self._runtime.gateway.application_id,
            json=[{"type": 1, "name": name, "description": f"Control {name}", "options": subcommands}],
        )

    async def handle(self, raw: Json) -> None:
        if raw["type"] not in (_COMMAND, _COMPONENT, _FORM):
            return
        interaction = Interaction(self._runtime, raw)
        work = asyncio.ensure_future(self._run(interaction))
        try:
            await asyncio.wait([work], timeout=_ACKNOWLEDGE_AFTER)
            with suppress(CounselError):
                await interaction.acknowledge()
            await work
        finally:
            work.cancel()

    async def _run(self, interaction: Interaction) -> None:
        try:
            await (await self._route(interaction)).handler(interaction)
        except CounselError as error:
            await interaction.reply(str(error))
        except Exception:
            log("bug", "An interaction failed", logging.ERROR, trace=True)
            await interaction.reply("That failed. The details are in the server's journal.")

    async def _route(self, interaction: Interaction) -> Route:
        raw, server = interaction.raw, self._runtime.config.team.server
        if raw.get("guild_id", server) != server:
            raise CounselError("This bot serves another server.")
        is_command = raw["type"] == _COMMAND
        route = (
            self.commands.get(interaction.subcommand)
            if is_command
            else self._components.get(interaction.prefix)
        )
        if route is None:
            raise CounselError("This is no longer in use.")
        if route.who is not Who.ANYONE:
            in_dm = "guild_id" not in raw
            sender = await self._runtime.standing(interaction.user_id, interaction.roles or None, in_dm=in_dm)
            if sender is not Sender.OWNER and (sender, route.who) != (Sender.PERSON, Who.LISTED):
                log("refused", "Refused a command or click", user_id=interaction.user_id)
                raise CounselError(f"Only {route.who.value} can do that.")
        return route
