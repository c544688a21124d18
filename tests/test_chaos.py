import re
import subprocess
import sys
from pathlib import Path


def test_a_short_run_with_every_kind_of_fault_loses_doubles_misplaces_and_leaks_nothing():
    """In a process of its own, since power cuts need a library in the launchers from their start."""
    command = [sys.executable, "-m", "benchmarks.chaos", "--seeds", "1", "--messages", "72", "--faults", "9"]
    run = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True, check=False)
    assert re.search("72 messages, 9 faults, 0 lost, 0 doubled, 0 misplaced, 0 leaked", run.stdout), run
