"""Runs a goal's check in the shell's sandbox, and tells whether anything has changed."""

import asyncio
import re
from dataclasses import dataclass

from counsel.core.durations import format_duration
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.runtime.commands import run_command
from counsel.runtime.runtime import Runtime

LONGEST_OUTPUT = 8000

# A test run names its failures last. More is read than is shown, so that no secret is cut before masking.
# The output goes to a file, since a pipe stays open for as long as anything that the check has started.
_ITS_END = (
    'out=$(mktemp) || exit; exec 3>"$out" 4<"$out"; rm "$out"; /bin/bash -c "$1" >&3 2>&1 3>&- 4<&-; '
    f"code=$?; tail -c {4 * LONGEST_OUTPUT} <&4; exit $code"
)
# Reading a repository or running its tests writes in these folders.
_CHURN = (".git", "__pycache__", ".*_cache", ".cache")
_FINGERPRINT = (
    'find . "$@" \\( '
    + " -o ".join(f"-name '{name}'" for name in _CHURN)
    + " \\) -prune -o ! -type d -printf '%p %s %m %T@\\n' 2>/dev/null | LC_ALL=C sort | cksum"
)
_FINGERPRINT_SECONDS = 60.0
_DIFFERS_EACH_RUN = re.compile(
    r"\b\d{1,9}(?:\.\d{1,9})? ?(?:[mµnu]?s|secs?|seconds?)\b"  # how long it took
    r"|(?:\d{4}-\d\d-\d\d[T ])?\d\d?:\d\d:\d\d(?:[.,]\d{1,9})?"  # when it ran
    r"|\b0x[0-9a-f]{6,16}\b"  # where an object was
)


@dataclass(frozen=True)
class Result:
    is_met: bool
    output: str


def is_same_output(first: str, second: str) -> bool:
    return _DIFFERS_EACH_RUN.sub("", first) == _DIFFERS_EACH_RUN.sub("", second)


async def run_check(runtime: Runtime, session: Session, command: str) -> Result:
    """A check that hangs has failed, as a test does. Raises CounselError if it cannot be started."""
    limit = runtime.config.agent.goal_check_timeout
    try:
        async with asyncio.timeout(limit):
            argv = ["/bin/bash", "-c", _ITS_END, "check", command]
            finished = await run_command(runtime, session, argv, 4 * LONGEST_OUTPUT)
    except TimeoutError:
        return Result(False, f"[It was stopped after {format_duration(limit)} (`goal_check_timeout`).]")
    text = runtime.redactor.mask(finished.stdout.decode(errors="replace")).strip()
    cut = f"[Only the last {LONGEST_OUTPUT} characters are shown.]\n" * (len(text) > LONGEST_OUTPUT)
    return Result(finished.code == 0, f"{cut}{text[-LONGEST_OUTPUT:]}\n[Exit code {finished.code}]".strip())


async def fingerprint(runtime: Runtime, session: Session) -> str:
    """Of the files that the shell works on. It is empty if they could not be listed."""
    argv = ["/bin/bash", "-c", _FINGERPRINT, "files", *map(str, runtime.config.agent.sandbox.write)]
    try:
        async with asyncio.timeout(_FINGERPRINT_SECONDS):
            return (await run_command(runtime, session, argv, 100)).stdout.decode(errors="replace").strip()
    except (TimeoutError, CounselError):
        return ""
