"""Snapshots of checkouts, for Diff and Undo. They run as jobs of the shell, since a checkout is its own."""

import os
import re
import shutil
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from counsel.core.errors import CounselError
from counsel.core.limits import MIB
from counsel.shell.snapshots import restoring, taking
from counsel.shell.snapshots.store import Store

MOST_BYTES = 1024 * MIB  # of one audience's snapshots together
_DAY_OF_STORE = re.compile(r"(\d+)-")


def begin(root: str, turn_id: int, checkouts: list[dict[str, Any]]) -> list[str | None]:
    """Take a turn's first snapshot of each checkout. Return for each why that failed, if it did."""
    failures: list[str | None] = []
    for checkout in checkouts:
        try:
            taking.begin(Store(root, **checkout), turn_id)
            failures.append(None)
        except (CounselError, OSError) as error:
            failures.append(str(error))
    return failures


def finish(root: str, turn_id: int, checkouts: list[dict[str, Any]], first_day: int) -> list[Any]:
    """Return for each checkout what has changed since `begin`, or a text that says why it is not known."""
    found: list[Any] = []
    for checkout in checkouts:
        try:
            found.append(taking.finish(Store(root, **checkout), turn_id))
        except (CounselError, OSError) as error:
            found.append(str(error))
    trim(root, first_day)
    return found


def patch(root: str, changes: list[dict[str, Any]], most: int) -> str:
    text = b""
    for change in changes:
        store = Store(root, change["path"], change["day"])
        prefixes = f"--src-prefix=a/{change['name']}/", f"--dst-prefix=b/{change['name']}/"
        options = "--patch", "--find-renames", "--no-ext-diff", "--no-textconv", *prefixes
        store.require(change["before"], change["after"])
        text += store.start_of(most - len(text), "diff-tree", *options, change["before"], change["after"])
    return text.decode(errors="replace")


def undo(root: str, changes: list[dict[str, Any]]) -> None:
    """No file is touched until every checkout has passed its checks."""
    with ExitStack() as stack:
        plans = [
            stack.enter_context(restoring.prepare(Store(root, c["path"], c["day"]), c["before"], c["after"]))
            for c in changes
        ]
        for plan in plans:
            plan.carry_out()


def trim(root: str, first_day: int, most: int = MOST_BYTES) -> bool:
    """Delete the stores from before that day, then the oldest until all fit. Return whether any is left."""
    days = {path: int(day[1]) for path in Path(root).glob("*") if (day := _DAY_OF_STORE.match(path.name))}
    used = 0
    for path in sorted(days, key=lambda path: (days[path], path.lstat().st_mtime), reverse=True):
        if days[path] < first_day or (used := used + _size(path)) > most:
            shutil.rmtree(path, ignore_errors=True)
    return any(map(Path.exists, days))


def _size(folder: Path) -> int:
    files = (os.path.join(parent, name) for parent, _, names in os.walk(folder) for name in names)
    return sum(os.lstat(file).st_blocks * 512 for file in files)
