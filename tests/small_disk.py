"""A small disk in memory, so that no test fills a real one."""

import subprocess
from contextlib import contextmanager

import pytest


@contextmanager
def small_disk(folder, options):
    folder.mkdir(parents=True, exist_ok=True)
    if subprocess.run(
        ["mount", "-t", "tmpfs", "-o", options, "tmpfs", folder], capture_output=True
    ).returncode:
        pytest.skip("needs the right to mount a tmpfs")
    try:
        yield folder
    finally:
        subprocess.run(["umount", "--lazy", folder], check=True)
