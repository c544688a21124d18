"""Runs a team with every feature on through faults, and looks for growth whenever it has gone to sleep.

Then one agent lives through a simulated year, in which its database and folders must stop growing.
"""

import argparse
import random
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median
from typing import NamedTuple

from benchmarks import faults
from benchmarks.errands import Errands
from benchmarks.gauges import mebibytes, open_files
from benchmarks.soak_services import Services
from benchmarks.soak_year import live_a_year
from counsel.testing import Agent, Team, until
from counsel.testing.processes import descendants

_BUSY_SECONDS = 180  # between two looks
_ERRANDS_PER_FAULT = 8


class Size(NamedTuple):
    tasks: float
    files: float
    processes: float
    mib: float

    @classmethod
    def of(cls, pid: int, tasks: int = 0) -> "Size":
        """A local model's worker is left out, since it stays for a while after its last request."""
        children = [child for child in descendants(pid) if not _is_model_worker(child)]
        return cls(tasks, open_files(pid), len(children), mebibytes(pid, with_descendants=False))

    @classmethod
    def of_launcher(cls, agent: Agent) -> "Size":
        return cls.of(agent.pid, agent.status()["async_tasks"])

    def __str__(self) -> str:
        return f"{self.tasks:g} tasks, {self.files:g} files, {self.processes:g} children, {self.mib:.1f} MiB"


def _is_model_worker(pid: int) -> bool:
    try:
        return b"counsel.models.worker" in Path(f"/proc/{pid}/cmdline").read_bytes()
    except OSError:
        return True  # it has just left


_NOISE = Size(tasks=1, files=2, processes=0, mib=3)  # such as a connection that is still kept alive


def soak(team: Team, services: Services, dice: random.Random, minutes: float) -> dict[str, list[Size]]:
    """The lead's and the engineer's launchers live throughout. The reviewer's is also killed."""
    errands = Errands(team, services, dice)
    sizes: dict[str, list[Size]] = {"lead": [], "engineer": [], "dashboard": [], "listener": []}
    began, strikes = time.monotonic(), 0
    while time.monotonic() < began + 60 * minutes:
        rest_at = time.monotonic() + min(_BUSY_SECONDS, 10 * minutes)
        while time.monotonic() < rest_at:
            errands.run_one()
            time.sleep(dice.uniform(0, 2))
            if errands.count % _ERRANDS_PER_FAULT == 0:
                agent, strikes = dice.choice(list(team.agents.values())), strikes + 1
                dice.choice(faults.PASSING if agent.name in sizes else faults.ALL)(agent, dice)
                if not agent.is_running:
                    agent.start()
        errands.finish()
        sizes["lead"].append(Size.of_launcher(errands.lead))
        sizes["engineer"].append(Size.of_launcher(errands.engineer))
        sizes["dashboard"].append(Size.of(services.dashboard.pid))
        sizes["listener"].append(Size.of(services.listener.process.pid))
        now = "; ".join(f"{name}: {found[-1]}" for name, found in sizes.items())
        print(f"{(time.monotonic() - began) / 60:.0f} min, {errands.count} errands, {strikes} faults; {now}")
    until(lambda: not descendants(errands.lead.pid), "the local models to leave", timeout=600)
    return sizes


def has_grown(name: str, sizes: list[Size]) -> bool:
    """The second quarter of the run against the last. In the first, features are still being loaded."""
    quarter = max(1, len(sizes) // 4)
    early, late = (
        Size(*map(median, zip(*part, strict=True))) for part in (sizes[quarter:][:quarter], sizes[-quarter:])
    )
    print(f"{name}: {early} → {late}")
    return any(after > before + noise for before, after, noise in zip(early, late, _NOISE, strict=True))


def under_faults(home: Path, options: argparse.Namespace) -> list[str]:
    with Team(home, forked=False) as team, ExitStack() as stack:
        services = Services(team, stack)
        sizes = soak(team, services, random.Random(options.seed), options.minutes)
        problems = [f"{name} has grown" for name, found in sizes.items() if has_grown(name, found)]
        logs = {name: agent.log for name, agent in team.agents.items()}
        logs |= {"dashboard": services.dashboard.log, "listener": services.listener.log.read_text()}
        return problems + [f"{name} logged a bug" for name, log in logs.items() if "Traceback" in log]


def over_a_year(home: Path, options: argparse.Namespace) -> list[str]:
    with Team(home) as team:
        problems = live_a_year(team, options.threads)
        return problems + [f"{name} logged a bug" for name, a in team.agents.items() if "Traceback" in a.log]


PARTS = {"faults": under_faults, "year": over_a_year}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--minutes", type=float, default=60, help="of the run with faults")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--threads", type=int, default=2000, help="in the simulated year")
    options, home = parser.parse_args(), Path(tempfile.mkdtemp(prefix="counsel-soak-"))
    print(f"Logs and databases: {home}")
    if problems := [problem for name in options.only for problem in PARTS[name](home / name, options)]:
        sys.exit("; ".join(problems))
    shutil.rmtree(home)


if __name__ == "__main__":
    main()
