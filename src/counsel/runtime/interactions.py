"""Routes slash commands, clicks and forms to features, after checking who sent them."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import NoneType
from typing import Any, get_args

from counsel.chat.rest import Rest
from counsel.config.load import Config
from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.core.limits import MESSAGE_UNITS
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.routing import Sender
from counsel.core.splitting import fit
from counsel.core.types import Json
from counsel.runtime.access import Access
from counsel.runtime.points import Point
from counsel.runtime.problems import Problems

_COMMAND, _COMPONENT, _FORM = 2, 3, 5
_MESSAGE, _DEFER_MESSAGE, _DEFER_UPDATE, _UPDATE, _MODAL = 4, 5, 6, 7, 9
_PRIVATE = 64
_OPTION_TYPES = {str: 3, int: 4, bool: 5, float: 10}
_ACKNOWLEDGE_AFTER = 1.5  # Discord allows three seconds, network included


class Who(Enum):
    OWNER = "an owner"
    LISTED = "a listed person"
    ANYONE = "anyone"  # the handler checks for itself


class Interaction:
    """One use of a command, button, menu or form. It is acknowledged in time even if its handler is slow."""

    def __init__(self, rest: Rest, redactor: Redactor, raw: Json) -> None:
        self._rest = rest
        self._redactor = redactor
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
        self.audience = Audience(self.chat_id)  # of its chat; set before the handler runs
        self.is_in_dm = "guild_id" not in raw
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
        content = {} if text is None else {"content": fit(self._redactor.mask(text), MESSAGE_UNITS)}
        return {**content, "allowed_mentions": {"parse": []}, **more}

    async def _answer(self, kind: int, data: Json) -> bool:
        """False if the one first answer has been given."""
        if self.is_acknowledged:
            return False
        await self._rest.request(
            "POST",
            "/interactions/{webhook_id}/{webhook_token}/callback",
            webhook_id=self.id,
            webhook_token=self.raw["token"],
            json={"type": kind, **({"data": data} if data else {})},
        )
        self._first_answer = kind
        return True

    async def _webhook(self, method: str, suffix: str, body: Json) -> None:
        await self._rest.request(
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


Handler = Callable[..., Awaitable[None]]


@dataclass(frozen=True)
class Route:
    handler: Handler
    who: Who
    description: str = ""
    options: tuple[Json, ...] = ()
    for_guests: bool = False  # it shows and changes nothing of the team's, so a paired person may use it


def options_of(handler: Handler) -> Iterator[Json]:
    """As Discord takes them. Each parameter after the interaction is `Annotated[TYPE, "description"]`."""
    for parameter in list(inspect.signature(handler, eval_str=True).parameters.values())[1:]:
        kind, description = get_args(parameter.annotation)
        (kind,) = set(get_args(kind) or [kind]) - {NoneType}
        required = {"required": True} if parameter.default is parameter.empty else {}
        name = parameter.name.removesuffix("_")  # for a name that Python has taken, such as `all`
        yield {"type": _OPTION_TYPES[kind], "name": name, "description": description, **required}


@dataclass(kw_only=True)
class Interactions:
    config: Callable[[], Config]
    rest: Rest
    redactor: Redactor
    access: Access
    problems: Problems

    def __post_init__(self) -> None:
        self._commands = Point[Route]("commands", self.problems)
        self._components = Point[Route]("components", self.problems)

    def command(
        self, name: str, description: str, handler: Handler, *, who: Who, for_guests: bool = False
    ) -> None:
        """Add `/AGENT name`, with options from the handler's types. A CounselError is shown to the user."""
        self._commands.add(name, Route(handler, who, description, tuple(options_of(handler)), for_guests))

    def component(self, prefix: str, handler: Handler, *, who: Who) -> None:
        """Handle each button, menu and form whose custom id is `prefix:ARGUMENT`."""
        self._components.add(prefix, Route(handler, who, for_guests=True))

    async def publish(self, application_id: str) -> None:
        name = self.config().name
        subcommands = [
            {"type": 1, "name": key, "description": route.description, "options": list(route.options)}
            for key, route in sorted((plug.name, plug.function) for plug in self._commands)
        ]
        # Global, since a server's own commands do not work in DMs.
        await self.rest.request(
            "PUT",
            "/applications/{application_id}/commands",
            application_id=application_id,
            json=[{"type": 1, "name": name, "description": f"Control {name}", "options": subcommands}],
        )

    async def handle(self, raw: Json) -> None:
        if raw["type"] not in (_COMMAND, _COMPONENT, _FORM):
            return
        interaction = Interaction(self.rest, self.redactor, raw)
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
            handler = (await self._route(interaction)).handler
            names = {name.removesuffix("_"): name for name in inspect.signature(handler).parameters}
            await handler(interaction, **{names[key]: value for key, value in interaction.options.items()})
        except CounselError as error:
            await interaction.reply(str(error))
        except Exception as error:
            if not self.problems.absorbs("A command or button", error):
                raise
            await interaction.reply("That failed. The details are in the server's journal.")

    async def _route(self, interaction: Interaction) -> Route:
        raw, server = interaction.raw, self.config().team.server
        if raw.get("guild_id", server) != server:
            raise CounselError("This bot serves another server.")
        is_command = raw["type"] == _COMMAND
        plug = (
            self._commands.get(interaction.subcommand)
            if is_command
            else self._components.get(interaction.prefix)
        )
        if plug is None:
            raise CounselError("This is no longer in use.")
        route = plug.function
        if route.who is not Who.ANYONE:
            in_dm = interaction.is_in_dm
            sender = await self.access.standing(interaction.user_id, interaction.roles or None, in_dm=in_dm)
            if sender is not Sender.OWNER and (sender, route.who) != (Sender.PERSON, Who.LISTED):
                log("refused", "Refused a command or click", user_id=interaction.user_id)
                raise CounselError(f"Only {route.who.value} can do that.")
        if is_command:
            interaction.audience = await self.access.audiences.learn(interaction.chat_id)
        else:
            interaction.audience = self.access.audiences.of(interaction.chat_id)
        if interaction.audience.is_guest and not route.for_guests:
            raise CounselError("Only a listed person can do that.")
        return route
