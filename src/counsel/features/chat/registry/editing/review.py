"""Judges a draft against the registry as it would be afterwards. It looks only at what the draft touches."""

import asyncio
from collections.abc import Callable, Iterable
from dataclasses import replace

from counsel.config.yamlfile import Location
from counsel.core.errors import CounselError
from counsel.features.chat.registry import limits, program
from counsel.features.chat.registry.definitions import widgets
from counsel.features.chat.registry.definitions.fields import Mode, Unlined
from counsel.features.chat.registry.editing.checking import Names, Shape, components_of
from counsel.features.chat.registry.editing.drafts import Draft, refuse
from counsel.features.chat.registry.kinds import KINDS
from counsel.features.chat.registry.parts import Parts
from counsel.features.chat.registry.program import Op
from counsel.features.chat.registry.server import Server
from counsel.features.chat.registry.storage.store import Stored, hint
from counsel.features.triggers.schedules.timetable import Timetable
from counsel.features.triggers.schedules.timing import Timing

_MOST_HINTS = 5


def closure(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> list[str]:
    found = list(seen := dict.fromkeys(start))
    for ref in found:
        for other in neighbours(ref):
            if other not in seen:
                seen[other] = None
                found.append(other)
    return found


class Review:
    def __init__(self, parts: Parts, draft: Draft) -> None:
        self._parts, self._store, self._draft = parts, parts.store, draft
        self._server = Server(parts.runtime)
        self._problems: list[str] = []
        self._after: dict[str, Stored | None] = {
            ref: None if body is None else Stored(ref, body) for ref, body in draft.bodies.items()
        }
        self.before = {ref: self._store.get(ref) for ref in draft.bodies}
        self.uses: dict[str, dict[str, Location]] = {}
        self.changes: dict[str, Stored | None] = {}
        self.dangers: list[str] = []  # what an owner must confirm
        self.versions: dict[str, int] = {}  # of all that those depend on

    def find(self, ref: str) -> Stored | None:
        if ref not in self._after:
            self._after[ref] = self._store.get(ref)
        return self._after[ref]

    async def run(self) -> "Review":
        """Raises with every problem. It pauses after each entry, so that clicks are answered meanwhile."""
        self._check_room()
        for check in (self._check_shape, self._check_uses):
            for ref in self._draft.bodies:
                check(ref)
                await asyncio.sleep(0)
            refuse(self._problems)
        users = [user for ref in self._draft.bodies for user in self._users(ref)]
        affected = closure([*self._draft.bodies, *users], self._callers)
        # Actions come first, so that a fault is reported once, where it is.
        for are_actions in (True, False):
            for entry in filter(None, map(self.find, affected)):
                if (entry.section == "actions") == are_actions:
                    await self._check_flow(entry)
                    await asyncio.sleep(0)
            refuse(self._problems)
        self._weigh()
        return self

    def _say(self, ref: str, at: Location, problem: str) -> None:
        document, prefix = self._draft.sources.get(ref) or (Unlined(), (ref,))
        self._problems.append(f"{document.where((*prefix, *at))}: {problem}")

    def _users(self, ref: str) -> list[str]:
        """Those in the draft are looked at anyway."""
        return [user for user in self._store.users_of(ref) if user not in self._draft.bodies]

    def _callers(self, ref: str) -> list[str]:
        return self._users(ref) if ref.startswith("actions/") else []

    def _check_room(self) -> None:
        for section, limit in ((None, limits.ENTRIES), ("triggers", limits.TRIGGERS)):
            refs = [ref for ref in self._draft.bodies if ref.startswith(section or "")]
            more = sum(bool(self._after[ref]) - bool(self.before[ref]) for ref in refs)
            if more > 0 and self._store.count(section) + more > limit:
                refuse([f"The registry holds {limit} {section or 'entries'} at most. Delete some first."])

    def _check_shape(self, ref: str) -> None:
        if (entry := self.find(ref)) is None:
            return
        shape = Shape(self._draft.sources.get(ref) or (Unlined(), (ref,)))
        shape.read(entry.section, entry.body)
        self._problems += shape.problems
        self.uses[ref] = shape.uses
        redactor = self._parts.runtime.redactor
        if redactor.mask_json(entry.body) != entry.body:
            self._say(ref, (), "holds one of the agent's secrets. Remove it.")

    def _check_uses(self, ref: str) -> None:
        entry, old = self.find(ref), self.before[ref]
        if entry is None:
            if users := self._users(ref):
                self._say(ref, (), f"is used by {', '.join(users[:10])}. Change or delete those too.")
            return
        for used, at in self.uses[ref].items():
            if self.find(used) is None:
                section, _, key = used.partition("/")
                self._say(ref, at, f"there is no {section[:-1]} {key}. {self._near(section, key)}")
        if isinstance(entry.entry, Timing) and entry.is_enabled and (not old or old.body != entry.body):
            try:
                Timetable(self._parts.runtime, "").require_future(entry.entry)
            except CounselError as error:
                self._say(ref, (), str(error))

    def _near(self, section: str, key: str) -> str:
        if len(self._problems) > _MOST_HINTS:
            return ""
        refs = {*(entry.ref for entry in self._store.section(section)), *self._draft.bodies}
        known = [ref.partition("/")[2] for ref in refs if ref.startswith(section) and self.find(ref)]
        return hint(key, known) or "Add it in the same save."

    async def _check_flow(self, entry: Stored) -> None:
        try:
            ops = program.lay_out(entry, self.find)
        except CounselError as error:
            self._say(entry.ref, (), str(error))
            return
        names, confirmed = Names(entry), {}
        for op in ops:
            via = "" if op.ref == entry.ref else f"when {entry.ref} runs it: "
            for at, problem in names.problems(op):
                self._say(op.ref, at, via + problem)
            if op.op == "do" and op.ref == entry.ref and (text := await self._check_step(op, names)):
                confirmed[program.mark(op.at)] = text
            names.pass_over(op)
        if entry.ref in self._draft.bodies and confirmed:
            self._after[entry.ref] = replace(entry, confirmed=confirmed)

    async def _check_step(self, op: Op, names: Names) -> str:
        """Returns what is destructive about it."""
        kind = KINDS[op.kind]
        params = kind.parse(kind.implied | op.params, Mode.SAVING)
        shown = [found.entry for key in components_of(params) if (found := self.find(f"components/{key}"))]
        try:
            widgets.form(shown[0]) if op.kind == "modal_open" else widgets.rows(shown)
        except CounselError as error:
            self._say(op.ref, op.at, str(error))
        dangers = await kind.dangers(self._server, params)
        return "; ".join(
            d.text for d in dangers if not (d.target and (op.is_own or names.is_made_here(d.target)))
        )

    def _weigh(self) -> None:
        """A change is destructive if it, or a flow that calls it, can reach a destructive step."""
        for ref, old in self.before.items():
            new = self.find(ref)
            if (old and (old.body, old.confirmed.keys())) != (new and (new.body, new.confirmed.keys())):
                self.changes[ref] = new
        live = [ref for ref, new in self.changes.items() if new and new.is_enabled]
        reached = closure(
            # Also callers that the draft repeats unchanged, which `_callers` leaves out.
            closure(live, lambda ref: self._store.users_of(ref) if ref.startswith("actions/") else []),
            lambda ref: self.uses[ref] if ref in self.uses else self._store.used_by(ref),
        )
        for entry in filter(None, map(self.find, reached)):
            self.dangers += [f"{entry.ref} {text}" for text in entry.confirmed.values()]
            self.versions[entry.ref] = entry.version
        self.versions |= {ref: old.version if old else 0 for ref, old in self.before.items()}
