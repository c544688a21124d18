"""Runs a program under Landlock, and sees to it that no descendant outlives it.

The policy is JSON in COUNSEL_SANDBOX: `program`, `env`, and, unless the sandbox is off, `read` and
`write`. This process stays outside the sandbox as the subreaper of all that the program starts.
"""

import ctypes
import json
import os
import signal
import sys
from contextlib import suppress
from types import ModuleType
from typing import Any, NoReturn

PID_LINE = "counsel-wrapper-pid "

_SET_PDEATHSIG, _SET_CHILD_SUBREAPER = 1, 36
_GRACE_SECONDS = 1
_FROM_THE_SDK = ("CLAUDE_CODE_ENTRYPOINT", "CLAUDE_AGENT_SDK_VERSION", "CLAUDE_CODE_SDK_READS_SESSION_STATE")

_libc = ctypes.CDLL(None, use_errno=True)


def _confine(policy: dict[str, Any]) -> None:
    # Every cold wake waits for this. landlockpy would load its test kit, and run ldconfig to find libc.
    sys.modules["landlockpy.testing"] = ModuleType("unused")
    sys.modules["ctypes.util"] = vars(ctypes)["util"] = finder = ModuleType("ctypes.util")
    vars(finder)["find_library"] = lambda _name: None  # the libc that is loaded already
    from counsel.claude.confinement import confine

    confine(**{key: policy[key] for key in ("read", "write", "abi") if key in policy})


def _become(policy: dict[str, Any]) -> NoReturn:
    try:
        _libc.prctl(_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        signal.pthread_sigmask(signal.SIG_SETMASK, [])
        signal.signal(signal.SIGPIPE, signal.SIG_DFL)
        # Under memory pressure the kernel should take Claude, and leave the launcher to tell of it.
        with suppress(OSError), open("/proc/self/oom_score_adj", "w") as score:
            score.write("500")
        if "read" in policy:
            _confine(policy)
        env = {name: os.environ[name] for name in _FROM_THE_SDK if name in os.environ} | policy["env"]
        os.execve(policy["program"], [policy["program"], *sys.argv[1:]], env)
    except Exception as error:
        print(f"Cannot start {policy['program']}: {error}", file=sys.stderr, flush=True)
    os._exit(127)


def _wait_for(child: int) -> int:
    while True:
        received = signal.sigwait([signal.SIGCHLD, signal.SIGTERM, signal.SIGALRM])
        if received == signal.SIGTERM:
            os.kill(child, signal.SIGTERM)
            signal.alarm(_GRACE_SECONDS)
        elif received == signal.SIGALRM:
            os.kill(child, signal.SIGKILL)
        while (ended := os.waitpid(-1, os.WNOHANG))[0]:
            if ended[0] == child:
                code = os.waitstatus_to_exitcode(ended[1])
                return code if code >= 0 else 128 - code


def _children() -> list[int]:
    found = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/stat", "rb") as stat:
            if stat.read().rpartition(b")")[2].split()[1:2] == [b"%d" % os.getpid()]:
                found.append(int(pid))
    return found


def _end_descendants() -> None:
    """The children of each one that dies become ours."""
    with suppress(ChildProcessError):
        while True:
            os.waitpid(-1, os.WNOHANG)
            if children := _children():
                for pid in children:
                    os.kill(pid, signal.SIGKILL)
                os.waitpid(-1, 0)


def main() -> NoReturn:
    policy = json.loads(os.environ["COUNSEL_SANDBOX"])
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGTERM, signal.SIGALRM, signal.SIGINT])
    _libc.prctl(_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    _libc.prctl(_SET_PDEATHSIG, signal.SIGTERM, 0, 0, 0)
    if not policy.get("interactive"):
        os.setsid()  # Ctrl-C is for the launcher, which then stops us in order
        print(f"{PID_LINE}{os.getpid()}", file=sys.stderr, flush=True)
    if (child := os.fork()) == 0:
        _become(policy)
    code = _wait_for(child)
    _end_descendants()
    os._exit(code)


if __name__ == "__main__":
    main()
