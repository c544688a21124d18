"""An action kind is one typed function. Its parameters, their checks and its guide entry come from that."""

import inspect
import typing
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeVar

from pydantic import BaseModel, create_model

from counsel.config.values import Section
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.features.chat.registry.definitions import templates
from counsel.features.chat.registry.definitions.fields import Mode, parse
from counsel.features.chat.registry.kinds.dangers import Danger
from counsel.features.chat.registry.server import Server

F = TypeVar("F", bound=Callable[..., Any])


@dataclass(frozen=True)
class Kind:
    """`function(run, **params)` is async if it calls Discord. A plain one commits together with its step."""

    function: Callable[..., Any]
    gives: tuple[str, ...] = ()  # the keys of what it returns, for later steps
    makes: Literal["structure", "message"] | None = None
    target: str | None = None  # the parameter that names what it changes, which gets a snapshot
    deletes: bool = False  # its target
    risks: Callable[[Server, Any], AsyncIterator[Danger]] | None = None
    one_of: tuple[str, ...] = ()  # parameters, of which it needs at least one
    needs_click: bool = False
    is_repeatable: bool = False  # twice does what once does, so it is tried again if Discord gives no answer
    quote: Callable[[str], str] = str  # applied to each value in its templates

    @property
    def name(self) -> str:
        return self.function.__name__

    @property
    def is_local(self) -> bool:
        return not inspect.iscoroutinefunction(self.function)

    @cached_property
    def parameters(self) -> dict[str, Any]:
        """With their defaults, and `...` for none."""
        _run, *rest = inspect.signature(self.function).parameters.values()
        return {p.name: ... if p.default is p.empty else p.default for p in rest}

    @cached_property
    def implied(self) -> Json:
        """Defaults that are templates."""
        return {k: v for k, v in self.parameters.items() if isinstance(v, str) and templates.places(v)}

    @cached_property
    def model(self) -> type[BaseModel]:
        hints = typing.get_type_hints(self.function, include_extras=True)
        fields: Json = {k: (hints[k], ... if k in self.implied else v) for k, v in self.parameters.items()}
        return create_model(self.name, __base__=Section, **fields)

    def lacks(self, raw: Json) -> str | None:
        if self.one_of and all(raw.get(name) is None for name in self.one_of):
            return f"give at least one of {', '.join(self.one_of)}."
        return None

    def parse(self, raw: Json, mode: Mode) -> Any:
        params = parse(self.model, raw, mode)
        if problem := self.lacks(raw):
            raise CounselError(f"{self.name}: {problem}")
        return params

    async def dangers(self, server: Server, params: Any) -> list[Danger]:
        found = [danger async for danger in self.risks(server, params)] if self.risks else []
        if self.deletes and self.target:
            id_ = getattr(params, self.target)
            found.append(Danger(f"deletes the {self.target.removesuffix('_id')} {server.name_of(id_)}", id_))
        return found


KINDS: dict[str, Kind] = {}


def kind(**traits: Any) -> Callable[[F], F]:
    """`traits` are the fields of `Kind`."""

    def register(function: F) -> F:
        KINDS[function.__name__] = Kind(function, **traits)
        return function

    return register
