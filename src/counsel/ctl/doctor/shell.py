"""The shell's side: its boundary, what stands in the way of its grants, and settings that miss it."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

import landlockpy

from counsel.config.load import Config
from counsel.config.paths import shell_user
from counsel.ctl import host
from counsel.ctl.findings import Finding, all_or_ok
from counsel.ctl.setup import confined
from counsel.shell import sandbox

# Settings that an operator gives a unit for the sake of the commands in it, and the key that replaces each.
_FOR_THE_SHELL = {
    **dict.fromkeys(("ReadWritePaths", "BindPaths"), "sandbox.write"),
    **dict.fromkeys(("BindReadOnlyPaths", "ProtectHome"), "sandbox.read"),
    **dict.fromkeys(("MemoryMax", "MemoryHigh", "MemoryLimit"), "sandbox.memory"),
    **dict.fromkeys(("RestrictNamespaces", "NoNewPrivileges"), "sandbox.containers"),
    **dict.fromkeys(("SupplementaryGroups", "PrivateDevices", "DeviceAllow", "InaccessiblePaths"), ""),
    **dict.fromkeys(("SystemCallFilter", "SystemCallArchitectures", "RestrictSUIDSGID", "ReadOnlyPaths"), ""),
    **dict.fromkeys(("IPAddressAllow", "IPAddressDeny", "CPUQuota", "TasksMax", "LimitNOFILE"), ""),
    **dict.fromkeys(("AmbientCapabilities", "CapabilityBoundingSet", "ProtectProc", "Nice"), ""),
}
# Prints the first thing in the way of a grant: a closed folder above it, or the path itself.
_OBSTACLE = """
    above=$1; while [ "$above" != / ] && above=$(dirname -- "$above"); do
        [ -e "$above" ] && [ ! -x "$above" ] && closed=$above
    done
    if [ "$closed" ]; then echo "$closed"
    elif [ ! "$2" "$1" ] || [ -d "$1" -a ! -x "$1" ]; then echo "$1"; fi
"""


def boundary(config: Config) -> Iterator[Finding]:
    granted, mode = config.agent.sandbox, config.paths.mode
    if not granted.enabled:
        check = "sandbox" if mode == "system" else "landlock"
        exposed = "whatever any user of this host can" if mode == "system" else "its bot token"
        fix = f"Remove `sandbox.enabled: false` with: counselctl edit {config.name}"
        yield Finding(check, "warning", f"the sandbox is off, so its shell can read {exposed}", fix)
    elif not sandbox.uses_landlock(config):
        yield Finding("sandbox", "ok", f"its shell runs in {host.shell_unit(config.name)}")
    elif landlockpy.supported():
        yield Finding("landlock", "ok", f"ABI {landlockpy.abi_version()}")
    else:
        fix = "Add landlock to the kernel's lsm= list, and reboot."
        yield Finding("landlock", "fault", "this kernel has no Landlock", fix)


def grants(config: Config) -> list[Finding]:
    """Each is tried from inside the shell."""
    granted = config.agent.sandbox
    wanted = dict.fromkeys(granted.read, False) | dict.fromkeys(granted.write, True)
    found = [finding for path, writes in wanted.items() if (finding := _obstacle(config, path, writes))]
    return all_or_ok(found, "grants", "the shell reaches each path under `sandbox`") if wanted else []


def _obstacle(config: Config, path: Path, writes: bool) -> Finding | None:
    if not path.exists():
        return Finding("grants", "fault", f"{path} does not exist", "Create it, or take it out of `sandbox`.")
    code, said = confined.run(config, "sh", "-c", _OBSTACLE, "sh", path, "-w" if writes else "-r")
    if code:
        return Finding("grants", "skipped", f"{path} could not be tried: {said}")
    if not said:
        return None
    closed = Path(said) if Path(said) in path.parents else path
    status = closed.stat()
    rights = "x" if closed != path else "rwX" if writes else "rX"
    flags = "-m" if closed != path else "-R -m"
    user = shell_user(config.name) if config.paths.mode == "system" else "$USER"
    return Finding(
        "grants",
        "fault",
        f"the shell cannot {'write' if writes else 'read'} {path}: {closed} has the mode "
        f"{status.st_mode & 0o7777:o}, and belongs to the user {status.st_uid}",
        f"setfacl {flags} u:{user}:{rights} {shlex.quote(str(closed))}",
    )


def stray_drop_ins(config: Config) -> list[Finding]:
    if config.paths.mode != "system":
        return []
    files = host.unit_property(config.paths, config.name, "DropInPaths").split()
    ours = (Path(file) for file in files if Path(file).parent.name.startswith("counsel@"))
    return [found for file in ours for found in judge_drop_in(config.name, file, file.read_text("utf-8"))]


def judge_drop_in(name: str, file: Path, text: str) -> Iterator[Finding]:
    """The comment `# For the launcher` marks a drop-in as meant for it, such as for an own tool."""
    if re.search(r"^#.*\bfor the launcher\b", text, re.MULTILINE | re.IGNORECASE):
        return
    for setting in dict.fromkeys(re.findall(r"^\s*(\w+)\s*=", text, re.MULTILINE)):
        if (key := _FOR_THE_SHELL.get(setting)) is not None:
            better = f"Use `{key}` in its YAML" if key else f"Move it: systemctl edit counsel-shell@{name}"
            fix = f"{better}. If it is right as it is, add the comment `# For the launcher` to the file."
            yield Finding(
                "unit", "warning", f"{setting}= in {file} reaches only the launcher, not the shell", fix
            )
