"""The YAML files of a team and an agent, while they are being changed."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from counsel.config.editing import Keys, set_key
from counsel.config.files import read_source
from counsel.config.paths import Paths
from counsel.config.values import parse_id
from counsel.config.yamlfile import parse_yaml
from counsel.core.errors import ConfigError
from counsel.ctl.setup.changes import Changes
from counsel.ctl.setup.options import AgentFlags, TeamFlags

_NEW_TEAM = """\
# The team. Change it with: counselctl edit
server:  # its Discord server or Slack workspace
owners:  # they command every agent, and get its notices

# timezone: Europe/Berlin  # for schedules and budgets; default: the host's
# defaults:                # any agent key, for all agents
#   model: sonnet
"""
_NEW_AGENT = """\
# The agent {name}. Change it with: counselctl edit {name}
bot_id:  # its bot
home_channel:  # where it needs no mention
persona:  # a shipped one, or a file in personas/

# model: sonnet
# allow: {{users: [], roles: []}}  # who may command it, besides the owners
# permissions: {{mode: ask}}       # ask in chat before it changes things
# budget: {{daily_usd: 20}}
"""


@dataclass
class Draft:
    path: Path
    name: str  # as problems call it
    text: str
    is_changed: bool

    @classmethod
    def of_team(cls, paths: Paths) -> "Draft":
        return cls._open(paths.team_file, paths.team_file.name, _NEW_TEAM)

    @classmethod
    def of_agent(cls, paths: Paths, name: str) -> "Draft":
        """An agent that was removed gets its old file back."""
        path, kept = paths.agent_file(name), removed_file(paths, name)
        text = read_source(kept) if kept.exists() else _NEW_AGENT.format(name=name)
        return cls._open(path, f"agents/{path.name}", text)

    @classmethod
    def _open(cls, path: Path, name: str, new_text: str) -> "Draft":
        return cls(path, name, read_source(path) if path.exists() else new_text, not path.exists())

    @property
    def platform(self) -> str:
        return str(self.get("platform") or "discord").lower()

    def get(self, *keys: str) -> Any:
        value: Any = parse_yaml(self.text, self.name).data
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def set(self, keys: Keys, value: Any) -> None:
        """None changes nothing."""
        if value is not None and (text := set_key(self.text, keys, value, self.name)) != self.text:
            self.text, self.is_changed = text, True

    def set_team_keys(self, flags: TeamFlags) -> None:
        if flags.platform not in (None, self.platform):
            self.set(("platform",), flags.platform)
        if flags.gateway_url and self.platform != "discord":
            raise ConfigError("--gateway-url is for Discord. Slack gives the address of its socket itself.")
        self.set(("server",), flags.server)
        self.set(("owners",), list(dict.fromkeys(flags.owners)) or None)
        self.set(("timezone",), flags.timezone)
        self.set((self.platform, "api_url"), flags.api_url)
        self.set(("discord", "gateway_url"), flags.gateway_url)

    def set_agent_keys(self, flags: AgentFlags, under: Keys = ()) -> None:
        self.set((*under, "persona"), flags.persona and flags.persona.lower())
        self.set((*under, "model"), flags.model)
        for variable, value in flags.env:
            self.set((*under, "env", variable), value)
        for key, value in flags.settings:
            self.set((*under, *key.split(".")), parse_yaml(f"v: {value}", f"--set {key}").data.get("v", ""))

    def save(self, changes: Changes) -> None:
        if self.is_changed:
            changes.write(self.path, self.text)


def removed_file(paths: Paths, name: str) -> Path:
    return paths.config / "agents" / f"{name}.yaml.removed"


def as_list(value: Any) -> list[Any]:
    """Where the config takes a list, it takes one value too."""
    return value if isinstance(value, list) else [value] if value else []


def ids_of_others(paths: Paths, me: str, key: str) -> dict[str, str]:
    """The other agents, by their `bot_id` or `home_channel`."""
    found = {}
    for name in paths.agent_names():
        with suppress(ConfigError, ValueError):  # a broken file is that agent's problem
            if name != me:
                found[parse_id(Draft.of_agent(paths, name).get(key))] = name
    return found
