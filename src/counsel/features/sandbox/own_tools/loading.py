"""Runs the operator's tool files, and says at which line one goes wrong."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from counsel.api import Context, Options, options_of
from counsel.config.files import read_bytes
from counsel.config.load import Config
from counsel.config.problems import suggest
from counsel.core.errors import ConfigError
from counsel.core.redaction import Redactor
from counsel.runtime.tools import ToolTable

# With `mcp__counsel__` in front, a name must fit in 64 characters.
_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,49}")


@dataclass(frozen=True)
class OwnTool:
    name: str
    function: Callable[..., Any]
    options: Options
    path: Path
    line: int

    @property
    def place(self) -> str:
        return f"tools/{self.path.name}:{self.line}"


def load_tools(config: Config) -> list[OwnTool]:
    tools: dict[str, OwnTool] = {}
    problems: list[str] = []
    for index in range(len(config.agent.tools)):
        try:
            path = _find(config, index)
            for tool in _load(path, read_bytes(path)):
                if (first := tools.setdefault(tool.name, tool)).path != path:
                    problems.append(f"{tool.place}: {first.place} has a tool {tool.name} too. Rename one.")
        except ConfigError as error:
            problems += error.problems
    if problems:
        raise ConfigError(*problems)
    return list(tools.values())


def describe_failure(error: BaseException, path: Path) -> str:
    """With the last line of this file that the error passed through."""
    frames = traceback.walk_tb(error.__traceback__)
    lines = [line for frame, line in frames if frame.f_code.co_filename == str(path)]
    line, text = lines[-1] if lines else 1, str(error)
    if isinstance(error, SyntaxError) and not lines:
        line, text = error.lineno or 1, error.msg
    return f"tools/{path.name}:{line}: {type(error).__name__}: {text}".removesuffix(": ")


def _find(config: Config, index: int) -> Path:
    folder, name = config.paths.config / "tools", config.agent.tools[index]
    known = {path.stem: path for path in folder.glob("[!.]*.[pP][yY]")}
    if path := known.get(re.sub(r"(?i)\.py$", "", name)):
        return path
    advice = suggest(name, known) if known else "Put the file there."
    raise ConfigError(
        f"{config.where('tools', index)}: {folder} has no {name.removesuffix('.py')}.py. {advice}"
    )


@lru_cache(maxsize=64)
def _load(path: Path, source: bytes) -> tuple[OwnTool, ...]:
    """A file runs once for each change of it, though every reload checks it."""
    module = ModuleType(f"counsel_tools_{path.stem}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module  # where dataclasses and pydantic look up its names
    try:
        exec(compile(source, path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise ConfigError(f"{describe_failure(error, path).rstrip('.')}. Correct the file.") from None
    tools = tuple(
        OwnTool(name, value, options, path, _first_line(value))
        for name, value in vars(module).items()
        if (options := options_of(value))
    )
    if not tools:
        raise ConfigError(f"tools/{path.name}:1: has no tool. Put @tool, from counsel, above a function.")
    if problems := [f"{tool.place}: {tool.name} {fault}" for tool in tools if (fault := _fault(tool))]:
        raise ConfigError(*problems)
    return tools


def _first_line(function: Callable[..., Any]) -> int:
    code = getattr(inspect.unwrap(function), "__code__", None)
    return code.co_firstlineno if code else 1


def _fault(tool: OwnTool) -> str | None:
    function = inspect.unwrap(tool.function)
    if not _NAME.fullmatch(tool.name):
        return "cannot name a tool. Use up to 50 ASCII letters, digits and _."
    if not inspect.isfunction(function):
        return "is not a function. Put @tool above a def."
    if inspect.isgeneratorfunction(function) or inspect.isasyncgenfunction(function):
        return "yields. Return the result."
    if not inspect.getdoc(function):
        return "has no docstring. Add one: it tells the model what the tool does."
    for parameter in inspect.signature(function).parameters.values():
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            return f"cannot be given `{parameter.name}` by name. Use plain, named parameters."
        if parameter.annotation is parameter.empty:
            return f"has no type for `{parameter.name}`. Add one, such as `{parameter.name}: str`."
    table = ToolTable(Redactor())
    table.injected[Context] = lambda _: None
    try:
        _ = table.add(tool.function, name=tool.name).spec
    except Exception as error:
        reason = re.split(r"\. |\n", str(error))[0]
        return f"has a type that JSON cannot carry ({reason}). Use str, int, bool, lists or dataclasses."
    return None
