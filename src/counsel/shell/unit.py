"""The settings of an agent's shell units that come from its config.

The team's shell is counsel-shell@NAME. Each private audience has an instance of a template that is made from
that unit: counsel-private-NAME@CHAT, or counsel-guest-NAME@CHAT for a paired person.
"""

import hashlib
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

import counsel
from counsel.config.load import Config
from counsel.config.paths import launcher_user, shipped
from counsel.shell import sandbox
from counsel.shell.network import RESOLVERS
from counsel.shell.protocol import UNIT_DIGEST

SOCKETS = Path("/run/counsel-shell")
INSTANCE = "CHAT-OF-THE-INSTANCE"

# The unit's own file deals with these. Any other folder in / or /var may hold somebody's data.
_SYSTEM_FOLDERS = {
    *(Path("/", name) for name in ("bin", "dev", "etc", "home", "opt", "proc", "root", "run", "sbin")),
    *(Path("/", name) for name in ("lib", "lib32", "lib64", "libx32", "nix", "snap", "sys", "tmp", "usr")),
    *(Path("/var", name) for name in ("", "lib", "lock", "run", "tmp")),
}
_PACKAGE_DATA = tuple(f"/var/lib/{name}" for name in ("dpkg", "apt", "gems", "ghc", "texmf", "sss/pipes"))
_SYSTEM_DATA = ("/var/cache/fontconfig", "/var/cache/man", "/var/cache/apt")

# newuidmap gains privileges, and each setting that systemd enforces with seccomp would forbid that.
_FOR_CONTAINERS = (
    "NoNewPrivileges=no",
    "CapabilityBoundingSet=CAP_SETUID CAP_SETGID CAP_DAC_OVERRIDE CAP_SYS_ADMIN",
    *(f"{key}=no" for key in ("PrivateDevices", "ProtectClock", "ProtectKernelModules", "RestrictRealtime")),
    *(f"{key}=" for key in ("RestrictAddressFamilies", "SystemCallFilter")),
    "ProtectProc=default",  # newuidmap must see the process that it maps
    "DevicePolicy=closed",
    "DeviceAllow=/dev/fuse rw",
    "DeviceAllow=/dev/net/tun rw",
)
_FOR_THE_JOURNAL = ("SupplementaryGroups=systemd-journal", "BindReadOnlyPaths=-/var/log/journal")


def name_of(config: Config) -> str:
    """The unit of the config's audience, without `.service`."""
    if not config.audience.is_private:
        return f"counsel-shell@{config.name}"
    kind = "guest" if config.audience.is_guest else "private"
    return f"counsel-{kind}-{config.name}@{config.audience.chat_id}"


def runtime_folder(config: Config) -> Path:
    return SOCKETS / (f"{config.name}.{config.audience.key}" if config.audience.is_private else config.name)


def socket_path(config: Config) -> Path:
    return Path(f"{runtime_folder(config)}.sock")


def opener_path(name: str) -> Path:
    return SOCKETS / f"{name}.opener.sock"


def digest(config: Config) -> str:
    """Tells whether a running unit has the grants of this config."""
    granted = config.agent.sandbox.model_dump_json() + config.agent.network.mode
    return hashlib.sha256(granted.encode()).hexdigest()[:16]


def drop_in(config: Config, host_folders: Iterable[Path]) -> str:
    """`host_folders` are those in / and in /var."""
    lines = [
        f"# Counsel writes this file from agents/{config.name}.yaml at each start and reload.",
        "[Service]",
        f"Environment={UNIT_DIGEST}={digest(config)}",
        *_mounts(config, host_folders, config.agent.sandbox.read, config.agent.sandbox.write),
        *_powers(config),
        *_network(config),
    ]
    return "\n".join(lines) + "\n"


def private_service(config: Config, teams_unit: str, host_folders: Iterable[Path]) -> str:
    """A template. `config` is that of an audience whose chat is `INSTANCE`.

    It begins with the team's unit and the operator's drop-ins, so it has all their restrictions. Then it
    takes back every folder that they grant. It has no folder in /run, which the team's shell could read.
    """
    dirs, own = config.dirs, sandbox.own_grants(config)
    lines = [
        # systemd mounts nothing below an inaccessible path. Here that folder holds only the shell's own.
        teams_unit.replace("%i", config.name).replace(f" -{dirs.audiences}", ""),
        "[Unit]",
        f"Description=Private shell of Counsel agent {config.name} for chat {INSTANCE}",
        "[Service]",
        *(f"{key}=" for key in ("ExecStartPre", "BindPaths", "ReadWritePaths", "RuntimeDirectory")),
        f"Environment={UNIT_DIGEST}={digest(config)}",
        # All of an agent's shells have one user. Each private one has a user namespace of its own, and the
        # kernel lets no process look into another namespace's processes.
        "PrivateUsers=yes",
        "ProtectProc=invisible",
        f"BindPaths={dirs.shell_root}",
        f"BindPaths=-{dirs.sign_in}",
        f"BindReadOnlyPaths=-{dirs.own_sessions} -{dirs.skills}",
        "BindReadOnlyPaths=" + " ".join(f"-{path}" for path in _PACKAGE_DATA),
        *_mounts(config, host_folders, own.read, ()),
        *_powers(config),
        *_network(config),
    ]
    return "\n".join(lines).replace(INSTANCE, "%i") + "\n"


def private_socket(config: Config) -> str:
    """A template, as for `private_service`."""
    lines = [
        "[Unit]",
        f"Description=Socket of the private shell of Counsel agent {config.name} for chat {INSTANCE}",
        f"PartOf=counsel-shell@{config.name}.socket",
        "StartLimitIntervalSec=0",
        "[Socket]",
        f"ListenSequentialPacket={socket_path(config)}",
        f"SocketUser={launcher_user(config.name)}",
        *("SocketMode=0600", "RemoveOnStop=yes", "FlushPending=yes", "TriggerLimitIntervalSec=0"),
    ]
    return "\n".join(lines).replace(INSTANCE, "%i") + "\n"


def quoted(text: str) -> str:
    """As one word of a unit file."""
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("%", "%%") + '"'


def _mounts(
    config: Config, host_folders: Iterable[Path], read: Iterable[Path], write: Iterable[Path]
) -> Iterator[str]:
    granted, readable, writable = config.agent.sandbox, _with_targets(read), _with_targets(write)
    hidden = sorted(set(host_folders) - _SYSTEM_FOLDERS) if granted.enabled else []
    for folder in hidden:
        if not any(map(folder.is_relative_to, (*readable, *writable))):
            yield f"TemporaryFileSystem={quoted(f'{folder}:ro')}"
    needed = (path for path in _needed(config) if any(map(path.is_relative_to, [*hidden, Path("/var/lib")])))
    for path in sorted({*readable, *needed}):
        if not any(map(path.is_relative_to, writable)):
            yield f"BindReadOnlyPaths={quoted(f'-{path}')}"
    for path in writable:
        yield f"BindPaths={quoted(f'-{path}')}"


def _needed(config: Config) -> list[Path]:
    """Counsel itself, Claude Code, and the config's hooks, skills and plugins, wherever they lie."""
    folder = config.paths.config
    own = (folder / "hooks", *folder.glob("skills/*"), *folder.glob("plugins/*"), shipped("hooks"))
    programs = (sys.prefix, sys.base_prefix, *counsel.__path__, str(sandbox.claude_binary(config)))
    return _with_targets([*map(Path, (*programs, *_SYSTEM_DATA)), *own])


def _with_targets(paths: Iterable[Path]) -> list[Path]:
    return sorted({spelling for path in paths for spelling in (path, path.resolve())})


def _powers(config: Config) -> Iterator[str]:
    granted = config.agent.sandbox
    if granted.memory:
        yield from (f"MemoryMax={granted.memory}", "MemorySwapMax=0")
    if granted.containers and not config.audience.is_private:  # its setuid programs need the host's users
        yield from _FOR_CONTAINERS
    if sandbox.reads_the_journal(config):
        yield from _FOR_THE_JOURNAL
    else:
        yield "InaccessiblePaths=-/run/dbus -/run/log"


def _network(config: Config) -> Iterator[str]:
    if config.agent.network.is_isolated:
        yield "PrivateNetwork=yes"
        hidden = RESOLVERS if sandbox.reaches_the_bus(config) else (*RESOLVERS, "/run/dbus")
        yield "InaccessiblePaths=" + " ".join(f"-{folder}" for folder in hidden)
