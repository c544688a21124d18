"""Routes slash commands, clicks and forms to features, after checking who sent them."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from types import NoneType
from typing import get_args

from counsel.chat.interaction import Command, Interaction, Option
from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.routing import Sender
from counsel.runtime.access import Access
from counsel.runtime.points import Point
from counsel.runtime.problems import Problems


class Who(Enum):
    OWNER = "an owner"
    APPROVER = "an owner or an approver"  # who need not be listed
    LISTED = "a listed person"
    ANYONE = "anyone"  # the handler checks for itself

    def includes(self, sender: Sender, is_approver: bool) -> bool:
        if self is Who.APPROVER:
            return is_approver
        return self is Who.ANYONE or sender is Sender.OWNER or (self, sender) == (Who.LISTED, Sender.PERSON)


Handler = Callable[..., Awaitable[None]]


@dataclass(frozen=True)
class Route:
    handler: Handler
    who: Who
    description: str = ""
    options: tuple[Option, ...] = ()
    for_guests: bool = False  # it shows and changes nothing of the team's, so a paired person may use it


def options_of(handler: Handler) -> Iterator[Option]:
    """Each parameter after the interaction is `Annotated[TYPE, "description"]`."""
    for parameter in list(inspect.signature(handler, eval_str=True).parameters.values())[1:]:
        kind, description = get_args(parameter.annotation)
        (kind,) = set(get_args(kind) or [kind]) - {NoneType}
        name = parameter.name.removesuffix("_")  # for a name that Python has taken, such as `all`
        yield Option(name, kind, description, is_required=parameter.default is parameter.empty)


@dataclass(kw_only=True)
class Interactions:
    config: Callable[[], Config]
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

    @property
    def commands(self) -> list[Command]:
        found = (
            Command(plug.name, plug.function.description, plug.function.options) for plug in self._commands
        )
        return sorted(found, key=lambda command: command.name)

    def open_to(self, sender: Sender, is_approver: bool, *, is_guest: bool) -> list[Command]:
        routes = {plug.name: plug.function for plug in self._commands}
        return [
            command
            for command in self.commands
            if (route := routes[command.name]).who.includes(sender, is_approver)
            and (route.for_guests or not is_guest)
        ]

    async def handle(self, interaction: Interaction) -> None:
        """Run its handler, and acknowledge it in time even if the handler is slow."""
        work = asyncio.ensure_future(self._run(interaction))
        try:
            await asyncio.wait([work], timeout=interaction.acknowledge_after)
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
        if interaction.server_id not in (None, self.config().team.server):
            raise CounselError("This bot serves another server.")
        is_command = interaction.is_command
        plug = (
            self._commands.get(interaction.subcommand)
            if is_command
            else self._components.get(interaction.prefix)
        )
        if plug is None:
            raise CounselError("This is no longer in use.")
        route = plug.function
        if route.who is not Who.ANYONE:
            user_id, roles = interaction.user_id, interaction.roles
            if route.who is Who.APPROVER and not roles:
                roles = await self.access.chat.directory.roles_of(user_id)
            sender = await self.access.standing(user_id, roles or None, in_dm=interaction.is_in_dm)
            if not route.who.includes(sender, self.config().is_approver(user_id, roles)):
                log("refused", "Refused a command or click", user_id=interaction.user_id)
                raise CounselError(f"Only {route.who.value} can do that.")
        if is_command:
            interaction.audience = await self.access.audiences.learn(interaction.chat_id)
        else:
            interaction.audience = self.access.audiences.of(interaction.chat_id)
        if interaction.audience.is_guest and not route.for_guests:
            raise CounselError("Only a listed person can do that.")
        return route
