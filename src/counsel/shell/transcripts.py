"""Finds, packs and deletes the transcripts from when one home folder served every chat.

These run as jobs on the team shell's side, since only its user can read them. See `runtime/upgrade.py`.
"""

import json
import re
import shutil
import sys
import tarfile
from collections import defaultdict
from pathlib import Path
from typing import Any

# In a message's envelope, and in the arguments of a tool.
_CHAT = re.compile(rb'(?:chat_id|in_chat|channel)\\?"?[=:]\\?"([0-9]{1,20})\\?"')
CLAUDE_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def perform(action: str, arguments: dict[str, Any]) -> int:
    if action == "list_transcripts":
        json.dump(_chats_by_session(Path(arguments["home"])), sys.stdout)
    elif action == "pack_transcripts":
        root, paths = _chosen(**json.load(sys.stdin))
        with tarfile.open(fileobj=sys.stdout.buffer, mode="w|gz") as archive:
            for path in paths:
                archive.add(path, path.relative_to(root))
    else:
        delete(**json.load(sys.stdin))
    sys.stdout.flush()
    return 0


def delete(root: str, claude_ids: list[str], downloads: list[str]) -> None:
    for path in _chosen(root, claude_ids, downloads)[1]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink()


def _chats_by_session(home: Path) -> dict[str, list[str]]:
    """A subagent's transcript lies in a folder that is named after its session."""
    found: dict[str, set[str]] = defaultdict(set)
    for path in (home / ".claude/projects").rglob("*.jsonl"):
        if (session := CLAUDE_ID.search(str(path.relative_to(home)))) and path.is_file():
            with path.open("rb") as lines:
                found[session[0]].update(chat.decode() for line in lines for chat in _CHAT.findall(line))
    return {session: sorted(chats) for session, chats in found.items()}


def _chosen(root: str, claude_ids: list[str], downloads: list[str]) -> tuple[Path, list[Path]]:
    """Claude Code names after a session all that it keeps of one: tool results, backups of files, to-dos."""
    top, wanted = Path(root), set(claude_ids)
    paths = [path for pattern in downloads for path in top.glob(pattern)]
    for path in (path for folder in ("home/.claude", "tmp") for path in (top / folder).rglob("*")):
        is_named = (session := CLAUDE_ID.search(path.name)) and session[0] in wanted
        if is_named and not CLAUDE_ID.search(str(path.parent.relative_to(top))):
            paths.append(path)
    return top, list(dict.fromkeys(paths))
