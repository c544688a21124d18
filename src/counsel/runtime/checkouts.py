"""Which git checkouts a tool call is about. It goes by the call's folder and words, so it is a guess."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from counsel.core.types import Json

EDITORS = ("Edit", "Write", "NotebookEdit")
_MOST_WORDS = 200


def named_by(event: Json, roots: Sequence[Path]) -> set[Path]:
    """The checkouts within these folders that the call of a `PreToolUse` event runs in or mentions."""
    given = event["tool_input"] if isinstance(event["tool_input"], dict) else {}
    if event["tool_name"] in EDITORS:
        words = [str(given.get("file_path") or given.get("notebook_path"))]
    else:
        text = str(given.get("command") or list(given.values()))
        words = [".", *re.findall(r"[\w./@+~-]+", text)[:_MOST_WORDS]]
    return set(filter(None, (_checkout_of(Path(event["cwd"], word), roots) for word in set(words))))


def is_checkout(folder: Path) -> bool:
    return os.path.lexists(folder / ".git")


def _checkout_of(path: Path, roots: Sequence[Path]) -> Path | None:
    path = Path(os.path.normpath(path))
    inside = (folder for folder in (path, *path.parents) if any(map(folder.is_relative_to, roots)))
    return next(filter(is_checkout, inside), None)
