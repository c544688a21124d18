"""The unit, the launcher in it, and the kernel's sandbox."""

from collections.abc import Iterator, Mapping

import landlockpy

from counsel import __version__
from counsel.config.load import Config
from counsel.config.paths import Paths
from counsel.core.errors import EX_CONFIG, CounselError
from counsel.core.types import Json
from counsel.ctl import host
from counsel.ctl.agents import status_of
from counsel.ctl.doctor.findings import Finding, all_or_ok

_PROPERTIES = "LoadState,UnitFileState,ActiveState,SubState,ExecMainStatus,NeedDaemonReload"
_EXIT_REASONS = {str(EX_CONFIG): "its config or token is at fault", "243": "a credentials folder is missing"}


def unit(paths: Paths, name: str) -> list[Finding]:
    if not host.has_systemd(paths):
        return [Finding("unit", "skipped", "a team under COUNSEL_HOME has no units")]
    try:
        shown = host.systemctl(paths, "show", f"--property={_PROPERTIES}", host.unit(name)).stdout
    except CounselError as error:
        return [Finding("unit", "fault", str(error), "Check that systemd runs: systemctl status")]
    properties = dict(line.split("=", 1) for line in shown.splitlines())
    return all_or_ok(list(judge_unit(paths, name, properties)), "unit", "enabled and active")


def judge_unit(paths: Paths, name: str, properties: Mapping[str, str]) -> Iterator[Finding]:
    unit, systemctl = host.unit(name), _systemctl(paths)
    if (load := properties["LoadState"]) != "loaded":
        install = "counselctl install" + " --user" * (paths.mode == "user")
        fix = f"{systemctl} unmask {unit}" if load == "masked" else install
        yield Finding("unit", "fault", f"{unit} is {load}", fix)
        return
    if properties["ActiveState"] != "active":
        reason = _EXIT_REASONS.get(properties["ExecMainStatus"])
        detail = f"{unit} is {properties['ActiveState']} ({reason or properties['SubState']})"
        yield Finding("unit", "fault", detail, f"Read `{_log(paths, name)}`, then: {_start(paths, name)}")
    if properties["UnitFileState"] != "enabled":
        yield Finding("unit", "warning", f"{unit} will not start at boot", f"{systemctl} enable {unit}")
    if properties["NeedDaemonReload"] == "yes":
        yield Finding("unit", "warning", f"{unit} has changed on disk", f"{systemctl} daemon-reload")


def launcher(paths: Paths, name: str) -> list[Finding]:
    status = status_of(name)
    return all_or_ok(list(judge_launcher(paths, status)), "launcher", f"running, and {status['state']}")


def judge_launcher(paths: Paths, status: Json) -> Iterator[Finding]:
    name = status["name"]
    if status["state"] == "stopped":
        if not host.has_systemd(paths):  # otherwise the unit's check has said so
            yield Finding("launcher", "warning", "not running", _start(paths, name))
        else:
            yield Finding("launcher", "skipped", "not running")
        return
    for problem in status["problems"]:
        yield Finding("launcher", "fault", problem, f"If nothing below explains it, read {_log(paths, name)}")
    if status["state"] == "held":
        yield Finding(
            "launcher", "warning", f"messages are held: {status['doing']}", f"counselctl queue {name}"
        )
    if status.get("version", __version__) != __version__:
        detail = f"it runs {status['version']}, and {__version__} is installed"
        yield Finding("launcher", "warning", detail, _start(paths, name))
    for server, state in (status.get("mcp_servers") or {}).items():
        if state.get("error") or state["status"] in ("failed", "needs-auth"):
            detail = f"the MCP server {server} is not working: {state.get('error') or state['status']}"
            yield Finding(
                "mcp", "fault", detail, f"Correct mcp_servers.{server} with: counselctl edit {name}"
            )


def landlock(config: Config) -> Finding:
    if not config.agent.sandbox.enabled:
        fix = f"Remove `sandbox.enabled: false` with: counselctl edit {config.name}"
        return Finding("landlock", "warning", "the sandbox is off, so its shell can read its bot token", fix)
    if not landlockpy.supported():
        fix = "Add landlock to the kernel's lsm= list, and reboot."
        return Finding("landlock", "fault", "this kernel has no Landlock", fix)
    return Finding("landlock", "ok", f"ABI {landlockpy.abi_version()}")


def _systemctl(paths: Paths) -> str:
    return "systemctl --user" if paths.mode == "user" else "systemctl"


def _start(paths: Paths, name: str) -> str:
    return (
        f"{_systemctl(paths)} restart counsel@{name}" if host.has_systemd(paths) else f"counsel-agent {name}"
    )


def _log(paths: Paths, name: str) -> str:
    return " ".join(host.journalctl(paths, name)) if host.has_systemd(paths) else "counsel-agent's output"
