"""Calls a function of Counsel's own on the shell's side. What it returns is not trusted, so it is checked."""

import asyncio
import json
from typing import TypeVar

from pydantic import TypeAdapter, ValidationError

from counsel.config.load import Config
from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.shell import client

T = TypeVar("T")
_LONGEST_ANSWER = 16 * MIB


async def call(
    config: Config, name: str, answer: TypeAdapter[T], seconds: float, /, **arguments: object
) -> T:
    """`name` is MODULE.FUNCTION, for a module of this package."""
    module, _, function = name.partition(".")
    job = client.file_job(config, "call", module=module, function=function, home=str(config.dirs.home))
    try:
        async with asyncio.timeout(seconds):
            finished = await client.run(config, job, json.dumps(arguments).encode(), most=_LONGEST_ANSWER)
    except TimeoutError:
        raise CounselError(f"It took more than {seconds:g} seconds.") from None
    if finished.code:
        raise CounselError(finished.stderr.decode(errors="replace").strip()[:1000] or "The shell has ended.")
    try:
        return answer.validate_json(finished.stdout)
    except ValidationError:
        raise CounselError("The shell's answer made no sense. Try again.") from None
