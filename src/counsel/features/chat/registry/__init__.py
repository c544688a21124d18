"""Discord behaviour as data, changed live. An agent without `manage_server` loads only this file."""

from functools import partial
from typing import TYPE_CHECKING, Any

from counsel.claude.spec import SessionSpec
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ClockWentBack, Ready, Reloaded

if TYPE_CHECKING:
    from counsel.features.chat.registry.service import Registry

_PROMPT = "To automate or change the server, load registry_guide."
_TIMERS = ("registry_wait", "registry_schedule", "registry_tidy")


def setup(runtime: Runtime) -> None:
    loaded: list[Registry] = []

    def registry() -> "Registry | None":
        """A reload can turn it on or off."""
        if not runtime.config.agent.manage_server:
            return None
        if not loaded:
            from counsel.features.chat.registry.service import Registry

            loaded.append(Registry(runtime))
        return loaded[0]

    def refresh(event: object) -> None:
        registry()
        for found in loaded:
            from counsel.chat.discord.adapter import Discord

            if isinstance(event, Reloaded):
                runtime.jobs.background(found.triggers.ask_for_intent())
            if Discord.of(runtime.chat).gateway.guild:
                found.refresh()

    async def fire(timer: str, key: str, data: Json) -> None:
        if found := registry():
            await found.timers[timer](key, data)

    def control(verb: str, arguments: Json) -> Any:
        name = runtime.config.name
        if (found := registry()) is None:
            raise CounselError(
                f"{name} has no registry. Set `manage_server: true` with: counselctl edit {name}"
            )
        return found.control[verb](**arguments)

    def add_prompt(spec: SessionSpec, _session: Session) -> None:
        if registry():
            spec.prompt.append(_PROMPT)

    registry()
    for timer in _TIMERS:
        runtime.timers.on(timer, partial(fire, timer))
    runtime.signals.on(Ready, refresh)
    runtime.signals.on(ClockWentBack, refresh)
    runtime.signals.on(Reloaded, refresh)
    runtime.plugs.session_setup.add("registry", add_prompt)
    runtime.plugs.control.add("registry", control)
