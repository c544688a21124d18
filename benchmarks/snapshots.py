"""Times the snapshots behind Diff and Undo as a launcher has them taken: each as one job of the shell."""

import asyncio
import os
import subprocess
import time
from functools import partial
from itertools import count
from pathlib import Path
from statistics import median

from pydantic import TypeAdapter

from counsel.config.load import Config, load_config
from counsel.shell.calls import call
from counsel.testing import Team

_ROUNDS = 7
_FILES_IN_A_FOLDER = 50


def make_repository(folder: Path, files: int) -> None:
    """Each file has 4 KiB of its own. The objects are packed, as those of a clone are."""
    stream = ["commit refs/heads/main\ncommitter a <a@b.invalid> 0 +0000\ndata 5\nBegin\n"]
    for number in range(files):
        path = f"part{number // 2500}/module{number // _FILES_IN_A_FOLDER}/file{number}.txt"
        stream += [f"M 644 inline {path}\ndata 4096\n", f"{number:>63}\n" * 64]
    folder.mkdir(parents=True)
    git = partial(subprocess.run, cwd=folder, check=True, capture_output=True, text=True)
    git(["git", "init", "--initial-branch=main"])
    git(["git", "fast-import", "--depth=0"], input="".join(stream))
    git(["git", "reset", "--hard"])


def measure(team: Team, files: int) -> dict[str, float]:
    """Medians in seconds, and the size of the store in MiB."""
    agent = team.add("alpha")
    make_repository(agent.dirs.workspace / "app", files)
    return asyncio.run(_measure(load_config(team.paths, "alpha")))


async def _measure(config: Config) -> dict[str, float]:
    app, root, turns = config.dirs.workspace / "app", config.dirs.home / "snapshots", count()

    async def timed(function: str, day: int, turn_id: int, **more: int) -> tuple[float, object]:
        arguments = {"root": str(root), "turn_id": turn_id, "checkouts": [{"path": str(app), "day": day}]}
        began = time.perf_counter()
        [result] = await call(config, f"snapshots.{function}", TypeAdapter(list), 60, **arguments, **more)
        assert not isinstance(result, str), result
        return time.perf_counter() - began, result

    first = [(await timed("begin", day, next(turns)))[0] for day in range(3)]
    before, after = [], []
    for _ in range(_ROUNDS):
        before.append((await timed("begin", 2, turn_id := next(turns)))[0])
        for number in range(3):
            (app / f"part0/module0/file{number}.txt").write_text(f"{turn_id}\n")
        seconds, found = await timed("finish", 2, turn_id, first_day=2)
        assert isinstance(found, dict) and found["files"] == 3
        after.append(seconds)
    mib = sum(os.lstat(path).st_blocks for path in root.rglob("*")) / 2048
    return {"first": median(first), "before": median(before), "after": median(after), "mib": mib}
