"""Starts agents' units, and restarts them without cutting off their work."""

import os
import time
from collections.abc import Sequence

from counsel.config.paths import Paths
from counsel.control import client
from counsel.core.durations import format_duration, parse_duration
from counsel.core.errors import CounselError
from counsel.core.limits import RESTART_WAIT
from counsel.ctl import host
from counsel.ctl.output import say

_JOURNAL_LINES = "--lines=10"
_ASK_EVERY = 0.5


def start(paths: Paths, name: str, verb: str = "start") -> None:
    """Returns when the agent is ready."""
    if host.systemctl(paths, verb, host.unit(name), check=False).returncode:
        log = host.run([*host.journalctl(paths, name), _JOURNAL_LINES, "--output=cat"], check=False)
        raise CounselError(f"{host.unit(name)} did not start. The end of its log:\n{log.stdout.strip()}")


def running_units(paths: Paths) -> list[str]:
    """The agents that run, or are trying to."""
    states = {name: host.unit_property(paths, name, "ActiveState") for name in paths.agent_names()}
    return [name for name, state in states.items() if state in ("active", "activating", "reloading")]


def restart_between_turns(paths: Paths, names: Sequence[str], *, now: bool = False) -> list[str]:
    """Each is restarted as soon as it has no turn, or when the time is up. Returns what failed."""
    patience = 0.0 if now else _patience()
    deadline = time.monotonic() + patience
    left, told, failures = list(names), set[str](), []
    while left:
        for name in list(left):
            is_busy = _hold_new_turns(paths, name)
            if is_busy and time.monotonic() < deadline:
                if name not in told:
                    told.add(name)
                    say(
                        f"Waiting up to {format_duration(patience)} for {name} to finish its turn. "
                        f"To restart it at once, press Ctrl-C and run: counselctl restart {name} --now"
                    )
                continue
            left.remove(name)
            try:
                start(paths, name, "restart")
                say(f"Restarted {name}." + " Its turn was cut off, and starts again." * is_busy)
            except CounselError as error:
                failures.append(str(error))
        time.sleep(_ASK_EVERY if left else 0)
    return failures


def _patience() -> float:
    try:
        return parse_duration(os.environ.get("COUNSEL_RESTART_WAIT") or f"{RESTART_WAIT}s")
    except ValueError as error:
        raise CounselError(f"COUNSEL_RESTART_WAIT: {error}.") from None


def _hold_new_turns(paths: Paths, name: str) -> bool:
    """Whether a turn is still running. The hold lapses by itself, so Ctrl-C here leaves none behind."""
    try:
        return bool(client.request(paths.socket(name), "hold_for_restart", timeout=10))
    except CounselError:
        return False
