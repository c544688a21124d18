"""The host under a team: systemd, Unix users and folders. Every step can be run again.

Only the system mode has Unix users, and a team under COUNSEL_HOME has no systemd either.
Root makes an agent's top folders. Below them, only its shell's or its launcher's user acts.
"""

import json
import os
import pwd
import select
import shutil
import signal
import socket
import subprocess
import traceback
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any, NoReturn

from counsel.config.files import write_file
from counsel.config.paths import EVENTS_USER, Paths, check_name, launcher_user, shell_user
from counsel.control.protocol import short_address
from counsel.core.errors import CounselError

AGENTS_GROUP = "counsel"
OPERATORS_GROUP = "counselctl"
_SERVICE_USERS = ('u counsel_events - "Counsel webhook listener"', 'u counsel_web - "Counsel dashboard"')
EVENTS_UNIT = "counsel-events.service"
OPTIONAL_UNITS = (EVENTS_UNIT, "counsel-web.service")
SYSUSERS = Path("/etc/sysusers.d")
_UMASK = 0o007  # as in the launcher's unit


def unit(name: str) -> str:
    return f"counsel@{check_name(name)}.service"


def shell_unit(name: str) -> str:
    return f"counsel-shell@{check_name(name)}.service"


def has_systemd(paths: Paths) -> bool:
    return paths.mode != "home"


def require_root(paths: Paths) -> None:
    """Before a change to the system's team."""
    if paths.mode == "system" and os.geteuid() != 0:
        raise CounselError(
            f"Changing {paths.config} needs root. Use sudo, or run a team as yourself after: "
            "counselctl install --user"
        )


def run(
    command: Sequence[str | Path], *, check: bool = True, **options: Any
) -> "subprocess.CompletedProcess[str]":
    """Its output is captured, unless `capture_output=False`. A failure is raised with what it said."""
    defaults: dict[str, Any] = {"capture_output": True, "text": True, "errors": "replace"}
    try:
        done: subprocess.CompletedProcess[str] = subprocess.run(command, **defaults | options)
    except FileNotFoundError as error:
        raise CounselError(f"{error.filename} is missing. Install it, and try again.") from None
    if check and done.returncode:
        said = (done.stderr or done.stdout or "").strip() or f"exit code {done.returncode}"
        raise CounselError(f"`{' '.join(map(str, command))}` failed: {said}")
    return done


def systemctl(paths: Paths, *arguments: str, check: bool = True) -> "subprocess.CompletedProcess[str]":
    if not has_systemd(paths):
        raise CounselError("A team under COUNSEL_HOME has no units. Run an agent with: counsel-agent NAME")
    # `su` and `sudo -u` leave this unset, and `systemctl --user` finds its systemd by it.
    env = os.environ | {"XDG_RUNTIME_DIR": str(paths.sockets.parent)} if paths.mode == "user" else None
    return run(["systemctl", *scope(paths), *arguments], check=check, env=env)


def journalctl(paths: Paths, name: str) -> list[str]:
    """The command that shows an agent's log."""
    return ["journalctl", *scope(paths), "-u", unit(name).removesuffix(".service")]


def unit_property(paths: Paths, name: str, key: str) -> str:
    """Such as LoadState, ActiveState, UnitFileState or ExecMainStatus."""
    return systemctl(paths, "show", "--value", f"--property={key}", unit(name)).stdout.strip()


def is_active(paths: Paths, name: str) -> bool:
    return has_systemd(paths) and systemctl(paths, "is-active", unit(name), check=False).returncode == 0


def end_listener(address: Path, seconds: float) -> bool:
    """Send SIGTERM to the process behind a socket, as the kernel names it. False if it lives on."""
    with suppress(FileNotFoundError, ConnectionError, ProcessLookupError), ExitStack() as stack:
        with socket.socket(socket.AF_UNIX) as connection, short_address(address) as short:
            connection.connect(short)
            if not (pid := connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED)):
                return False  # it runs in another container
        stack.callback(os.close, process := os.pidfd_open(pid))
        signal.pidfd_send_signal(process, signal.SIGTERM)
        return bool(select.select([process], [], [], seconds)[0])
    return True


def prepare_team(paths: Paths) -> None:
    """The groups, and the folders that all agents share. Owners and modes are put right."""
    require_root(paths)
    group = None
    if paths.mode == "system":
        run(
            ["systemd-sysusers", "--inline", f"g {AGENTS_GROUP} -", f"g {OPERATORS_GROUP} -", *_SERVICE_USERS]
        )
        group = AGENTS_GROUP
    for folder in (paths.config, paths.config / "agents", paths.state / "agents"):
        _folder(folder, 0o755)
    _folder(paths.state, 0o755 if group else 0o700)
    for folder in (paths.credentials, paths.credentials / "team", paths.credentials / "agents"):
        _folder(folder, 0o700)
    _folder(paths.shared, 0o750, group=group)
    for folder in (paths.memory, paths.team):
        _folder(folder, 0o2770 if group else 0o750, group=group)


def prepare_agent(paths: Paths, name: str) -> None:
    """`prepare_state`, and the folder for the agent's secrets."""
    prepare_state(paths, name)
    _folder(paths.credentials / "agents" / name, 0o700)


def prepare_state(paths: Paths, name: str) -> None:
    """`prepare_team`, and then the agent's users and folders."""
    dirs = paths.agent(name)
    prepare_team(paths)
    if paths.mode != "system":
        for folder in dirs.own_folders:
            folder.mkdir(0o700, exist_ok=True)
        dirs.root.chmod(0o700)
        _folder(dirs.shared, 0o750)
        return
    shell, launcher = shell_user(name), launcher_user(name)
    write_file(
        _sysusers_file(name),
        f'u {shell} - "Counsel agent {name}" {dirs.home}\nm {shell} {AGENTS_GROUP}\n'
        f'u {launcher} - "Launcher of Counsel agent {name}" {dirs.home}\n',
    )
    run(["systemd-sysusers", _sysusers_file(name)])
    # First, so that nothing in it can be swapped for a link from here on.
    _folder(dirs.root, 0o750, "root", shell)
    for folder in (*dirs.own_folders[1:], dirs.shared):
        if folder.is_symlink():
            raise CounselError(f"{folder} is a link. Put the folder there, or a bind mount of it.")
    for folder, mode in ((dirs.private, 0o700), (dirs.session, 0o750)):
        if folder.exists() and folder.stat().st_uid != pwd.getpwnam(launcher).pw_uid:
            run(["chown", "-hR", f"{launcher}:{shell}", folder])  # Counsel 0.1.0 had one user for both
        _folder(folder, mode, launcher, shell)
    for folder in (dirs.home, dirs.workspace, dirs.tmp, dirs.sign_in):
        _folder(folder, 0o770, shell, shell)
    # The launcher reads a private workspace's instructions. No shell has this group.
    _folder(dirs.audiences, 0o750, "root", launcher)
    _folder(dirs.shared, 0o2750, shell, AGENTS_GROUP)
    prepare_spool(paths, name)


def prepare_spool(paths: Paths, name: str) -> None:
    """The launcher owns both folders. The listener may add to one, and operators to the other."""
    spool = paths.spool(name)
    if paths.mode != "system":
        for folder in (spool.hooks, spool.notes):
            folder.mkdir(0o700, parents=True, exist_ok=True)
        return
    try:
        owner = pwd.getpwnam(launcher_user(name)).pw_name
    except KeyError:
        owner = "root"  # until the agent's first start
    for folder in (spool.root.parent, spool.root):
        _folder(folder, 0o755)
    _folder(spool.hooks, 0o1770, owner, EVENTS_USER)
    _folder(spool.notes, 0o1770, owner, OPERATORS_GROUP)


def purge_agent(paths: Paths, name: str) -> None:
    """Delete the state and the users of an agent that is stopped."""
    require_root(paths)
    dirs = paths.agent(name)
    for folder in (dirs.root, dirs.shared, paths.spool(name).root):
        if folder.exists():
            if os.geteuid() != 0:
                run(["chmod", "-R", "u+rwX", folder])  # some tools leave their caches read-only
            shutil.rmtree(folder)
    for suffix in ("json", "days"):
        (paths.team / f"{name}.{suffix}").unlink(missing_ok=True)
    if paths.mode == "system":
        _sysusers_file(name).unlink(missing_ok=True)
        for template in Path("/run/systemd/system").glob(f"counsel-*-{name}@.*"):
            if template.stem in (f"counsel-private-{name}@", f"counsel-guest-{name}@"):
                template.unlink()
        for user in (launcher_user(name), shell_user(name)):
            with suppress(KeyError):
                run(["userdel", pwd.getpwnam(user).pw_name])


def call_as(
    paths: Paths,
    name: str,
    function: Callable[[], Any],
    *,
    launcher: bool = False,
    every_audience: bool = False,
) -> Any:
    """Call it in a fork that is the user of the agent's shell or launcher, and that keeps our open files.

    Its result comes back as JSON, and a CounselError or an OSError as a CounselError. With `every_audience`,
    the shell's user can also reach the folders of private chats, as no shell can.
    """
    identity = _identity(paths, name, launcher)
    if identity and every_audience:
        identity["extra_groups"] = [*identity["extra_groups"], paths.agent(name).audiences.stat().st_gid]
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        os.close(reading)
        _answer(function, identity, writing)
    os.close(writing)
    try:
        with open(reading, "rb") as pipe:
            answer = pipe.read()
    finally:
        _, status = os.waitpid(child, 0)
    if status:
        raise CounselError(f"The work in {name}'s folders was cut short. Try again.")
    outcome = json.loads(answer)
    if "error" in outcome:
        raise CounselError(outcome["error"])
    return outcome["result"]


def _answer(function: Callable[[], Any], identity: dict[str, Any], pipe: int) -> NoReturn:
    try:
        if identity:
            os.setgroups(identity["extra_groups"])
            os.setgid(identity["group"])
            os.setuid(identity["user"])
        os.umask(_UMASK)
        try:
            outcome = {"result": function()}
        except (CounselError, OSError) as error:
            outcome = {"error": str(error)}
        with open(pipe, "w") as file:
            json.dump(outcome, file)
        os._exit(0)
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(1)


def _identity(paths: Paths, name: str, launcher: bool) -> dict[str, Any]:
    """As in the units."""
    if paths.mode != "system":
        return {}
    require_root(paths)
    user = launcher_user(name) if launcher else shell_user(name)
    try:
        uid, shell = pwd.getpwnam(user).pw_uid, pwd.getpwnam(shell_user(name))
    except KeyError:
        raise CounselError(f"There is no user {user}. Create it with: counselctl prepare {name}") from None
    groups = os.getgrouplist(shell.pw_name, shell.pw_gid)
    return {"user": uid, "group": shell.pw_gid, "extra_groups": groups}


def _folder(path: Path, mode: int, user: str | None = None, group: str | None = None) -> None:
    path.mkdir(mode & 0o777, parents=True, exist_ok=True)
    if group:
        shutil.chown(path, user or "root", group)
    path.chmod(mode)


def scope(paths: Paths) -> list[str]:
    return ["--user"] if paths.mode == "user" else []


def _sysusers_file(name: str) -> Path:
    return SYSUSERS / f"{shell_user(name)}.conf"
