"""What another tool's folder holds, in Counsel's terms."""

import base64
import re
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from counsel.config.values import parse_id
from counsel.core.types import Json
from counsel.features.team.skills.contents import Files
from counsel.features.team.skills.library import Skill


@dataclass
class AgentPlan:
    keys: Json = field(default_factory=dict)  # of its YAML, as `permissions.mode`; None stands for unknown
    persona: str = ""
    token: str | None = field(default=None, repr=False)


@dataclass
class Plan:
    tool: str
    team: Json = field(default_factory=dict)  # keys of counsel.yaml
    agents: dict[str, AgentPlan] = field(default_factory=dict)
    instructions: str = ""  # for CLAUDE.md
    memory: dict[str, str] = field(default_factory=dict)  # by file in state/memory
    skills: dict[Skill, Files] = field(default_factory=dict)
    secrets: list[str] = field(default_factory=list, repr=False)  # to keep out of memory and of the screen
    left: list[str] = field(default_factory=list)  # what cannot be taken, each with what to do instead

    def add_agent(self, wanted: str, agent: AgentPlan) -> str:
        """Returns its name, which Counsel may spell otherwise than the other tool."""
        stem = re.sub(r"[^a-z0-9_-]+", "-", wanted.lower()).strip("-_")
        stem = (stem if stem[:1].isalpha() else f"agent-{stem}").rstrip("-")
        spellings = (stem[:23], *(f"{stem[:18]}-{number}" for number in range(2, len(self.agents) + 3)))
        name = next(name for name in spellings if name not in self.agents)
        agent.keys["bot_id"] = agent.keys.get("bot_id") or _bot_id_in(agent.token or "")
        self.agents[name] = agent
        return name

    def remember(self, file: str, text: str) -> None:
        if text:
            self.memory[file] = f"{self.memory.get(file, '')}\n\n{text}".strip()


def as_id(value: object) -> str | None:
    """None for a placeholder, a name, or nothing."""
    with suppress(ValueError):
        return parse_id(re.sub(r"^(user|discord|channel):", "", str(value)))
    return None


def as_ids(values: Any) -> list[str]:
    listed = values if isinstance(values, list) else re.split(r"[\s,]+", str(values))
    return list(dict.fromkeys(filter(None, map(as_id, listed))))


def dig(data: Any, *keys: str) -> Any:
    """A value inside nested mappings, or None."""
    for key in keys:
        data = data.get(key) if isinstance(data, dict) else None
    return data


def mapping(data: Any, *keys: str) -> Json:
    return found if isinstance(found := dig(data, *keys), dict) else {}


def listing(data: Any, *keys: str) -> list[Any]:
    return found if isinstance(found := dig(data, *keys), list) else [found] if found else []


def _bot_id_in(token: str) -> str | None:
    """A bot's token begins with its id, in base64."""
    with suppress(ValueError):
        return as_id(base64.b64decode(token.partition(".")[0] + "==").decode())
    return None
