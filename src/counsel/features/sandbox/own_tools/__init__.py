"""The operator's own tools: `@tool` functions in `tools/`, which run in the launcher."""

from collections.abc import Iterable
from functools import wraps
from typing import Any

from counsel.api import Context
from counsel.config.load import Config
from counsel.core.errors import ConfigError
from counsel.features.sandbox.own_tools.context import CallContext
from counsel.features.sandbox.own_tools.loading import OwnTool, load_tools
from counsel.features.sandbox.own_tools.running import run_tool
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded
from counsel.runtime.tools import Caller


class OwnTools:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._added: list[str] = []
        self.problem: str | None = None

    async def start(self) -> None:
        """After every feature's `setup`, so that a built-in tool keeps its name."""
        self.refresh()

    def refresh(self) -> None:
        table = self._runtime.tools
        try:
            tools = load_tools(self._runtime.config)
        except ConfigError as error:  # a file has changed since it was checked
            self._set_problem(error.problems)
            return
        while self._added:
            table.remove(self._added.pop())
        clashes = [tool for tool in tools if table.get(tool.name)]
        for tool in tools:
            if tool not in clashes:
                self._add(tool)
        self._set_problem(f"{t.place}: Counsel has a tool {t.name} already. Rename yours." for t in clashes)

    def context(self, caller: Caller) -> Context:
        return CallContext(self._runtime, caller)

    def _add(self, tool: OwnTool) -> None:
        @wraps(tool.function)
        async def call(**arguments: Any) -> Any:
            return await run_tool(tool, arguments)

        self._runtime.tools.add(call, name=tool.name, everyday=tool.options.always_load, needs_approval=True)
        self._added.append(tool.name)

    def _set_problem(self, problems: Iterable[str]) -> None:
        self.problem = " ".join(problems) or None
        if self.problem:
            self._runtime.problems.report(self.problem)


def check(config: Config) -> Iterable[str]:
    try:
        load_tools(config)
    except ConfigError as error:
        return error.problems
    return ()


def setup(runtime: Runtime) -> None:
    own = OwnTools(runtime)
    runtime.tools.injected[Context] = own.context
    runtime.plugs.services.add("own tools", own.start)
    runtime.signals.on(Reloaded, lambda _: own.refresh())
    runtime.plugs.health_checks.add("own tools", lambda: own.problem)
