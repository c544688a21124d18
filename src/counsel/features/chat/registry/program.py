"""Lays an action out, with all that it calls, as one list of operations.

A run keeps its own copy and a place in it, so it can stop anywhere and is untouched by later saves.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from counsel.config.yamlfile import Location
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry import limits
from counsel.features.chat.registry.definitions.entries import Guarded, If, InOrder, Starter, Step
from counsel.features.chat.registry.definitions.fields import Mode, parse
from counsel.features.chat.registry.storage.store import Stored

Finder = Callable[[str], Stored | None]


@dataclass
class Op:
    """`unless` and `skip` jump to `to`. `enter` and `leave` bracket a call, for its args."""

    op: Literal["do", "require", "unless", "skip", "enter", "leave"]
    params: Json = field(default_factory=dict)  # or the requirement, or the args
    ref: str = ""
    at: Location = ()  # in that entry
    kind: str = ""
    name: str | None = None
    refusal: str = ""
    to: int = 0
    is_optional: bool = False
    is_own: bool = False
    is_confirmed: bool = False
    is_literal: bool = False


def mark(at: Location) -> str:
    return ".".join(map(str, at))


def lay_out(entry: Stored, find: Finder) -> list[Op]:
    layout = _Layout(find)
    if isinstance(starter := entry.entry, Starter):
        layout.guard(starter, entry.body, entry, ())
        layout.call(entry.body, entry, (), ())
    else:
        layout.step(entry.body, entry, (), (entry.ref,))
    return layout.ops


class _Layout:
    """`above` has an item for each level of nesting: the ref of a called action, or else nothing."""

    def __init__(self, find: Finder) -> None:
        self._find = find
        self._steps = 0
        self.ops: list[Op] = []

    def guard(self, guarded: Guarded, raw: Json, entry: Stored, at: Location) -> None:
        if guarded.requires:
            self.ops.append(
                Op("require", raw["requires"], entry.ref, (*at, "requires"), refusal=guarded.refusal)
            )

    def call(self, raw: Json, entry: Stored, at: Location, above: tuple[str, ...]) -> None:
        ref = f"actions/{raw['action']}"
        if ref in above:
            circle = " > ".join(filter(None, (*above[above.index(ref) :], ref)))
            raise CounselError(f"the calls go in a circle: {circle}. To repeat work, use a schedule.")
        if (called := self._find(ref)) is None:
            raise CounselError(f"there is no {ref}.")
        self.ops.append(Op("enter", raw.get("args", {}), entry.ref, (*at, "args")))
        self.step(called.body, called, (), (*above, ref))
        self.ops.append(Op("leave"))

    def step(self, raw: Json, entry: Stored, at: Location, above: tuple[str, ...]) -> None:
        self._steps += 1
        if self._steps > limits.STEPS:
            raise CounselError(
                f"has more than {limits.STEPS} steps, counting all that it calls. Split it up."
            )
        if len(above) > limits.DEPTH:
            raise CounselError(f"nests sequence, if and call more than {limits.DEPTH} deep. Flatten it.")
        step = parse(Step, raw, Mode.SAVING) if at else entry.entry
        assert isinstance(step, Step)
        self.guard(step, raw, entry, at)
        inside = (*at, "params")

        def block(steps: list[Json], key: str) -> None:
            for index, inner in enumerate(steps):
                self.step(inner, entry, (*inside, key, index), (*above, ""))

        if step.kind == "sequence":
            block(parse(InOrder, step.params, Mode.SAVING).steps, "steps")
        elif step.kind == "call":
            self.call(step.params, entry, inside, above)
        elif step.kind == "if":
            branches = parse(If, step.params, Mode.SAVING)
            self.ops.append(test := Op("unless", step.params["condition"], entry.ref, (*inside, "condition")))
            block(branches.then, "then")
            self.ops.append(skip := Op("skip"))
            test.to = len(self.ops)
            block(branches.else_, "else")
            skip.to = len(self.ops)
        else:
            op = Op("do", step.params, entry.ref, inside, step.kind, step.name)
            op.is_optional, op.is_own, op.is_confirmed = (
                step.optional,
                step.own,
                mark(inside) in entry.confirmed,
            )
            self.ops.append(op)
