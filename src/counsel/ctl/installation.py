"""Gives a pip install what the .deb brings: units, groups and folders. Neither direction touches data."""

import os
import pwd
import re
import stat
import sys
from collections.abc import Iterable
from pathlib import Path

from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

import counsel
from counsel.config.files import write_file
from counsel.config.paths import Paths, shipped
from counsel.core.errors import CounselError
from counsel.ctl import host
from counsel.ctl.backup import daily
from counsel.ctl.output import warn
from counsel.ctl.setup.restarting import restart_between_turns, running_units
from counsel.shell.unit import quoted

_LOCAL = Path("/usr/local")
_PACKAGED_UNIT = Path("/usr/lib/systemd/system/counsel@.service")
_PACKAGED_PROGRAM = re.compile(r"^(Exec\w+=\+?)/usr/(?:lib/counsel/)?bin/(counsel\S*)", re.MULTILINE)
_PACKAGED_VENV = "/usr/lib/counsel"
_PROGRAMS = ("counselctl", "counsel-agent")
# What ProtectHome= and PrivateTmp= hide from the system unit.
_HIDDEN = tuple(map(Path, ("/home", "/root", "/run/user", "/tmp", "/var/tmp")))
_HEADER = "# Written by `counselctl install`, which replaces it.\n"


def install(paths: Paths, *, now: bool = False) -> list[Path]:
    """Returns the files that it wrote. Agents that are running move to this copy of Counsel."""
    _require_systemd(paths)
    if paths.mode == "system":
        require_reachable([Path(sys.prefix), Path(sys.executable), Path(counsel.__file__)])
    else:
        _linger()
    _wait_for_systemd(paths)
    os.umask(0o022)
    files = files_for(paths, _programs() / "counsel-agent")
    if sys.prefix == _PACKAGED_VENV:
        files = {}  # its user units are in place, and copies would outlive an upgrade
    for path, text in files.items():
        write_file(path, text)
    host.prepare_team(paths)
    for source in shipped("etc").iterdir():
        if source.is_file() and not (paths.config / source.name).exists():
            write_file(paths.config / source.name, source.read_bytes())
    for link, program in _links(paths).items():
        if link.is_symlink() or not link.exists():
            link.unlink(missing_ok=True)
            link.symlink_to(program)
    host.systemctl(paths, "daemon-reload")
    for failure in restart_between_turns(paths, running_units(paths), now=now):
        warn(failure)
    host.systemctl(paths, "try-restart", *host.OPTIONAL_UNITS, check=False)
    host.systemctl(paths, "enable", "--now", "counsel.target")
    return list(files)


def uninstall(paths: Paths) -> list[Path]:
    """Returns the files that it removed."""
    _require_systemd(paths)
    if host.systemctl(paths, "cat", "counsel.target", check=False).returncode == 0:
        host.systemctl(
            paths,
            "stop",
            "counsel@*.service",
            "counsel-shell@*",
            "counsel-opener@*",
            "counsel.target",
            "counsel.slice",
        )
        host.systemctl(paths, "disable", "counsel@.service", "counsel.target")
        host.systemctl(paths, "disable", "--now", *host.OPTIONAL_UNITS, check=False)
        host.systemctl(paths, "disable", "--now", daily.TIMER, check=False)
        host.systemctl(paths, "clean", "--what=state", daily.TIMER, check=False)
    links = [link for link, program in _links(paths).items() if link.resolve() == program.resolve()]
    removed = [
        *filter(Path.exists, files_for(paths, _programs() / "counsel-agent")),
        *filter(Path.is_symlink, links),
    ]
    for path in removed:
        path.unlink()
    host.systemctl(paths, "daemon-reload")
    host.systemctl(paths, "reset-failed", "counsel*")
    return removed


def files_for(paths: Paths, program: Path) -> dict[Path, str]:
    """The shipped files by where they go, made to run `program` and the commands beside it."""
    source = shipped("systemd")
    if paths.mode == "system":
        units, folder, settings = source, _LOCAL / "lib/systemd/system", ""
        sources = {
            _LOCAL / f"lib/{k}.d/counsel.conf": source / f"counsel.{k}" for k in ("sysusers", "tmpfiles")
        }
    else:
        units, folder, sources = source / "user", Path.home() / ".local/share/systemd/user", {}
        # The user's systemd does not see what a shell profile exports.
        homes = {"XDG_CONFIG_HOME": paths.config.parent, "XDG_STATE_HOME": paths.state.parent}
        settings = "".join(f"Environment={quoted(f'{name}={path}')}\n" for name, path in homes.items())
    for file in sorted(units.iterdir()):
        if file.suffix in (".service", ".socket", ".target", ".slice", ".timer"):
            sources[folder / file.name] = file
    sources[folder / "counsel.slice"] = source / "counsel.slice"

    def own_program(found: re.Match[str]) -> str:
        prefix, name = found.groups()
        line, plus = prefix.removesuffix("+"), "+" * prefix.endswith("+")
        return settings + line + quoted(f"{plus}{program.with_name(name)}")

    return {
        path: _HEADER + _PACKAGED_PROGRAM.sub(own_program, original.read_text("utf-8"))
        for path, original in sources.items()
    }


def require_reachable(needed: Iterable[Path]) -> None:
    """An agent runs as a user of its own, under a unit that hides the homes."""
    if obstacle := next(filter(None, map(_obstacle, needed)), None):
        raise CounselError(
            f"The agents' users could not run this copy of Counsel: {obstacle}.\n"
            "Install it where they can, with the system's Python, and the wheel or git URL as SOURCE:\n"
            "  sudo sh -c 'umask 022 && /usr/bin/python3 -m venv /opt/counsel"
            " && /opt/counsel/bin/pip install SOURCE'\n"
            "  sudo /opt/counsel/bin/counselctl install\n"
            "Or run the agents as yourself, without sudo: counselctl install --user"
        )


def _obstacle(path: Path) -> str | None:
    real = path.resolve()
    for spelling in (path, real):
        if hidden := next((folder for folder in _HIDDEN if spelling.is_relative_to(folder)), None):
            return f"{spelling} is in {hidden}, which their unit hides"
    needs = {real: stat.S_IROTH} | dict.fromkeys((*path.parents, *real.parents), stat.S_IXOTH)
    closed = (part for part, bit in needs.items() if not part.stat().st_mode & bit)
    return next((f"{part} is closed to other users" for part in closed), None)


def _require_systemd(paths: Paths) -> None:
    host.require_root(paths)
    if paths.mode == "user" and os.geteuid() == 0:
        raise CounselError("--user would run the agents as root. Leave out either --user or sudo.")
    if not Path("/run/systemd/system").is_dir():
        raise CounselError("This host does not run systemd. Run an agent with: counsel-agent NAME")
    if paths.mode == "system" and _PACKAGED_UNIT.exists():
        raise CounselError(
            "The Debian package counsel provides the units here. Use it with `counselctl add-agent NAME`, "
            "or remove it with `apt remove counsel`."
        )


def _linger() -> None:
    """Without lingering the agents would stop at logout, and not start at boot."""
    user = pwd.getpwuid(os.getuid()).pw_name
    if not Path("/var/lib/systemd/linger", user).exists():
        done = host.run(["loginctl", "--no-ask-password", "enable-linger", user], check=False)
        if done.returncode:
            raise CounselError(
                f"Your agents would stop when you log out. {done.stderr.strip()}\n"
                f"Run `sudo loginctl enable-linger {user}`, and then this command again."
            )


@retry(
    retry=retry_if_exception_type(CounselError), wait=wait_fixed(0.2), stop=stop_after_delay(30), reraise=True
)
def _wait_for_systemd(paths: Paths) -> None:
    """A user's own systemd starts a moment after lingering is turned on."""
    host.systemctl(paths, "show", "--property=Version")


def _programs() -> Path:
    """Where this copy's commands are, whichever link they were started by."""
    return Path(sys.argv[0]).resolve().parent


def _links(paths: Paths) -> dict[Path, Path]:
    """So that sudo finds the commands."""
    names = _PROGRAMS if paths.mode == "system" else ()
    return {_LOCAL / "bin" / name: _programs() / name for name in names}
