"""The one tool table, which serves Claude, `counselctl call` and `counselctl mcp`.

A tool is one typed function. Its schema comes from its types and its description from its docstring.
"""

import inspect
import json
import logging
import typing
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from pydantic import BaseModel, ConfigDict, Field, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema

from counsel.claude.spec import ToolResult, ToolSpec
from counsel.config.problems import suggest
from counsel.core.askers import UNKNOWN, Asker
from counsel.core.audiences import TEAM, Audience, may_read
from counsel.core.errors import CounselError
from counsel.core.limits import TOOL_RESULT
from counsel.core.log import log
from counsel.core.redaction import Redactor
from counsel.core.sessions import Session
from counsel.core.types import Json
from counsel.runtime.turn import Turn


@dataclass(frozen=True)
class Caller:
    """Who calls. A tool gets it by having a parameter of this type."""

    session: Session
    chat_id: str
    turn: Turn | None = None  # None between turns
    is_operator: bool = False  # through the control socket
    asker: Asker = UNKNOWN
    call: tuple[str, Json] = ("", {})  # the tool's name and arguments, which the table fills in
    shared: str = ""  # the digest of what a person has agreed to let out of a private chat

    @property
    def audience(self) -> Audience:
        return self.session.audience

    def require_listed(self) -> None:
        """For a tool that shows or changes something of the team's."""
        if not may_read(self.audience, TEAM):
            raise CounselError("This person is paired and not listed, so that is closed to this chat.")


class Deferred(CounselError):
    """The call is stored, and will be made once a person agrees. For the model that is no error."""


class Crashed(CounselError):
    """A tool's own code has failed. The message can quote its arguments."""


@dataclass(frozen=True)
class Named:
    """`Annotated[str, Named("if")]` gives a parameter a name that Python keeps for itself."""

    name: str


class _Compact(GenerateJsonSchema):
    """Titles and null alternatives cost tokens in every request and tell the model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def nullable_schema(self, schema: Any) -> Json:
        return self.generate_inner(schema["schema"])

    def default_schema(self, schema: Any) -> Json:
        found = super().default_schema(schema)
        return {key: value for key, value in found.items() if (key, value) != ("default", None)}


@dataclass(frozen=True)
class Tool:
    function: Callable[..., Any]
    name: str
    everyday: bool
    is_work: bool
    is_repeatable: bool
    needs_approval: bool
    when: Callable[[], bool]
    injected: dict[type, Callable[[Caller], object]]

    @cached_property
    def _hints(self) -> dict[str, Any]:
        return typing.get_type_hints(self.function, include_extras=True)

    @cached_property
    def arguments(self) -> type[BaseModel]:
        # Aliases let a parameter have a name that pydantic keeps for itself, such as `json`.
        fields: Json = {
            f"arg_{name}": (
                self._hints.get(name, Any),
                Field(
                    ... if parameter.default is parameter.empty else parameter.default,
                    alias=self._alias(name),
                ),
            )
            for name, parameter in inspect.signature(self.function).parameters.items()
            if not self._injector(name)
        }
        config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)
        return create_model(self.name, __config__=config, **fields)

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema(schema_generator=_Compact)
        del schema["title"]
        return ToolSpec(self.name, inspect.getdoc(self.function) or "", schema, self.everyday)

    async def run(self, arguments: BaseModel, caller: Caller) -> Any:
        values = {name.removeprefix("arg_"): value for name, value in arguments}
        values |= {name: make(caller) for name in self._hints if (make := self._injector(name))}
        result = self.function(**values)
        return await result if inspect.isawaitable(result) else result

    def _alias(self, name: str) -> str:
        marks = getattr(self._hints.get(name), "__metadata__", ())
        return next((mark.name for mark in marks if isinstance(mark, Named)), name)

    def _injector(self, name: str) -> Callable[[Caller], object] | None:
        hint = self._hints.get(name) if name != "return" else None
        return next((make for kind, make in self.injected.items() if hint is kind), None)


def too_large(tool: str) -> str:
    return (
        f"{tool} ran, but its result is over the limit of {TOOL_RESULT:,} characters, and was dropped. "
        "Ask for less, or have it write a file."
    )


class ToolTable:
    def __init__(self, redactor: Redactor) -> None:
        self._tools: dict[str, Tool] = {}
        self._redactor = redactor
        # Parameters of these types are filled in here, and the model does not see them.
        self.injected: dict[type, Callable[[Caller], object]] = {Caller: lambda caller: caller}

    def add(
        self,
        function: Callable[..., Any],
        *,
        name: str | None = None,
        everyday: bool = False,
        is_work: bool = True,
        is_repeatable: bool = False,
        needs_approval: bool = False,
        when: Callable[[], bool] = lambda: True,
    ) -> Tool:
        """Register a plain or async function. It returns text, JSON or a ToolResult, or raises CounselError.

        everyday: load it in every request; keep that for few.
        is_work: using it after a reply means that the turn's final text is posted too.
        is_repeatable: a turn that is run again may call it again, since it only reads or spots repeats.
        needs_approval: ask first under `permissions.mode: ask`. Rules apply to every tool.
        when: whether it is on offer, given the config of the moment.
        """
        name = name or function.__name__
        tool = Tool(function, name, everyday, is_work, is_repeatable, needs_approval, when, self.injected)
        if tool.name in self._tools:
            raise CounselError(f"There is a tool called {tool.name} already. Choose another name.")
        self._tools[tool.name] = tool
        return tool

    def remove(self, name: str) -> None:
        del self._tools[name]

    def get(self, name: str) -> Tool | None:
        return self._tools.get(name)

    def all(self) -> list[Tool]:
        """Return all tools, sorted by name, since a change of order would break the prompt cache."""
        return sorted(self._tools.values(), key=lambda tool: tool.name)

    def offered(self) -> list[Tool]:
        return [tool for tool in self.all() if tool.when()]

    async def call(self, name: str, arguments: Json, caller: Caller) -> ToolResult:
        try:
            result = await self._run(name, arguments, replace(caller, call=(name, arguments)))
        except Crashed as error:
            log(
                "tool",
                f"{name} failed" if caller.audience.is_private else str(error),
                logging.ERROR,
                tool=name,
            )
            result = ToolResult(str(error), is_error=True)
        except CounselError as error:
            result = ToolResult(str(error), is_error=not isinstance(error, Deferred))
        except Exception as error:
            # An exception's message can quote the arguments.
            is_traced = not caller.audience.is_private
            log(
                "tool",
                f"The tool {name} failed: {type(error).__name__}",
                logging.ERROR,
                trace=is_traced,
                tool=name,
            )
            result = ToolResult(f"{name} failed: {type(error).__name__}: {error}", is_error=True)
        if len(result.text) > TOOL_RESULT:
            result = ToolResult(too_large(name), is_error=True)
        return ToolResult(self._redactor.mask(result.text), result.is_error, result.blocks)

    async def _run(self, name: str, arguments: Json, caller: Caller) -> ToolResult:
        tool = self._tools.get(name)
        if tool is None or not tool.when():
            raise CounselError(
                f"This agent has no tool {name}. {suggest(name, (t.name for t in self.offered()))}"
            )
        try:
            checked = tool.arguments.model_validate(arguments)
        except ValidationError as error:
            lines = (f"{'.'.join(map(str, item['loc']))}: {item['msg']}" for item in error.errors())
            raise CounselError(f"Invalid arguments for {name}. " + "; ".join(lines)) from None
        result = await tool.run(checked, caller)
        if isinstance(result, ToolResult):
            return result
        return ToolResult(result if isinstance(result, str) else json.dumps(result, ensure_ascii=False))
