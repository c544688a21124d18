"""What Claude's process may touch, and the environment that it gets."""

import importlib.util
import json
import os
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import landlockpy

from counsel.config.credentials import ANTHROPIC_KEY
from counsel.config.load import Config
from counsel.core.types import Json

WRAPPER = Path(__file__).with_name("wrapper.sh")

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/etc", "/opt", "/proc", "/sys")
_SYSTEM_DATA = ("/var/lib/dpkg", "/var/lib/apt", "/var/cache/fontconfig", "/run/nscd", "/run/systemd/userdb")
_DEVICES = ("null", "zero", "full", "random", "urandom", "tty", "ptmx", "pts")
_INHERITED = ("LANG", "TZ", "SSL_CERT_FILE", "SSL_CERT_DIR", "NODE_EXTRA_CA_CERTS")
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "NO_PROXY", "http_proxy", "https_proxy", "no_proxy")
_SYSTEM_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"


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


def own_grants(config: Config) -> Grants:
    """The agent's folders, the team's, and what its config adds."""
    # The units set this. The host's /tmp is shared with every other user.
    private = (
        (Path("/tmp"), Path("/var/tmp"), Path("/dev/shm")) if os.environ.get("COUNSEL_PRIVATE_TMP") else ()
    )
    return Grants(
        read=(config.paths.memory, config.paths.shared, *config.agent.sandbox.read),
        write=(*config.dirs.writable, *private, *config.agent.sandbox.write),
    )


def grants(config: Config, more_read: Iterable[Path] = ()) -> Grants:
    own, guarded = own_grants(config), _guarded(config)
    system = [
        *map(Path, (*_SYSTEM, *_SYSTEM_DATA, sys.prefix, sys.base_prefix)),
        resolver_folder(),
        claude_binary(config),
        config.dirs.session,
        *more_read,
    ]
    read = [part for path in (*system, *own.read) for part in _around(path.resolve(), guarded)]
    write = [part for path in own.write for part in _around(path.resolve(), guarded)]
    return Grants(tuple(dict.fromkeys(read)), (*write, *(Path("/dev", name) for name in _DEVICES)))


def resolver_folder(resolv_conf: Path = Path("/etc/resolv.conf")) -> Path:
    """On Ubuntu the file is a link into /run, and its target is replaced whenever the network changes."""
    target = resolv_conf.resolve()
    return target if target.parent in (Path("/run"), Path("/")) else target.parent


def environment(config: Config) -> dict[str, str]:
    """Built from nothing: the launcher's own environment stays with the launcher."""
    dirs, agent = config.dirs, config.agent
    env = {
        "LANG": "C.UTF-8",
        **{name: os.environ[name] for name in (*_INHERITED, *_PROXIES) if name in os.environ},
        "HOME": str(dirs.home),
        "PATH": f"{dirs.home}/.local/bin:{_SYSTEM_PATH}",
        "SHELL": "/bin/bash",
        "TMPDIR": str(dirs.tmp),
        "CLAUDE_CODE_TMPDIR": str(dirs.tmp),
        "COUNSEL_AGENT": config.name,
        "DISABLE_AUTOUPDATER": "1",
        "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
        "CLAUDE_CODE_DISABLE_AUTO_MEMORY": "1",
        "CLAUDE_CODE_AUTO_COMPACT_WINDOW": str(agent.context_limit),
        # Longer outages are Counsel's to wait out, where people are told of them.
        "CLAUDE_CODE_MAX_RETRIES": "2",
        "CLAUDE_CODE_RETRY_WATCHDOG": "1",
    }
    for role in ("AUTHOR", "COMMITTER"):
        env |= {f"GIT_{role}_NAME": config.name, f"GIT_{role}_EMAIL": f"{config.name}@counsel.invalid"}
    if config.team.timezone:
        env["TZ"] = config.team.timezone
    if ANTHROPIC_KEY in config.secrets:
        env["ANTHROPIC_API_KEY"] = config.secrets[ANTHROPIC_KEY]
    named = {name: config.secrets[secret] for name, secret in agent.secret_env.items() if config.secrets}
    return env | agent.env | named


def wrapper_environment(
    program: Path, env: dict[str, str], granted: Grants | None, *, interactive: bool = False
) -> dict[str, str]:
    """What `WRAPPER` needs to run `program`. With no grants there is no sandbox."""
    policy: Json = {"program": str(program), "env": env, "interactive": interactive}
    if granted:
        policy |= {"read": list(map(str, granted.read)), "write": list(map(str, granted.write))}
    return {"COUNSEL_PYTHON": sys.executable, "COUNSEL_SANDBOX": json.dumps(policy)}


def problems(config: Config) -> Iterator[str]:
    if not os.access(claude_binary(config), os.X_OK):
        yield (
            f"{config.where('claude_path')}: there is no Claude Code at {claude_binary(config)}. "
            "Install the counsel-runtime package, or set claude_path."
        )
    if not config.agent.sandbox.enabled:
        return
    if not landlockpy.supported():
        yield (
            "This kernel has no Landlock, so Claude cannot be confined. Add landlock to the kernel's "
            f"lsm= list, or accept the risk with `sandbox.enabled: false` in agents/{config.name}.yaml."
        )
    paths, writable = config.paths, own_grants(config).write
    ours = (paths.state / "agents", paths.credentials, paths.sockets)
    for kind, listed in (("read", config.agent.sandbox.read), ("write", config.agent.sandbox.write)):
        off_limits = ours if kind == "read" else (*ours, paths.config, paths.state, Path(sys.prefix))
        for index, path in enumerate(listed):
            place, real = config.where("sandbox", kind, index), path.resolve()
            if clash := next((p for p in off_limits if _overlap(real, p.resolve())), None):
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
