"""Runs own tools off the launcher's event loop, so that not even a blocking `async def` makes it deaf.

The threads are daemons: a call that never returns must not keep the launcher from stopping.
"""

import asyncio
import inspect
import logging
import threading
from collections.abc import Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache
from typing import Any

from pydantic_core import to_jsonable_python

from counsel.api import ToolError
from counsel.core.errors import CounselError
from counsel.core.limits import TOOL_RESULT
from counsel.core.log import log
from counsel.core.types import Json
from counsel.features.sandbox.own_tools.loading import OwnTool, describe_failure
from counsel.runtime.tools import Crashed, too_large

MOST_AT_ONCE = 16  # calls of one plain tool; a thread cannot be ended, so those that hang add up


async def run_tool(tool: OwnTool, arguments: Json) -> Any:
    if any(map(inspect.iscoroutinefunction, (tool.function, inspect.unwrap(tool.function)))):
        call = asyncio.run_coroutine_threadsafe(_run_async(tool, arguments), _tools_loop())
    else:
        call = _start_thread(tool, arguments)
    try:
        async with asyncio.timeout(tool.options.timeout):
            return await asyncio.wrap_future(call)
    except TimeoutError:
        text = f"{tool.name} timed out after {tool.options.timeout:g} s. It may have done part of its work."
        log("tool", text, logging.WARNING, tool=tool.name)
        raise ToolError(text) from None
    except asyncio.CancelledError:
        if (caller := asyncio.current_task()) and caller.cancelling():
            raise
        raise ToolError(f"{tool.name} was cancelled by its own code.") from None


@cache
def _tools_loop() -> asyncio.AbstractEventLoop:
    """One for all async tools, so that they can keep a client from call to call."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="own tools", daemon=True).start()
    return loop


async def _run_async(tool: OwnTool, arguments: Json) -> Any:
    with _as_tool_error(tool):
        return _as_result(tool, await tool.function(**arguments))


def _start_thread(tool: OwnTool, arguments: Json) -> Future[Any]:
    name, call = f"own tool {tool.name}", Future[Any]()
    if sum(thread.name == name for thread in threading.enumerate()) >= MOST_AT_ONCE:
        raise ToolError(f"{MOST_AT_ONCE} calls of {tool.name} are still running. Wait, or restart the agent.")

    def run() -> None:
        try:
            with _as_tool_error(tool):
                call.set_result(_as_result(tool, tool.function(**arguments)))
        except CounselError as error:
            call.set_exception(error)

    call.set_running_or_notify_cancel()
    threading.Thread(target=run, name=name, daemon=True).start()
    return call


@contextmanager
def _as_tool_error(tool: OwnTool) -> Iterator[None]:
    try:
        yield
    except CounselError:
        raise
    except (Exception, SystemExit, KeyboardInterrupt) as error:
        raise Crashed(f"{tool.name} failed at {describe_failure(error, tool.path)}") from None


def _as_result(tool: OwnTool, value: object) -> Any:
    """Its size is judged before it is copied."""
    if _is_larger(value, TOOL_RESULT):
        raise ToolError(too_large(tool.name))
    return "done" if value is None else to_jsonable_python(value, fallback=str)


def _is_larger(value: object, room: int) -> bool:
    unseen = [value]
    while unseen and room >= 0:
        item = unseen.pop()
        room -= len(item) if isinstance(item, str | bytes | list | tuple | set | dict) else 1
        if room >= 0 and isinstance(item, list | tuple | set | dict):
            unseen += item.items() if isinstance(item, dict) else item
    return room < 0
