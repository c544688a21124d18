"""Calls other features through their control methods, since features do not import each other."""

import inspect
from typing import Any

from counsel.core.errors import CounselError
from counsel.runtime.runtime import Runtime


async def call(runtime: Runtime, method: str, /, **params: Any) -> Any:
    if (plug := runtime.plugs.control.get(method)) is None:
        raise CounselError(f"{runtime.config.name} does not offer this. Is it switched off in its config?")
    result = plug.function(**params)
    return await result if inspect.isawaitable(result) else result


async def listed(runtime: Runtime, method: str, /, **params: Any) -> Any:
    """A feature that is switched off has nothing to list."""
    return await call(runtime, method, **params) if runtime.plugs.control.get(method) else []
