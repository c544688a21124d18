"""What a tool or a plan can do: one action kind, a save, a run, or a restore."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from pydantic import Field

from counsel.config.problems import suggest
from counsel.config.values import Id, Section
from counsel.core.audiences import HIDDEN
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry import program
from counsel.features.chat.registry.definitions import origins
from counsel.features.chat.registry.definitions.fields import Key, Mode, Unlined, Value, parse
from counsel.features.chat.registry.editing import drafts
from counsel.features.chat.registry.editing.checking import components_of
from counsel.features.chat.registry.editing.editor import Editor
from counsel.features.chat.registry.editing.review import Review, closure
from counsel.features.chat.registry.kinds import KINDS, Kind
from counsel.features.chat.registry.operating.restore import LOST, Restore
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.program import Op
from counsel.features.chat.registry.run import Run, State
from counsel.features.chat.registry.running.executor import Executor
from counsel.features.chat.registry.server import Server, label, sort_of
from counsel.features.chat.registry.storage import snapshots

CHANGED = "What this plan is about has changed since it was made, so nothing was done. Make a new plan."


@dataclass(frozen=True)
class Proposal:
    """An operation, as things stand now."""

    lines: list[str]
    basis: object  # what must still be so when it is carried out
    carry_out: Callable[[str, str], Awaitable[Json]]  # given who and why
    attachment: str = ""


class Restoring(Section):
    snapshot_id: int = Field(ge=0, lt=1 << 62)


class Running(Section):
    action: Key
    channel_id: Id | None = None
    user_id: Id | None = None
    args: dict[Key, Value] = Field(default_factory=dict)


class Operations:
    def __init__(self, parts: Parts, executor: Executor, editor: Editor) -> None:
        self._parts, self._executor, self._editor = parts, executor, editor

    async def propose(self, name: str, params: Json) -> Proposal:
        others = {"registry_save": self._save, "registry_run": self._run, "snapshot_restore": self._restore}
        if name in others:
            return await others[name](params)
        return await self._single(_direct(name, *others), params)

    async def change(self, name: str, params: Json, who: str, why: str, *, confirmed: bool = False) -> Json:
        behind = self._dangers_behind(_direct(name).parse(params, Mode.LITERAL))
        if behind and not confirmed:
            raise CounselError(f"This needs an owner, since {'; '.join(behind)}. Call plan with the same.")
        op = Op("do", params, kind=name, is_literal=True, is_confirmed=confirmed)
        what = f"{name} {json.dumps(params, ensure_ascii=False)}"
        return (await self._attend(self._executor.begin([op], State(name, {}), who, what, why))).result

    async def staged(self, running: Running) -> tuple[list[Op], State, list[str]]:
        """A run that has not begun, and what is destructive in it or in the components that it posts."""
        runtime, store = self._parts.runtime, self._parts.store
        entry = store.get(store.find(f"actions/{running.action}"))
        assert entry
        chat = await runtime.access.reach(running.channel_id) if running.channel_id else None
        known = origins.of_server(runtime) | origins.of_channel(
            runtime, running.channel_id, chat.name if chat else None
        )
        if running.user_id:
            if (member := await Server(runtime).member(running.user_id)) is None:
                raise CounselError(f"{running.user_id} is not a member of the server.")
            known |= origins.of_user(member["user"], member)
        dangers = self._dangers_from([entry.ref])
        return program.lay_out(entry, store.get), State(entry.ref, known, args=[running.args]), dangers

    async def run(self, ops: list[Op], state: State, who: str, why: str) -> Json:
        run = await self._attend(self._executor.begin(ops, state, who, f"run {state.source}", why))
        return {"run": run.id, "outcome": run.outcome, "steps": run.state.log}

    def _dangers_from(self, refs: list[str]) -> list[str]:
        store = self._parts.store
        reached = filter(None, map(store.get, closure(refs, store.used_by)))
        return [f"{at.ref} v{at.version} {text}" for at in reached for text in at.confirmed.values()]

    def _dangers_behind(self, params: object) -> list[str]:
        """A confirmed button may act on wherever it is posted, so posting it needs an owner too."""
        return self._dangers_from([f"components/{key}" for key in components_of(params)])

    async def _attend(self, run: Run) -> Run:
        run.is_attended = True
        # The end of a turn must not cut a step off.
        await asyncio.shield(self._parts.runtime.jobs.background(self._executor.drive(run)))
        run.is_attended = False
        if run.outcome not in ("done", "waiting"):
            before = f" Before that: {'; '.join(run.state.log)}." if run.state.log else ""
            raise CounselError(f"Run {run.id} {run.outcome}{before}")
        return run

    async def _single(self, kind: Kind, raw: Json) -> Proposal:
        server, params = Server(self._parts.runtime), kind.parse(raw, Mode.LITERAL)
        lines = [f"{kind.name} {json.dumps(raw, ensure_ascii=False)}"]
        lines += [f"This {danger.text}." for danger in await kind.dangers(server, params)]
        lines += [f"By its components, {danger}." for danger in self._dangers_behind(params)]
        basis: list[Any] = []
        if kind.target == "message_id":
            message = await server.target(kind.target, params)
            basis = [message["content"], message.get("edited_timestamp")]
            # The card and the log have other readers than that channel.
            text = (
                shorten(basis[0], 300)
                if server.runtime.audiences.is_public(message["channel_id"])
                else HIDDEN
            )
            lines.append(f"It cannot come back. {message['author']['username']} wrote: {text}")
        elif kind.target:
            thing = await server.target(kind.target, params)
            touched = await snapshots.touched(server, thing, deleting=kind.deletes)
            basis = [{item["id"]: snapshots.settings(item) for item in touched}]
            lines.append(f"The target is the {label(thing)}. A snapshot is stored first.")
            if kind.deletes:
                lines.append(f"What cannot come back: {LOST[sort_of(thing)]}.")
            if kind.deletes and thing["id"] == self._parts.runtime.config.agent.home_channel:
                lines.append("It is this agent's home channel.")
        elif role_id := getattr(params, "role_id", None):
            basis = [snapshots.settings(await server.role(role_id))]
        return Proposal(
            lines, [basis, lines], lambda who, why: self.change(kind.name, raw, who, why, confirmed=True)
        )

    def draft(self, params: Json) -> drafts.Draft:
        """From the sections, and `delete` with a list of keys."""
        sections, doomed = dict(params), params.get("delete", [])
        sections.pop("delete", None)
        if not isinstance(doomed, list):
            raise CounselError("delete: expected a list of keys.")
        draft = drafts.read(Unlined(sections))
        for ref in (self._parts.store.find(str(key)) for key in doomed):
            if draft.bodies.setdefault(ref, None) is not None:
                raise CounselError(f"{ref} is both saved and deleted. Choose one.")
        return draft

    async def _save(self, params: Json) -> Proposal:
        draft = self.draft(params)
        review = await self._editor.review(draft)

        def basis(found: Review) -> object:
            return [found.dangers, found.versions]

        async def carry_out(who: str, why: str) -> Json:
            result = await self._editor.save(draft, who, why, lambda again: basis(again) == basis(review))
            if "needs_confirmation" in result:
                raise CounselError(CHANGED)
            return result

        changes = ", ".join(f"{'save' if new else 'delete'} {ref}" for ref, new in review.changes.items())
        lines = [
            f"In the registry: {shorten(changes, 600) or 'no change'}. The attached file has the entries."
        ]
        lines += [f"From then on, without asking again, {danger}." for danger in review.dangers]
        text = drafts.as_yaml({ref: new.body for ref, new in review.changes.items() if new})
        return Proposal(lines, basis(review), carry_out, text)

    async def _run(self, params: Json) -> Proposal:
        ops, state, dangers = await self.staged(parse(Running, params, Mode.LITERAL))
        lines = [f"Run {json.dumps(params, ensure_ascii=False)}", *(f"{danger}." for danger in dangers)]
        return Proposal(lines, [lines, list(map(vars, ops))], lambda who, why: self.run(ops, state, who, why))

    async def _restore(self, params: Json) -> Proposal:
        snapshot_id = parse(Restoring, params, Mode.LITERAL).snapshot_id
        restore = Restore(self._parts, snapshot_id)
        difference = await restore.compare()
        lost = [f"What cannot come back of {item}." for item in difference.lost]
        if not difference.work:
            raise CounselError(" ".join([f"There is nothing to restore from snapshot {snapshot_id}.", *lost]))
        lines = [f"Restore snapshot {snapshot_id}:", *difference.lines, *lost]

        async def carry_out(_who: str, _why: str) -> Json:
            return await restore.carry_out(difference)

        return Proposal(lines, lines, carry_out)


def _direct(name: str, *others: str) -> Kind:
    """Those that make sense outside a flow."""
    kinds = {k: kind for k, kind in KINDS.items() if not kind.needs_click and k not in ("wait", "wake_agent")}
    if name not in kinds:
        raise CounselError(f"That kind cannot be used here. {suggest(name[:80], [*kinds, *others])}")
    return kinds[name]
