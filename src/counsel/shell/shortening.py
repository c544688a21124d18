"""Shortens a long transcript just before Claude Code resumes it, when nothing else writes to it.

Claude Code only ever appends, but gives the model nothing from before the last compaction, except the few
messages that the compaction names.
"""

import json
import os
import re
from contextlib import suppress

LONGEST_TRANSCRIPT = 8 << 20
_ID = re.compile(rb"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_COMPACTIONS_KEPT = 2


def shorten(home: str, session_id: str) -> None:
    for project in os.scandir(f"{home}/.claude/projects"):
        with suppress(OSError):
            if os.lstat(path := f"{project.path}/{session_id}.jsonl").st_size > LONGEST_TRANSCRIPT:
                _cut(path)


def _cut(path: str) -> None:
    with open(path, "rb") as file:
        compactions = [(number, line) for number, line in enumerate(file) if _is_compaction(line)]
        if len(kept := compactions[-_COMPACTIONS_KEPT:]) < _COMPACTIONS_KEPT:
            return
        first = kept[0][0]
        named = {found.decode() for _, line in kept for found in _ID.findall(line)}
        if first <= len(named):  # it has been cut there already
            return
        file.seek(0)
        draft = f"{path}.shortened"
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as short:
                for number, line in enumerate(file):
                    if number >= first or str(_fields(line).get("uuid")) in named:
                        short.write(line)
                short.flush()
                os.fsync(short.fileno())
            os.replace(draft, path)
        finally:
            with suppress(FileNotFoundError):
                os.unlink(draft)


def _is_compaction(line: bytes) -> bool:
    return b'"compact_boundary"' in line and _fields(line).get("subtype") == "compact_boundary"


def _fields(line: bytes) -> dict[str, object]:
    with suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(line), dict):
            return found
    return {}
