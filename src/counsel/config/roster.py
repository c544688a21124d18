"""An agent's named teammates, on this host and on others."""

import re

from counsel.config.load import Config, read_persona
from counsel.core.envelope import shorten
from counsel.core.errors import ConfigError

_LONGEST_ROLE = 160


def teammate_ids(config: Config) -> dict[str, str]:
    """Bot ids, by name. `defaults` may list the whole team, the agent itself included."""
    found = {name: mate.bot_id for name, mate in config.agent.teammates.items()}
    found |= {mate.name: mate.bot_id for mate in config.local_teammates}
    return {name: bot_id for name, bot_id in sorted(found.items()) if bot_id != config.agent.bot_id}


def role_of(config: Config, name: str) -> str:
    if (remote := config.agent.teammates.get(name)) and remote.role:
        return _one_line(remote.role)
    persona = next((mate.persona for mate in config.local_teammates if mate.name == name), None)
    try:
        return role_in(read_persona(config.paths, persona)) if persona else ""
    except ConfigError:  # that teammate's own check reports it
        return ""


def role_in(persona: str) -> str:
    """The first paragraph after the title."""
    body = re.sub(r"\A---\n.*?\n---\n", "", persona, flags=re.DOTALL)
    prose = re.sub(r"^(#.*|.+\n=+ *)$", "", body, flags=re.MULTILINE).strip()
    return _one_line(re.split(r"\n\s*\n", prose, maxsplit=1)[0])


def _one_line(text: str) -> str:
    return shorten(" ".join(text.split()), _LONGEST_ROLE)
