"""Starts the real launcher, with an environment built from nothing."""

import ctypes
import importlib
import multiprocessing
import multiprocessing.forkserver
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from pathlib import Path
from unittest import mock

from counsel.core import clock

BIN = Path(sys.executable).parent
CLOCK_FILE = "clock-offset"
_SET_PDEATHSIG = 1
_prctl = ctypes.CDLL(None).prctl


def clean_environment(home: Path) -> dict[str, str]:
    return {
        "PATH": f"{BIN}:/usr/local/bin:/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "HOME": str(home),
        "COUNSEL_HOME": str(home),
    }


def counselctl(home: Path) -> list[str]:
    """The command line of the installed program, or of its `main` once the clock has been moved."""
    if not (offset := float((home / CLOCK_FILE).read_text("utf-8"))):
        return [str(BIN / "counselctl")]
    script = (
        "import time; from counsel.core import clock; from counsel.ctl.main import main; "
        f"clock.source = lambda: time.time() + {offset}; main()"
    )
    return [sys.executable, "-P", "-c", script]


class Executed:
    """`counsel-agent NAME`, or another of our programs with one argument, as an operator runs it."""

    def __init__(self, name: str, env: dict[str, str], log: Path, program: str = "counsel-agent") -> None:
        with log.open("ab") as output:
            self._process = subprocess.Popen(
                [BIN / program, name],
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
                preexec_fn=_die_with_parent,
            )
        self.pid = self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.poll()


class Forked:
    """The same `main`, forked from a process that has made the imports. Its clock can be moved."""

    def __init__(self, name: str, env: dict[str, str], log: Path, prepare: Callable[[], None] | None) -> None:
        context = multiprocessing.get_context("forkserver")
        context.set_forkserver_preload(["counsel.testing.preload"])
        at_start = {key: env[key] for key in ("LANG", "LD_PRELOAD") if key in env}
        with mock.patch.dict(os.environ, at_start, clear=True):
            multiprocessing.forkserver.ensure_running()
        self._process = context.Process(target=_launch, args=(name, env, log, prepare), daemon=True)
        # multiprocessing runs the caller's script again in the child, unless it cannot tell where that is.
        is_script_needed = prepare is not None and prepare.__module__ == "__main__"
        hidden = mock.patch.multiple(sys.modules["__main__"], create=True, __spec__=None, __file__=None)
        with nullcontext() if is_script_needed else hidden:
            self._process.start()
        assert self._process.pid
        self.pid = self._process.pid

    @property
    def exit_code(self) -> int | None:
        return self._process.exitcode


def _die_with_parent() -> None:
    _prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)


def _launch(name: str, env: dict[str, str], log: Path, prepare: Callable[[], None] | None) -> None:
    os.setsid()
    _die_with_parent()
    os.environ.update(env)
    output = os.open(log, os.O_WRONLY | os.O_APPEND | os.O_CREAT)
    for stream in (1, 2):
        os.dup2(output, stream)
    offset = os.open(Path(env["COUNSEL_HOME"], CLOCK_FILE), os.O_RDONLY)
    clock.source = lambda: time.time() + float(os.pread(offset, 32, 0))
    if prepare:
        prepare()
    importlib.import_module("counsel.agent.main").main([name])


def descendants(pid: int) -> dict[int, str]:
    """Their names, by id."""
    children: dict[int, dict[int, str]] = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            head, _, tail = stat.read_text(errors="replace").rpartition(")")
            state, parent = tail.split()[:2]
            if state != "Z":
                children.setdefault(int(parent), {})[int(stat.parent.name)] = head.partition("(")[2]
    found, todo = dict[int, str](), [pid]
    while todo:
        found |= (below := children.get(todo.pop(), {}))
        todo += below
    return found


def is_alive(pid: int) -> bool:
    try:
        return Path(f"/proc/{pid}/stat").read_text(errors="replace").rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False
