"""Brings an agent's `sandbox` to its shell's unit. It runs as root, so it reads only the config."""

import pwd
from pathlib import Path

from counsel.config.files import write_file
from counsel.config.load import Config
from counsel.config.paths import shell_user
from counsel.core.audiences import Audience
from counsel.core.errors import ConfigError
from counsel.ctl import host
from counsel.shell import sandbox, unit

_RUNTIME_UNITS = Path("/run/systemd/system")
_SUBORDINATE_IDS = 65536
_FIRST_SUBORDINATE_ID = 100_000


def apply_grants(config: Config) -> None:
    """A unit that runs keeps its old grants until the launcher next starts Claude."""
    if config.paths.mode != "system":
        return
    if problems := list(sandbox.problems(config)):
        raise ConfigError(*problems)
    user = shell_user(config.name)
    if config.agent.sandbox.containers:
        _give_subordinate_ids(user)
    folders = (path for top in ("/", "/var") for path in Path(top).iterdir())
    host_folders = [path for path in folders if path.is_dir() and not path.is_symlink()]
    texts = {drop_in_path(config.name): unit.drop_in(config, host_folders)}
    teams_unit = _without_grants(config)
    for is_guest in (False, True):
        private = config.for_audience(Audience(unit.INSTANCE, is_guest))
        template = unit.name_of(private).removesuffix(unit.INSTANCE)
        texts[_RUNTIME_UNITS / f"{template}.service"] = unit.private_service(
            private, teams_unit, host_folders
        )
        texts[_RUNTIME_UNITS / f"{template}.socket"] = unit.private_socket(private)
    if all(path.exists() and path.read_text("utf-8") == text for path, text in texts.items()):
        return
    # Over D-Bus, any user may ask for a systemd of their own, which would run outside the sandbox.
    own_systemd = _RUNTIME_UNITS / f"user@{pwd.getpwnam(user).pw_uid}.service"
    own_systemd.unlink(missing_ok=True)
    own_systemd.symlink_to("/dev/null")
    for path, text in texts.items():
        write_file(path, text)
    host.systemctl(config.paths, "daemon-reload")


def _without_grants(config: Config) -> str:
    """The team shell's unit with the operator's drop-ins, but without the one that `sandbox` writes."""
    shown = host.systemctl(
        config.paths, "show", "--value", "-p", "FragmentPath,DropInPaths", host.shell_unit(config.name)
    )
    files = sorted(map(Path, shown.stdout.split()), key=lambda path: path.suffix != ".service")
    ours = drop_in_path(config.name)
    return "\n".join(path.read_text("utf-8") for path in files if path != ours and path.exists())


def drop_in_path(name: str) -> Path:
    """Its name comes first, so that an operator's own drop-in overrides it."""
    return _RUNTIME_UNITS / f"{host.shell_unit(name)}.d" / "00-config.conf"


def _give_subordinate_ids(user: str) -> None:
    """A container's other users are mapped to these. System users get none by default."""
    for kind in ("uid", "gid"):
        file = Path(f"/etc/sub{kind}")
        file.touch(0o644)
        ranges = [line.split(":") for line in file.read_text("utf-8").split() if line.count(":") == 2]
        if not any(owner == user for owner, _, _ in ranges):
            first = max([_FIRST_SUBORDINATE_ID, *(int(start) + int(count) for _, start, count in ranges)])
            host.run(["usermod", f"--add-sub{kind}s", f"{first}-{first + _SUBORDINATE_IDS - 1}", user])
