"""Runs each check that the earlier ones leave possible."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from counsel.agent.checks import checked_config
from counsel.config.load import Config, load_config
from counsel.config.paths import Paths
from counsel.config.warnings import warnings
from counsel.core.errors import ConfigError, CounselError
from counsel.ctl import account
from counsel.ctl.agents import status_of
from counsel.ctl.doctor import (
    bot,
    disk,
    events,
    files,
    forge,
    mcp_servers,
    network,
    privacy,
    recall,
    service,
    shell,
    slack,
    unit,
    upgrade,
    voice,
)
from counsel.ctl.findings import Finding


def examine_host(paths: Paths) -> Iterator[Finding]:
    yield from files.team_modes(paths)
    yield files.disk(paths)
    yield from disk.backups(paths)


def examine_agent(paths: Paths, name: str) -> Iterator[Finding]:
    may_read_secrets = paths.may_read_credentials()
    config: Config | None
    try:
        config = checked_config(paths, name, with_secrets=may_read_secrets)
        yield Finding("config", "ok", "valid")
        yield from (Finding("config", "warning", warning) for warning in warnings(config))
    except ConfigError as error:
        for problem in error.problems:
            yield Finding("config", "fault", problem, f"Mend that, and run: counselctl check {name}")
        config = _as_far_as_it_loads(paths, name)
    yield from files.agent_modes(paths, name)
    yield from unit.examine(paths, name)
    yield from service.launcher(paths, status := status_of(name))
    if config:
        yield from events.examine(config)
        yield from _unless_it_fails("upgrade", lambda: upgrade.examine(config))
        yield from shell.boundary(config)
        yield from _unless_it_fails("unit", lambda: shell.stray_drop_ins(config))
        yield from _unless_it_fails("grants", lambda: shell.grants(config))
        yield from _unless_it_fails("network", lambda: network.examine(config))
        yield from _unless_it_fails("forge", lambda: forge.examine(config))
        yield from _unless_it_fails("mcp", lambda: mcp_servers.examine(config, status))
        yield from _unless_it_fails("recall", lambda: recall.examine(config, status))
        if (status.get("discord") or {}).get("connected"):
            yield from _unless_it_fails("privacy", lambda: privacy.examine(config))
        if "disk" in status:
            yield from _unless_it_fails("disk use", lambda: disk.examine(config))
        yield from _unless_it_fails("voice", lambda: voice.examine(config))
    if config and config.secrets:
        yield from (slack if config.team.platform == "slack" else bot).examine(config)
        yield from _unless_it_fails("account", lambda: [account.examine(config)])
        return
    for check in ("token", "account"):
        if may_read_secrets:
            yield Finding(check, "skipped", "the config must load first")
        else:
            yield Finding(check, "skipped", "only root can read the credentials", "Use sudo.")


def _unless_it_fails(check: str, examine: Callable[[], Iterable[Finding]]) -> Iterator[Finding]:
    """These act as the agent's user. If there is none, the check of the files has said so."""
    try:
        yield from examine()
    except CounselError as error:
        yield Finding(check, "skipped", str(error))


def _as_far_as_it_loads(paths: Paths, name: str) -> Config | None:
    for with_secrets in (True, False):
        with suppress(ConfigError):
            return load_config(paths, name, with_secrets=with_secrets)
    return None
