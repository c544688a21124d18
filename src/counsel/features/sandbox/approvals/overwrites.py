"""What a Write would change in a file that exists, so that an approver sees what is lost."""

import asyncio
import difflib

from counsel.claude.stream import PermissionRequest
from counsel.core.audiences import Audience
from counsel.core.errors import CounselError
from counsel.runtime.files import TooLarge, read_granted
from counsel.runtime.runtime import Runtime

_LARGEST = 200_000  # bytes


async def overwritten_by(runtime: Runtime, call: PermissionRequest, audience: Audience) -> str | None:
    """Return a diff, or None if the call is no Write, or the shell can read no such file."""
    if call.tool != "Write" or not {"file_path", "content"} <= call.input.keys():
        return None
    # Secrets are masked first, since a diff would split one that has several lines.
    mask, path = runtime.redactor.mask, str(call.input["file_path"])
    new = mask(str(call.input["content"])).removesuffix("\n").split("\n")
    try:
        data = await read_granted(runtime.config.for_audience(audience), path, _LARGEST)
    except TooLarge:
        lost = f"--- {path} (all of it is lost, and it is too large to show)"
        lines = [lost, f"+++ {path}", *(f"+{line}" for line in new)]
    except CounselError:
        return None
    else:
        old = mask(data.decode(errors="replace")).removesuffix("\n").split("\n")
        lines = await asyncio.to_thread(list, difflib.unified_diff(old, new, path, path, lineterm=""))
    return "\n".join(lines).encode(errors="replace").decode() or None
