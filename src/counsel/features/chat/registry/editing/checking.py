"""Finds what is wrong with an entry before it is saved: first in itself, then in its flow."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel, ValidationError

from counsel.config.problems import Source, explain, suggest
from counsel.config.yamlfile import Location, texts_in
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import entries, origins, templates, widgets
from counsel.features.chat.registry.definitions.entries import CONTROL, Modal, Starter, Step
from counsel.features.chat.registry.definitions.fields import Mode, parse
from counsel.features.chat.registry.definitions.requirements import Requirement
from counsel.features.chat.registry.kinds import KINDS
from counsel.features.chat.registry.program import Op
from counsel.features.chat.registry.storage.store import Stored, hint

_ROOTS = frozenset({*origins.FIXED, *origins.OPEN, "created"})
_NOT_A_TEMPLATE = (
    "templates only look values up: {{user.name}} or {{form.note|fallback}}. For {{ itself, write {{{{."
)


@dataclass
class Shape:
    """What one entry is, looked at alone."""

    source: Source
    problems: list[str] = field(default_factory=list)
    uses: dict[str, Location] = field(default_factory=dict)

    def say(self, at: Location, problem: str) -> None:
        document, prefix = self.source
        self.problems.append(f"{document.where((*prefix, *at))}: {problem}")

    def read(self, section: str, body: Json) -> None:
        if (model := entries.model_for(section, body)) is None:
            self.say(("type",), f"unknown type. {suggest(str(body['type']), entries.COMPONENTS)}")
        elif isinstance(entry := self._validate(model, body, ()), Step):
            self._step(entry, ())
        elif isinstance(entry, Starter):
            self.uses[f"actions/{entry.action}"] = ("action",)
            if (
                (emoji := getattr(entry, "emoji", None))
                and emoji.isascii()
                and "id" not in widgets.emoji(emoji)
            ):
                self.say(("emoji",), "write the emoji itself, like ⭐, or the server's own as <:name:id>.")

    def _validate(self, model: type[BaseModel], raw: object, at: Location) -> Any:
        document, prefix = self.source
        try:
            return model.model_validate(raw, context=Mode.SAVING)
        except ValidationError as error:
            self.problems += explain(error, model, [(document, (*prefix, *at))])
            return None

    def _step(self, step: Step, at: Location) -> None:
        inside = (*at, "params")
        if step.name in _ROOTS:
            self.say((*at, "name"), f"templates use {step.name} already. Choose another name.")
        if step.kind in CONTROL:
            for key in step.model_fields_set & {"name", "optional", "own"}:
                self.say((*at, key), f"a {step.kind} cannot have this. Put it on a step inside.")
            self._control(self._validate(CONTROL[step.kind], step.params, inside), inside)
        elif (kind := KINDS.get(step.kind)) is None:
            self.say((*at, "kind"), f"unknown kind. {suggest(step.kind[:80], [*KINDS, *CONTROL])}")
        elif params := self._validate(kind.model, kind.implied | step.params, inside):
            if problem := kind.lacks(step.params):
                self.say(inside, problem)
            self.uses |= {f"components/{key}": inside for key in components_of(params)}

    def _control(self, params: BaseModel | None, at: Location) -> None:
        if isinstance(params, entries.Call):
            self.uses[f"actions/{params.action}"] = (*at, "action")
        for key in ("steps", "then", "else_"):
            for index, raw in enumerate(getattr(params, key, ())):
                place = (*at, key.rstrip("_"), index)
                if step := self._validate(Step, raw, place):
                    self._step(step, place)


def components_of(params: Any) -> tuple[str, ...]:
    return (params.modal,) if hasattr(params, "modal") else getattr(params, "components", None) or ()


class Names:
    """Follows a flow, and knows at each operation which names its templates can use."""

    def __init__(self, entry: Stored) -> None:
        starter = entry.entry
        self._starter = starter if isinstance(starter, Starter) else None
        # What an action alone is given depends on what starts it.
        self._offered = origins.offered(self._starter) if self._starter else _ROOTS - {"created"}
        self._given: dict[str, set[str]] = {}
        self._args: list[Json] = []
        self._has_called_discord = False

    def is_made_here(self, target: str | None) -> bool:
        root, _, key = (templates.only_name(target or "") or "").partition(".")
        return key == "id" and root in self._given

    def problems(self, op: Op) -> Iterator[tuple[Location, str]]:
        params = KINDS[op.kind].implied | op.params if op.op == "do" else op.params
        texts = [*texts_in(params, op.at), ((*op.at[:-1], "refusal"), op.refusal)]
        for at, text in texts:
            if templates.is_malformed(text):
                yield at, _NOT_A_TEMPLATE
            for name, has_fallback in templates.places(text):
                if problem := self._unknown(name) or (not has_fallback and self._absent(name)):
                    yield at, f"{{{{{name}}}}} {problem}".strip()
        if op.op in ("require", "unless"):
            for root in set(_needs(parse(Requirement, op.params, Mode.SAVING))) - self._offered:
                yield op.at, f"there is no {root} here, so this could never be met."
        elif op.op == "do" and (problem := self._misplaced(op)):
            yield op.at[:-1], problem

    def pass_over(self, op: Op) -> None:
        if op.op == "enter":
            self._args.append(op.params)
        elif op.op == "leave":
            self._args.pop()
        elif op.op == "skip":  # the other branch begins afresh
            self._has_called_discord = False
        elif op.op == "do":
            kind = KINDS[op.kind]
            self._has_called_discord |= not kind.is_local or op.kind == "wait"
            for root in filter(None, (op.name, kind.makes and "created")):
                self._given.setdefault(root, set()).update(kind.gives)

    def _unknown(self, name: str) -> str | None:
        root, _, key = name.partition(".")
        keys = self._given.get(root, origins.FIXED.get(root))
        if keys is not None:
            return None if key in keys else f"is unknown. {hint(name, (f'{root}.{k}' for k in keys))}"
        if root in origins.OPEN:
            return None if key and "." not in key else f"needs one name after it, like {{{{{root}.note}}}}."
        if root == "created":
            return "has no value, since no earlier step makes anything."
        return f"is unknown, and no earlier step has that name. {hint(root, {*_ROOTS, *self._given})}"

    def _absent(self, name: str) -> str | None:
        root, _, key = name.partition(".")
        if root == "args" and self._args:
            return None if key in self._args[-1] else f"is not given. Add {key} to the caller's `args`."
        if root in self._given or root in self._offered or name in self._offered:
            return None
        return (
            f"has no value here. There are: {', '.join(sorted(self._offered))}. Give an id, or a |fallback."
        )

    def _misplaced(self, op: Op) -> str | None:
        starter = self._starter
        if KINDS[op.kind].needs_click and starter and "data" not in self._offered:
            return (
                f"{op.kind} answers a click or a form, and there is none here. Use message_send or dm_send."
            )
        if op.kind == "modal_open" and isinstance(starter, Modal):
            return "Discord lets no form answer a form. Use reply_private with a button that opens it."
        if op.kind == "modal_open" and self._has_called_discord:
            return "a form must be the first answer to a click. Put modal_open before the other steps."
        return None


def _needs(requirement: Requirement) -> Iterator[str]:
    for part in requirement.parts():
        if part.user or part.role or part.permission:
            yield "user"
        if part.channel:
            yield "channel"
        if part.cooldown:
            yield part.cooldown.per
