"""Which paths the shell may touch. Landlock enforces that where the shell has no unit of its own."""

import importlib.util
import os
import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import landlockpy

from counsel.config.load import Config

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/proc", "/sys")
_SYSTEM_DATA = ("/var/lib/dpkg", "/var/lib/apt", "/var/cache/fontconfig", "/run/nscd", "/run/systemd/userdb")
_PRIVATE_IN_A_UNIT = ("/tmp", "/var/tmp", "/dev/shm")
_JOURNAL = ("/var/log/journal", "/run/log/journal", "/run/systemd/system", "/run/dbus")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")


@dataclass(frozen=True)
class Grants:
    read: tuple[Path, ...]
    write: tuple[Path, ...]


def claude_binary(config: Config) -> Path:
    if config.agent.claude_path:
        return config.agent.claude_path
    sdk = importlib.util.find_spec("claude_agent_sdk")
    assert sdk and sdk.origin
    return Path(sdk.origin).parent / "_bundled" / "claude"


def uses_landlock(config: Config) -> bool:
    """Under the system unit, the uid and the mounts are the boundary. Landlock would forbid containers."""
    return config.agent.sandbox.enabled and config.paths.mode != "system"


def reads_the_journal(config: Config) -> bool:
    return config.agent.sandbox.journal and not config.audience.is_guest


def reaches_the_bus(config: Config) -> bool:
    """`systemctl status` needs D-Bus, but D-Bus also looks up names, which `listed` must not allow."""
    return reads_the_journal(config) and config.agent.network.mode != "listed"


def own_grants(config: Config) -> Grants:
    """The audience's own folders, the team's, and what the config adds."""
    # The shell's unit has these to itself. The host's are shared with every other user.
    private = map(Path, _PRIVATE_IN_A_UNIT if config.paths.mode == "system" else ())
    granted, own = config.agent.sandbox, (*config.dirs.writable, *private)
    teams = (config.paths.memory, config.paths.shared, *granted.read)
    if config.audience.is_guest:
        return Grants(read=(), write=own)
    if config.audience.is_private:
        return Grants(read=(*teams, config.dirs.team.workspace, *granted.write), write=own)
    return Grants(read=teams, write=(*own, *granted.write))


def is_team_writable(config: Config, text: str) -> bool:
    """Whether a setting names a path that the team's shell can write. A private shell must not load it."""
    folders = (*config.dirs.team.writable, config.paths.shared, *config.agent.sandbox.write)
    return any(re.search(rf"{re.escape(str(folder))}(?![\w.-])", text) for folder in folders)


def grants(config: Config, more_read: Iterable[Path] = (), more_write: Iterable[Path] = ()) -> Grants:
    own, guarded = own_grants(config), _guarded(config)
    system = [
        *map(Path, (*_SYSTEM, *_SYSTEM_DATA, sys.prefix, sys.base_prefix)),
        resolver_folder(),
        claude_binary(config),
        config.dirs.own_sessions,
        *(map(Path, _JOURNAL) if reads_the_journal(config) else ()),
        *more_read,
    ]
    read = [part for path in (*system, *own.read) for part in _around(path.resolve(), guarded)]
    write = [part for path in (*own.write, *more_write) for part in _around(path.resolve(), guarded)]
    return Grants(tuple(dict.fromkeys(read)), (*write, *(Path("/dev", name) for name in _DEVICES)))


def resolver_folder(resolv_conf: Path = Path("/etc/resolv.conf")) -> Path:
    """On Ubuntu the file is a link into /run, and its target is replaced whenever the network changes."""
    target = resolv_conf.resolve()
    return target if target.parent in (Path("/run"), Path("/")) else target.parent


def problems(config: Config) -> Iterator[str]:
    if not os.access(claude_binary(config), os.X_OK):
        yield (
            f"{config.where('claude_path')}: there is no Claude Code at {claude_binary(config)}. "
            "Install the counsel-runtime package, or set claude_path."
        )
    if not config.agent.sandbox.enabled and config.paths.mode != "system":
        return
    if uses_landlock(config) and not landlockpy.supported():
        yield (
            "This kernel has no Landlock, so Claude cannot be confined. Add landlock to the kernel's "
            f"lsm= list, or accept the risk with `sandbox.enabled: false` in agents/{config.name}.yaml."
        )
    paths, writable = config.paths, own_grants(config).write
    ours = (paths.state / "agents", paths.team, paths.credentials, paths.sockets)
    for kind, listed in (("read", config.agent.sandbox.read), ("write", config.agent.sandbox.write)):
        off_limits = ours if kind == "read" else (*ours, paths.config, paths.state, Path(sys.prefix))
        for index, path in enumerate(listed):
            place, real = config.where("sandbox", kind, index), path.resolve()
            if not str(path).isprintable() or ":" in str(path):
                yield f"{place}: holds a colon or a control character, which a mount cannot. Rename it."
            elif clash := next((p for p in off_limits if _overlap(real, p.resolve())), None):
                yield f"{place}: would open {clash} to the agent's shell. Grant a narrower path."
            elif parent := next((p for p in writable if p in {*path.parents, *real.parents}), None):
                yield f"{place}: lies in {parent}, where the shell could swap it for a link. Remove it."


def _overlap(one: Path, other: Path) -> bool:
    return one.is_relative_to(other) or other.is_relative_to(one)


def _guarded(config: Config) -> list[Path]:
    """What no grant may hold, though the launcher's user can read it."""
    paths = config.paths
    guarded = [paths.state / "agents", paths.sockets]
    if os.access(paths.credentials, os.X_OK):
        guarded.append(paths.credentials)
    if loaded := os.environ.get("CREDENTIALS_DIRECTORY"):
        guarded.append(Path(loaded))
    return [path.resolve() for path in guarded]


def _around(path: Path, guarded: list[Path]) -> Iterator[Path]:
    """`path`, or, where it holds something guarded, everything else in it."""
    if path in guarded:
        return
    if not any(path in item.parents for item in guarded):
        yield path
        return
    for child in sorted(path.iterdir()):
        if not child.is_symlink():
            yield from _around(child, guarded)
