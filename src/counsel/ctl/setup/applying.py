"""Checks a change to the config, and brings it to the agents that run."""

import re
import shlex
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from counsel.agent.checks import checked_config, needs_restart
from counsel.config.editing import set_key
from counsel.config.files import write_file
from counsel.config.load import Config
from counsel.config.paths import Paths
from counsel.config.yamlfile import parse_yaml
from counsel.control.client import NotRunning
from counsel.core.errors import ConfigError, CounselError
from counsel.core.starting import start_command
from counsel.ctl import host, shell_unit
from counsel.ctl.agents import ask
from counsel.ctl.output import say
from counsel.ctl.setup import leavers
from counsel.ctl.setup.changes import Changes, all_or_nothing
from counsel.ctl.setup.restarting import restart_between_turns
from counsel.ctl.team_memory import person

_ANY_ID = "1" * 18
_ANY_SLACK_IDS = {"server": "T111111111", "home_channel": "C111111111"}
_ANY_SLACK_USER = "U111111111"
_STOP_SECONDS = 20  # as in the unit


@contextmanager
def changing(paths: Paths, names: Sequence[str], *, now: bool = False) -> Iterator[Changes]:
    """A change that brings one of these agents a new problem is taken back. Any other is made live."""
    host.require_root(paths)
    before = {name: inspect(paths, name) for name in names}
    with all_or_nothing() as changes:
        yield changes
        known = {_without_line(problem) for old in before.values() for problem in _problems(old)}
        found = (problem for name in names for problem in _problems(inspect(paths, name)))
        if new_problems := [problem for problem in found if _without_line(problem) not in known]:
            raise ConfigError(*dict.fromkeys(new_problems), "Nothing was changed.")
    for path in changes.files:
        say(f"{'Saved' if path.exists() else 'Deleted'} {path}")
    if not changes.files:
        say("Nothing to change.")
    elif failures := update(paths, before, now=now):
        raise CounselError("\n".join(failures))


def update(paths: Paths, before: Mapping[str, Config | ConfigError], *, now: bool = False) -> list[str]:
    """Bring the files to these agents, which had those configs. Returns what failed."""
    failures, to_restart = [], []
    for name, old in before.items():
        try:
            if isinstance(new := inspect(paths, name), Config):
                if not _make_live(new, old):
                    to_restart.append(name)
            elif is_running(name):
                failures.append(f"{name} runs on with its old config, because:\n{new}")
            else:
                say(f"{name} cannot start yet:\n{new}")
        except CounselError as error:
            failures.append(str(error))
    return failures + restart_between_turns(paths, to_restart, now=now)


def inspect(paths: Paths, name: str) -> Config | ConfigError:
    try:
        return checked_config(paths, name)
    except ConfigError as error:
        return error


def rehearse(paths: Paths, team_text: str, name: str = "any-agent", agent_text: str = "") -> None:
    """Check these two files in a scratch folder. Ids that are still unknown are made up."""
    team = parse_yaml(team_text, "counsel.yaml").data

    def any_id(key: str) -> str:
        is_slack = str(team.get("platform")).lower() == "slack"
        return _ANY_SLACK_IDS.get(key, _ANY_SLACK_USER) if is_slack else _ANY_ID

    for key in {"server", "owners"} - team.keys():
        team_text = set_key(team_text, (key,), any_id(key), "counsel.yaml")
    for key in {"bot_id", "home_channel"} - parse_yaml(agent_text, f"agents/{name}.yaml").data.keys():
        agent_text = set_key(agent_text, (key,), any_id(key), f"agents/{name}.yaml")
    with TemporaryDirectory() as folder:
        scratch = replace(paths, config=Path(folder))
        write_file(scratch.team_file, team_text)
        write_file(scratch.agent_file(name), agent_text)
        for entry in paths.config.glob("*"):
            if not (scratch.config / entry.name).exists():
                (scratch.config / entry.name).symlink_to(entry)
        try:
            checked_config(scratch, name, with_secrets=False)
        except ConfigError as error:
            raise ConfigError(*(line.replace(folder, str(paths.config)) for line in error.problems)) from None


def _make_live(new: Config, old: Config | ConfigError) -> bool:
    """Reload the agent. False if its unit needs a restart instead, as it does if a fault has stopped it."""
    paths, name = new.paths, new.name
    # systemd hands credentials to a system unit only when it starts.
    is_restart_due = (
        bool(needs_restart(old, new) or (paths.mode == "system" and old.secrets != new.secrets))
        if isinstance(old, Config)
        else host.has_systemd(paths)
    )
    has_leavers = isinstance(old, Config) and leavers.may_have_left(old, new)
    state = host.unit_property(paths, name, "ActiveState") if host.has_systemd(paths) else "inactive"
    if state == "failed" or (is_restart_due and state != "inactive"):
        return False
    if is_restart_due and is_running(name):
        say(f"To take this up, stop {name} and run it again: {foreground_command(paths, name)}")
    elif is_running(name):
        shell_unit.apply_grants(new)
        reload(name)
        say(f"Reloaded {name}.")
        if has_leavers:
            leavers.say_what_ended(name)
    elif has_leavers:
        say(f"{name} is not running. At its next start, it ends the work of those who have lost access.")
    return True


def stop(paths: Paths, name: str) -> None:
    """For good, whether it runs as a unit or in the foreground."""
    if host.has_systemd(paths) and host.unit_property(paths, name, "LoadState") != "not-found":
        host.systemctl(paths, "disable", "--now", host.unit(name))
        host.systemctl(paths, "reset-failed", host.unit(name), check=False)
    if not host.end_listener(paths.socket(name), _STOP_SECONDS):
        raise CounselError(f"{name} runs in the foreground and does not stop. End its counsel-agent first.")


def reload(name: str) -> bool:
    """False if it is not running."""
    with suppress(CounselError):  # the record then names no operator
        ask(name, "expect_config_change", by=person())
    try:
        ask(name, "reload")
    except NotRunning:
        return False
    return True


def tell_teammates(paths: Paths, but: Collection[str] = ()) -> None:
    """They read each other's files at a reload."""
    for name in paths.agent_names():
        try:
            if name not in but and reload(name):
                say(f"Reloaded {name}.")
        except CounselError as error:
            say(f"{name} will learn of it at its next reload. This one failed:\n{error}")


def is_running(name: str) -> bool:
    try:
        ask(name, "status", timeout=10)
    except NotRunning:
        return False
    return True


def foreground_command(paths: Paths, name: str) -> str:
    home = f"COUNSEL_HOME={shlex.quote(str(paths.config.parent))} " if paths.mode == "home" else ""
    return home + start_command("home", name)


def _problems(outcome: Config | ConfigError) -> tuple[str, ...]:
    return outcome.problems if isinstance(outcome, ConfigError) else ()


def _without_line(problem: str) -> str:
    return re.sub(r":\d+:", ":", problem, count=1)
