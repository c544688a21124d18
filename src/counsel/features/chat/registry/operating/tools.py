"""The model's tools. None is in the everyday prompt, and none can confirm anything."""

import inspect
import json
from pathlib import Path
from typing import Any

from counsel.core.audiences import HIDDEN, TEAM, may_read
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions.entries import SECTIONS
from counsel.features.chat.registry.definitions.fields import Mode, parse
from counsel.features.chat.registry.editing import drafts
from counsel.features.chat.registry.editing.editor import Editor
from counsel.features.chat.registry.kinds import KINDS, Kind
from counsel.features.chat.registry.operating.operations import Operations, Running
from counsel.features.chat.registry.operating.plans import Plans
from counsel.features.chat.registry.operating.reading import Reading, What, describe_server
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.run import Run
from counsel.features.chat.registry.running.rehearsal import rehearse
from counsel.features.chat.registry.server import Server
from counsel.runtime.tools import Caller

OPERATOR = "operator"


def signature(kind: Kind) -> str:
    def shown(name: str, default: object) -> str:
        return name if default is ... else f"{name}={default}" if name in kind.implied else f"{name}?"

    gives = f" → {', '.join(kind.gives)}" if kind.gives else ""
    return f"{kind.name}({', '.join(shown(*item) for item in kind.parameters.items())}){gives}"


class Tools:
    def __init__(
        self, parts: Parts, editor: Editor, operations: Operations, plans: Plans, reading: Reading
    ) -> None:
        self._parts, self._editor, self._operations = parts, editor, operations
        self._plans, self._reading = plans, reading

    def registry_guide(self, recipe: str | None = None) -> str:
        """Read first: how to build buttons, forms, triggers and schedules, and change channels and roles.

        recipe: show that ready-made flow.
        """
        if recipe:
            drafts.recipe(recipe)
            return drafts.RECIPES[recipe].read_text("utf-8")
        kinds = "\n".join(f"- {signature(kind)}: {inspect.getdoc(kind.function)}" for kind in KINDS.values())
        guide = Path(__file__).parents[1].joinpath("guide.md").read_text("utf-8")
        return guide.replace("$KINDS", kinds).replace("$RECIPES", ", ".join(drafts.RECIPES))

    def registry_read(self, caller: Caller, what: What = "list", key: str = "", limit: int = 50) -> Any:
        """Read the registry. show and history need `key`, and the others take it as a filter."""
        caller.require_listed()
        return self._reading.read(what, key, min(limit, 500))

    async def registry_save(
        self,
        caller: Caller,
        actions: list[Json] | None = None,
        components: list[Json] | None = None,
        triggers: list[Json] | None = None,
        schedules: list[Json] | None = None,
        delete: list[str] | None = None,
        recipe: str | None = None,
        rollback: str | None = None,
        version: int | None = None,
        why: str = "",
    ) -> Json:
        """Add, replace or delete entries, all or none. They are live at once. See registry_guide.

        Or save a `recipe`, or `rollback` one key to `version` (default: the one before).
        """
        listed = zip((*SECTIONS, "delete"), (actions, components, triggers, schedules, delete), strict=True)
        params: Json = {name: value for name, value in listed if value}
        if sum(map(bool, (params, recipe, rollback))) != 1:
            raise CounselError("Give one of these: entries to save or delete, a recipe, or a rollback.")
        self._require_to_leave(caller)
        if recipe:
            params, why = drafts.recipe(recipe).data, why or f"the recipe {recipe}"
        elif rollback:
            draft, reason = self._editor.rolled_back(drafts.plain(rollback), version)
            [(ref, body)], why = draft.bodies.items(), f"{reason}: {why}".removesuffix(": ")
            params = {ref.partition("/")[0]: [body]} if body else {"delete": [ref]}
        draft, who = self._operations.draft(drafts.plain(params)), self._who(caller)
        result = await self._editor.save(draft, who, why, lambda review: not review.dangers)
        if "needs_confirmation" in result:
            return {"saved": False, **await self._plans.make("registry_save", params, caller, who, why)}
        return result

    async def registry_run(
        self,
        caller: Caller,
        action: str,
        channel_id: str | None = None,
        user_id: str | None = None,
        args: dict[str, str] | None = None,
        dry_run: bool = False,
        values: dict[str, str] | None = None,
        why: str = "",
    ) -> Json:
        """Run a saved action now, as if in `channel_id` (default: this chat) and by `user_id`.

        dry_run: only show what it would do; `values` then stands in for any name, like {"form.topic": "x"}.
        """
        caller.require_listed()
        channel_id = channel_id or self._parts.runtime.access.where_people_see(caller.chat_id)
        params = drafts.plain(
            {"action": action, "channel_id": channel_id, "user_id": user_id, "args": args or {}}
        )
        ops, state, dangers = await self._operations.staged(parse(Running, params, Mode.LITERAL))
        if dry_run:
            state.values |= drafts.plain(values or {})
            return await rehearse(Run(self._parts, 0, ops, state))
        if values:
            raise CounselError("`values` is for a dry run. Pass `args` to a real one.")
        if dangers:
            again = f'plan("registry_run", {json.dumps(params)})'
            raise CounselError(f"This needs an owner, since {'; '.join(dangers)}. Call {again}.")
        self._require_to_leave(caller)
        return await self._operations.run(ops, state, self._who(caller), why)

    async def guild_snapshot(self, caller: Caller, save: bool = False) -> Json:
        """The server's channels, roles and permissions, with their ids. save: also store them, to restore."""
        caller.require_listed()
        runtime = self._parts.runtime
        found = await describe_server(server := Server(runtime))
        for channel in found["channels"]:
            if "topic" in channel and not may_read(caller.audience, runtime.audiences.of(channel["id"])):
                channel["topic"] = HIDDEN
        if save:
            things = [*(await server.roles()).values(), *(await server.channels()).values()]
            found["snapshot_id"] = self._parts.snapshots.add("nothing: the whole server", things)
        return found

    async def guild_change(self, caller: Caller, kind: str, params: Json, why: str = "") -> Json:
        """Do one action kind now, such as channel_create or role_edit. A destructive one needs `plan`."""
        self._require_to_leave(caller)
        return await self._operations.change(kind, drafts.plain(params), self._who(caller), why) or {
            "done": kind
        }

    async def plan(self, caller: Caller, kind: str, params: Json, why: str = "") -> Json:
        """Describe a destructive operation and ask an owner to confirm it. Returns a token for `apply`.

        kind: an action kind such as channel_delete, or snapshot_restore, registry_save or registry_run.
        """
        self._require_to_leave(caller)
        return await self._plans.make(kind, params, caller, self._who(caller), why)

    async def apply(self, caller: Caller, token: str) -> Json:
        """Carry out a plan that an owner has confirmed. A token works once."""
        caller.require_listed()
        return await self._plans.apply(token, self._who(caller))

    def _require_to_leave(self, caller: Caller) -> None:
        """The registry and its log are the team's, so every argument of a change leaves a private chat."""
        tool, arguments = caller.call
        text = json.dumps(arguments, indent=1, ensure_ascii=False)
        self._parts.runtime.sharing.require(
            caller, TEAM, f"call `{tool}` with this, which the team can read", text
        )

    def _who(self, caller: Caller) -> str:
        if caller.is_operator:
            return OPERATOR
        name, wakes = self._parts.runtime.config.name, caller.turn.wakes if caller.turn else []
        askers = {f"{w.meta.get('user', '')} ({w.user_id})" if w.user_id else w.source.cause for w in wakes}
        return f"{name}, for {', '.join(sorted(askers))}" if askers else name
