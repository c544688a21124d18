"""A power cut: the agent dies, and what it had not synced is gone. It needs a C compiler."""

import os
import random
import shutil
import subprocess
import time
from pathlib import Path

from counsel.testing import Agent, Team

_WRITTEN_BACK_AFTER = 5.0  # seconds, as ext4's journal commits
_MOST_LOST = 20_000  # bytes of a transcript


def prepare(team: Team) -> None:
    """Call it before this process starts its first launcher."""
    library = team.home / "power_cut.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", library, Path(__file__).with_suffix(".c")], check=True)
    team.env["LD_PRELOAD"] = str(library)


def power_cut(agent: Agent, dice: random.Random) -> None:
    agent.kill()
    database = agent.dirs.database
    Path(f"{database}-shm").unlink(missing_ok=True)
    for file in (database, Path(f"{database}-wal")):
        shutil.copyfile(f"{file}.synced", file)
    # Claude Code never syncs.
    for transcript in sorted(agent.dirs.root.glob("**/.claude/projects/*/*.jsonl")):
        if (status := transcript.stat()).st_mtime > time.time() - _WRITTEN_BACK_AFTER:
            os.truncate(transcript, max(0, status.st_size - dice.randint(0, _MOST_LOST)))
