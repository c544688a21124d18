"""Whether a role lets its members command an agent on this host, or answer its approvals."""

from contextlib import suppress
from pathlib import Path

from counsel.config.files import read_source
from counsel.config.load import Config
from counsel.config.yamlfile import parse_yaml
from counsel.core.errors import ConfigError


def gives_access(config: Config, role_id: str) -> bool:
    """The files are read each time, since another agent's can change without a reload of this one."""
    if role_id in (*config.agent.allow.roles, *config.agent.approvers):
        return True
    return any(_lists(path, role_id) for path in (config.paths.team_file, *config.paths.agent_files()))


def _lists(path: Path, role_id: str) -> bool:
    source = ""
    with suppress(ConfigError):
        if role_id in (source := read_source(path)):
            data = parse_yaml(source, path.name).data
            found = (keys for keys in (data, data.get("defaults")) if isinstance(keys, dict))
            return any(role_id in str([keys.get("allow"), keys.get("approvers")]) for keys in found)
    return role_id in source  # an agent whose file is broken goes on with its old lists
