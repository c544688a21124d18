"""Deletes the old files that Claude Code and Counsel leave in a shell's folders. It runs as the shell."""

import os
import re
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from counsel.shell.shortening import LONGEST_TRANSCRIPT

_SESSION_ID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_OF_SESSIONS = tuple(
    f".claude/{name}" for name in ("projects", "session-env", "file-history", "tasks", "todos")
)
_LOGS = (".claude/debug", ".cache/claude-cli-nodejs")
# All that is in a home in which nobody has made anything.
_NOBODYS = (
    *(".cache", ".claude/backups", ".claude/plugins/store", ".claude/sessions", ".claude/shell-snapshots"),
    *(".claude/.last-cleanup", ".claude.json", ".config/git/counsel", ".local/libexec/counsel"),
)


def tidy(
    root: str, live: list[str], awake: list[str], records_before: float, temporary_before: float
) -> dict[str, Any]:
    """`live` are the ids of the Claude sessions that can be resumed, and `awake` those with a process."""
    home, resumable, at_work = Path(root, "home"), set(live), set(awake)

    def is_needed(relative: str) -> bool:
        """Of a live session, only subagents' transcripts and long results of tools grow old."""
        if not (session := _SESSION_ID.search(relative)):
            return True
        has_aged = "/subagents/" in relative or "/tool-results/" in relative
        return session[0] in at_work or (session[0] in resumable and not has_aged)

    for folder in _OF_SESSIONS:
        _delete_old(home, folder, records_before, is_needed)
    for folder in _LOGS:
        _delete_old(home, folder, records_before)

    def is_in_use(relative: str) -> bool:
        is_of_claude = bool(awake) and relative.startswith("cc-socks")
        return is_of_claude or not at_work.isdisjoint(_SESSION_ID.findall(relative))

    _delete_old(Path(root), "tmp", temporary_before, is_in_use)
    transcripts = (path for session in awake for path in home.glob(f".claude/projects/*/{session}.jsonl"))
    return {"too_long": [path.stem for path in transcripts if path.lstat().st_size > LONGEST_TRANSCRIPT]}


def vacate(root: str, before: float) -> bool:
    """For a private chat with no session left. Return whether its folders are empty afterwards."""
    home = Path(root, "home")
    for name in _NOBODYS:
        _delete_old(home, name, before)
    for top in (home, Path(root, "tmp"), Path(root, "workspace/downloads")):
        # Beside files, an empty folder can matter: without an empty `refs`, git knows no repository.
        if top.is_symlink() or any(files for _, _, files in os.walk(top)):
            continue
        for folder, _, _ in os.walk(top, topdown=False):
            if folder not in (str(home), f"{root}/tmp"):
                with suppress(OSError):
                    os.rmdir(folder)
    return not any(os.listdir(Path(root, name)) for name in ("home", "workspace", "tmp"))


def _delete_old(
    base: Path, name: str, before: float, is_spared: Callable[[str], bool] = lambda _name: False
) -> None:
    """Delete the old files at or below `name`, and the old folders that this empties. No link is followed.

    `is_spared` gets each path from `name`.
    """
    top = base.resolve() / name
    if top.resolve() != top or not top.exists():
        return
    if not top.is_dir():
        if _last_change(top.lstat()) < before:
            top.unlink()
        return
    old_folders = []
    for folder, folders, files, descriptor in os.fwalk(top):
        for entry in (*folders, *files):
            with suppress(OSError):
                facts, path = os.lstat(entry, dir_fd=descriptor), os.path.join(folder, entry)
                if _last_change(facts) >= before or is_spared(os.path.relpath(path, top)):
                    continue
                if stat.S_ISDIR(facts.st_mode):
                    old_folders.append(path)
                else:
                    os.unlink(entry, dir_fd=descriptor)
    for path in reversed(old_folders):
        with suppress(OSError):
            os.rmdir(path)


def _last_change(facts: os.stat_result) -> float:
    """A file that was unpacked from an archive has its old time, and a new change of status."""
    return max(facts.st_mtime, facts.st_ctime)
