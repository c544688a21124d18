"""Wires the registry into a runtime. Importing this loads RE2 and every action kind."""

import asyncio
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import Any

from counsel.chat.discord.listener import GatewayEvent
from counsel.control.records import FeatureStatus, RegistryState
from counsel.core import clock
from counsel.core.errors import CounselError
from counsel.core.limits import DAY
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import widgets
from counsel.features.chat.registry.editing import drafts
from counsel.features.chat.registry.editing.editor import Editor
from counsel.features.chat.registry.operating import plans
from counsel.features.chat.registry.operating.operations import Operations
from counsel.features.chat.registry.operating.reading import Reading
from counsel.features.chat.registry.operating.tools import OPERATOR, Tools
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.running import executor
from counsel.features.chat.registry.starting import timed
from counsel.features.chat.registry.starting.clicks import GONE, Clicks
from counsel.features.chat.registry.starting.triggers import Triggers
from counsel.features.chat.registry.storage.values import Scope
from counsel.runtime.interactions import Who
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import MessageSeen

_TIDY = "registry_tidy"
_DELETIONS = {
    "CHANNEL_DELETE": "id",
    "THREAD_DELETE": "id",
    "GUILD_ROLE_DELETE": "role_id",
    "MESSAGE_DELETE": "id",
}


class Registry:
    def __init__(self, runtime: Runtime) -> None:
        runtime.db.migrate("registry", Path(__file__).with_name("migrations"))
        self._runtime = runtime
        self.parts = parts = Parts(runtime)
        self.executor = executor.Executor(parts)
        self.clicks = Clicks(parts, self.executor)
        self.triggers = Triggers(parts, self.executor)
        self.timed = timed.Timed(parts, self.executor)
        self.editor = Editor(parts, self.triggers, self.timed)
        self.operations = Operations(parts, self.executor, self.editor)
        self.plans = plans.Plans(parts, self.operations)
        self.reading = Reading(parts, self.timed)
        self.timers = {
            executor.TIMER: self.executor.resume,
            timed.TIMER: self.timed.fall_due,
            _TIDY: self._tidy,
        }
        self.control: dict[str, Callable[..., Any]] = {
            "read": self.reading.read,
            "import": self._import,
            "recipe": self._recipe,
            "delete": self._delete,
            "rollback": self._rollback,
            "answer": self._answer,
        }
        self._plug_in(Tools(parts, self.editor, self.operations, self.plans, self.reading))

    def _plug_in(self, tools: Tools) -> None:
        runtime, parts = self._runtime, self.parts
        for reads in (tools.registry_guide, tools.registry_read, tools.guild_snapshot):
            runtime.tools.add(reads, is_repeatable=True, when=lambda: parts.is_on)
        for confirmed in (tools.plan, tools.apply):  # an owner is asked anyway
            runtime.tools.add(confirmed, when=lambda: parts.is_on)
        for changes in (tools.registry_save, tools.registry_run, tools.guild_change):
            runtime.tools.add(changes, needs_approval=True, when=lambda: parts.is_on)
        runtime.interactions.component(widgets.PREFIX, self._while_on(self.clicks.handle), who=Who.ANYONE)
        runtime.interactions.component(plans.PREFIX, self._while_on(self.plans.on_click), who=Who.OWNER)
        runtime.signals.on(MessageSeen, self.triggers.on_message)
        runtime.signals.on(GatewayEvent, self.triggers.on_event)
        runtime.signals.on(GatewayEvent, self._forget_deleted)
        runtime.plugs.services.add("registry", self.triggers.ask_for_intent)  # before the first connection
        runtime.plugs.health_checks.add("registry", self.triggers.members.problem)
        runtime.plugs.awaiting.add(
            "plans", lambda chat_id: any(plan["chat_id"] == chat_id for plan in self.plans.open())
        )
        runtime.plugs.status.add("registry", lambda: FeatureStatus(registry=self._status()))

    def refresh(self) -> None:
        """After a start or a reload."""
        runtime = self._runtime
        if self.parts.is_on:
            self.executor.recover()
            self.timed.refresh()
            if runtime.timers.due_at(_TIDY, "") is None:
                runtime.timers.set(_TIDY, "", clock.now() + DAY)

    def _while_on(self, handler: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(handler)
        def guarded(*arguments: Any) -> Any:
            if not self.parts.is_on:
                raise CounselError(GONE)
            return handler(*arguments)

        return guarded

    def _status(self) -> RegistryState:
        return {
            "entries": self.parts.store.count(),
            "unfinished_runs": self._runtime.db.value("SELECT count(*) FROM registry_runs"),
            "open_plans": len(self.plans.open()),
            "tracks_roles": self.triggers.members.are_known,
        }

    def _forget_deleted(self, event: GatewayEvent) -> None:
        if key := _DELETIONS.get(event.name):
            self.parts.values.clear(
                Scope.ONCE if event.name == "MESSAGE_DELETE" else Scope.MADE, event.data[key]
            )

    async def _tidy(self, _key: str, _data: Json) -> None:
        self.parts.prune()
        self._runtime.timers.set(_TIDY, "", clock.now() + DAY)

    async def _save(self, draft: drafts.Draft, why: str, confirmed: bool) -> Json:
        return await self.editor.save(draft, OPERATOR, why, lambda review: confirmed or not review.dangers)

    async def _import(self, source: str, name: str, why: str, confirmed: bool) -> Json:
        draft = await asyncio.to_thread(drafts.from_yaml, source, name)
        return await self._save(draft, why or f"import of {name}", confirmed)

    async def _recipe(self, recipe: str, confirmed: bool) -> Json:
        return await self._save(drafts.read(drafts.recipe(recipe)), f"the recipe {recipe}", confirmed)

    async def _delete(self, keys: list[str], why: str, confirmed: bool) -> Json:
        return await self._save(self.operations.draft({"delete": keys}), why, confirmed)

    async def _rollback(self, key: str, version: int | None, confirmed: bool) -> Json:
        return await self._save(*self.editor.rolled_back(key, version), confirmed)

    def _answer(self, token: str, confirmed: bool) -> str:
        return self.plans.answer(token, OPERATOR, confirmed=confirmed)
