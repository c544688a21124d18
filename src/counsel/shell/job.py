"""Runs one job, and sees to it that no descendant outlives it.

A keeper process stays outside Landlock, and adopts whatever the job leaves behind.
"""

import ctypes
import fcntl
import importlib
import json
import os
import resource
import signal
import sys
import termios
import time
from collections.abc import Collection
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

from counsel.core.errors import CounselError
from counsel.shell import files, shortening
from counsel.shell.protocol import CANNOT_START

SET_PDEATHSIG, SET_DUMPABLE, SET_NAME, SET_CHILD_SUBREAPER = 1, 4, 15, 36
_GRACE_SECONDS = 1
_BUNDLE_SECONDS = 7 * 24 * 3600
_KEEPERS_SIGNALS = (signal.SIGCHLD, signal.SIGTERM, signal.SIGALRM)

prctl = ctypes.CDLL(None, use_errno=True).prctl


def start(job: dict[str, Any], streams: list[int]) -> int:
    """Returns the keeper's pid. SIGTERM to it ends the job, and it exits with the job's code."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, _KEEPERS_SIGNALS)
    try:
        if (keeper := os.fork()) == 0:
            _keep(job, streams)
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
    return keeper


def exit_code(status: int) -> int:
    """As a shell reports it."""
    code = os.waitstatus_to_exitcode(status)
    return code if code >= 0 else 128 - code


def kill_children(but: Collection[int] = ()) -> bool:
    """False if there are none. Killing by process group keeps a fork bomb from refilling the gaps."""
    with open(f"/proc/self/task/{os.getpid()}/children") as listing:
        children = [pid for pid in map(int, listing.read().split()) if pid not in but]
    for pid in children:
        with suppress(OSError):
            if (group := os.getpgid(pid)) != os.getpgrp():
                os.killpg(group, signal.SIGKILL)
        with suppress(OSError):
            os.kill(pid, signal.SIGKILL)
    return bool(children)


def _keep(job: dict[str, Any], streams: list[int]) -> NoReturn:
    code = CANNOT_START
    try:
        signal.set_wakeup_fd(-1)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        os.closerange(3, os.sysconf("SC_OPEN_MAX"))
        prctl(SET_CHILD_SUBREAPER, 1, 0, 0, 0)
        prctl(SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
        if (child := os.fork()) == 0:
            _work(job)
        code = _wait_for(child)
        while kill_children():  # the children of each one that dies become ours
            os.waitpid(-1, 0)
    finally:
        os._exit(code)


def _wait_for(child: int) -> int:
    while True:
        received = signal.sigwait(_KEEPERS_SIGNALS)
        if received == signal.SIGTERM:
            os.kill(child, signal.SIGTERM)
            signal.alarm(_GRACE_SECONDS)
        elif received == signal.SIGALRM:
            os.kill(child, signal.SIGKILL)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                return exit_code(ended[1])


def _work(job: dict[str, Any]) -> NoReturn:
    code = CANNOT_START
    try:
        _enter(job)
        if job["action"] == "run":
            _run(**job["arguments"])
        elif job["action"] == "call":
            code = _call(**job["arguments"])
        elif job["action"].endswith("_transcripts"):
            from counsel.shell import transcripts

            code = transcripts.perform(job["action"], job["arguments"])
        else:
            code = files.perform(job["action"], job["arguments"])
    except Exception as error:
        print(f"Cannot start: {error}", file=sys.stderr, flush=True)
    finally:
        os._exit(code)


def _enter(job: dict[str, Any]) -> None:
    os.setsid()
    prctl(SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
    prctl(SET_DUMPABLE, 1, 0, 0, 0)
    for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGINT):
        signal.signal(number, signal.SIG_DFL)
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    # Under memory pressure the kernel should take the job, and leave the launcher to tell of it.
    with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
        score.write("500")
    for folder in job["folders"]:
        os.makedirs(folder, 0o700, exist_ok=True)
    for link, target in job["links"].items():
        os.makedirs(os.path.dirname(link), 0o700, exist_ok=True)
        with suppress(FileExistsError):
            os.symlink(target, link)
    os.chdir(job["cwd"])
    # Under Landlock, Counsel's own files may be out of reach.
    if job["action"].endswith("_transcripts"):
        importlib.import_module("counsel.shell.transcripts")
    if job["action"] == "call":
        importlib.import_module(f"counsel.shell.{job['arguments']['module']}")
    if "sign_in" in job["arguments"]:
        importlib.import_module("counsel.shell.sign_in")
    if job["landlock"]:
        _confine(job["landlock"])


def _confine(rules: dict[str, Any]) -> None:
    # Every cold wake waits for this. landlockpy would load its test kit, and run ldconfig to find libc.
    sys.modules["landlockpy.testing"] = ModuleType("unused")
    sys.modules["ctypes.util"] = vars(ctypes)["util"] = finder = ModuleType("ctypes.util")
    vars(finder)["find_library"] = lambda _name: None  # the libc that is loaded already
    from counsel.shell.confinement import confine

    confine(**rules)


def _call(module: str, function: str, home: str) -> int:
    """The other end of `calls.call`. The arguments come on stdin, and a problem is told on stderr."""
    os.environ["HOME"] = home
    signal.signal(signal.SIGPIPE, signal.SIG_IGN)
    try:
        result = getattr(sys.modules[f"counsel.shell.{module}"], function)(**json.load(sys.stdin))
    except (CounselError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        return 1
    # A file's name need not be valid UTF-8.
    sys.stdout.buffer.write(json.dumps(result, ensure_ascii=False).encode(errors="replace"))
    sys.stdout.buffer.flush()
    return 0


def _run(
    command: list[str],
    env: dict[str, str],
    settings: dict[str, str],
    bundle: dict[str, Any] | None = None,
    sign_in: dict[str, Any] | None = None,
    resumes: dict[str, str] | None = None,
    largest_file: int | None = None,
) -> NoReturn:
    if resumes:
        with suppress(OSError):
            shortening.shorten(**resumes)
    if largest_file:
        with suppress(ValueError):  # the host's own limit is lower
            resource.setrlimit(resource.RLIMIT_FSIZE, (largest_file, largest_file))
    if sign_in:
        from counsel.shell.sign_in import prepare

        with suppress(OSError):
            prepare(**sign_in)
    if bundle:
        with suppress(OSError):
            _write_bundle(**bundle)
    for path, text in settings.items():
        with suppress(OSError):  # a full disk must not keep the agent from cleaning it up
            _refresh(path, text.encode())
    if os.isatty(0):
        fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    try:
        os.execvpe(command[0], command, env)
    except OSError as error:
        raise OSError(f"{command[0]}: {error.strerror}") from None


def _write_bundle(path: str, files: list[str], more: str) -> None:
    """The authorities that programs trust: those in `files`, and `more`. Old bundles are removed."""
    parts = [more.encode()]
    for name in files:
        with suppress(OSError), open(name, "rb") as file:
            parts.append(file.read())
    _refresh(path, b"\n".join(parts))
    os.utime(path)
    for other in os.scandir(os.path.dirname(path)):
        if other.name.startswith("trusted-") and other.stat().st_mtime < time.time() - _BUNDLE_SECONDS:
            os.unlink(other.path)


def _refresh(path: str, content: bytes) -> None:
    with suppress(OSError), open(path, "rb") as file:
        if file.read(len(content) + 1) == content:
            return
    os.makedirs(os.path.dirname(path), exist_ok=True)
    with open(draft := f"{path}.{os.getpid()}", "wb") as file:
        file.write(content)
        if content.startswith(b"#!"):
            os.fchmod(file.fileno(), 0o755)
    os.replace(draft, path)
