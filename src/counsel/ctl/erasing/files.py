"""Finds and deletes a person's files: their DM's folders, and each of Claude's transcripts that has them.

A session may quote or sum up a message anywhere, so its transcript is deleted whole.
"""

import os
import re
import shutil
import tarfile
from collections.abc import Iterable
from glob import escape
from pathlib import Path

from counsel.config.paths import AgentPaths
from counsel.ctl.erasing.traces import Traces
from counsel.runtime.files import DOWNLOADS
from counsel.shell import transcripts

# An id, or the last part of one, as it stands in any text. No platform's ids have lower-case letters.
_ID = re.compile(rb"[0-9A-Z]{9,}")


class Marks:
    """The ids by which a transcript shows that it has seen this person or their messages."""

    def __init__(self, traces: Traces) -> None:
        ids = (traces.person_id, *traces.dm_ids, *traces.message_ids)
        self._ids = {part for id_ in ids for part in _ID.findall(id_.encode())[-1:]}

    def are_in(self, lines: Iterable[bytes]) -> bool:
        return any(not self._ids.isdisjoint(_ID.findall(line)) for line in lines)


def sessions_in(home: Path, traces: Traces) -> list[str]:
    """Return Claude's ids of the sessions that have seen them. Call it as the shell's user."""
    marks, found = Marks(traces), set[str]()
    for path in (home / ".claude/projects").rglob("*"):
        session = transcripts.CLAUDE_ID.search(str(path.relative_to(home)))
        if session and session[0] not in found and path.is_file():
            with path.open("rb") as lines:
                if marks.are_in(lines):
                    found.add(session[0])
    return sorted(found)


def erase_in_shell(dirs: AgentPaths, traces: Traces) -> list[str]:
    """Delete those sessions and the person's downloads, and return the sessions' ids."""
    claude_ids = sessions_in(dirs.home, traces)
    downloads = [f"workspace/{DOWNLOADS}/{escape(file_id)}-*" for file_id in traces.file_ids]
    transcripts.delete(str(dirs.shell_root), claude_ids, downloads)
    return claude_ids


def erase_in_launcher(dirs: AgentPaths, traces: Traces) -> None:
    """A feature keeps a private chat's files under a name with the chat's id, as memory does."""
    for chat_id in traces.dm_ids:
        for depth in ("", "*/"):
            for top in (dirs.private, dirs.session):
                for path in list(top.glob(f"{depth}*{escape(chat_id)}*")):
                    remove(path)
    for archive in sorted(dirs.old_transcripts.glob("*.tar.gz")):
        _erase_in_archive(archive, traces)


def remove(path: Path) -> None:
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    if os.geteuid() != 0:  # some tools leave their caches read-only
        path.chmod(0o700)
        for parent, folders, _ in os.walk(path):
            for folder in (Path(parent, name) for name in folders):
                if not folder.is_symlink():
                    folder.chmod(0o700)
    shutil.rmtree(path)


def _erase_in_archive(path: Path, traces: Traces) -> None:
    """An upgrade has packed the transcripts from when one session served every chat."""
    marks, theirs = Marks(traces), {f"{DOWNLOADS}/{file_id}-" for file_id in traces.file_ids}
    draft = path.with_suffix(".draft")
    with tarfile.open(path) as old:
        for member in filter(tarfile.TarInfo.isfile, old):
            if marks.are_in(old.extractfile(member) or ()):
                session = transcripts.CLAUDE_ID.search(member.name)
                theirs.add(session[0] if session else member.name)
        kept = [member for member in old if not any(part in member.name for part in theirs)]
        if len(kept) == len(old.getmembers()):
            return
        with draft.open("wb") as file:
            with tarfile.open(fileobj=file, mode="w:gz") as new:
                for member in kept:
                    new.addfile(member, old.extractfile(member) if member.isfile() else None)
            file.flush()
            os.fsync(file.fileno())
    draft.replace(path)
