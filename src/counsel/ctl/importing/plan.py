"""What another tool's folder holds, in Counsel's terms."""

import base64
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain, count
from pathlib import Path
from typing import Any

from counsel.config.values import parse_id
from counsel.core.errors import CounselError
from counsel.core.types import Json
from counsel.ctl.importing.settings import Settings
from counsel.features.team.memory import layout
from counsel.features.team.skills.contents import Files
from counsel.features.team.skills.library import Skill


@dataclass
class AgentPlan:
    keys: Json = field(default_factory=dict)  # of its YAML, as `permissions.mode`; None stands for unknown
    persona: str = ""
    token: str | None = field(default=None, repr=False)
    origin: str = ""  # tells it from every other agent, so that a second import finds it again
    is_named: bool = False  # the operator chose its name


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

    # What was read, so that all else can be named as left behind.
    roots: list[Path] = field(default_factory=list)
    seen: set[Path] = field(default_factory=set)  # files, and whole folders
    settings: dict[Path, Settings] = field(default_factory=dict, repr=False)
    unreadable: list[Path] = field(default_factory=list)

    def shown(self, path: Path) -> str:
        return str(path).removeprefix(f"{self.roots[0]}/")

    def check_one(self, name: str | None, agents: Sequence[str]) -> None:
        if name and len(agents) > 1:
            raise CounselError(
                f"--agent names one agent, and this folder has {len(agents)}: {', '.join(agents)}. "
                "Leave it out, or name the folder of one of them."
            )

    def free_name(self, wanted: str, is_taken: Callable[[str], bool] = lambda _: False) -> str:
        """Return a name that Counsel accepts, and that no other agent has."""
        stem = re.sub(r"[^a-z0-9_-]+", "-", wanted.lower()).strip("-_")
        stem = (stem if stem[:1].isalpha() else f"agent-{stem}").rstrip("-")
        spellings = chain([stem[:23]], (f"{stem[:18]}-{number}" for number in count(2)))
        return next(name for name in spellings if name not in self.agents and not is_taken(name))

    def add_agent(self, wanted: str, agent: AgentPlan) -> str:
        """Returns its name, which Counsel may spell otherwise than the other tool."""
        name = self.free_name(wanted)
        agent.origin = agent.origin or f"{self.roots[0]} {wanted}"
        agent.keys["bot_id"] = agent.keys.get("bot_id") or _bot_id_in(agent.token or "")
        self.agents[name] = agent
        return name

    def rename(self, old: str, new: str) -> None:
        def file_of(file: str) -> str:
            return file.replace(f"/{old}", f"/{new}", 1) if layout.owner(file) == old else file

        self.agents = {new if name == old else name: agent for name, agent in self.agents.items()}
        self.memory = {file_of(file): text for file, text in self.memory.items()}
        self.skills = {Skill(s.name, new if s.agent == old else s.agent): f for s, f in self.skills.items()}
        named = re.compile(rf"(?<![\w./-]){re.escape(old)}(?='s | runs| asks| --create)")
        self.left = [named.sub(new, line) for line in self.left]

    def remember(self, file: str, text: str) -> None:
        if text:
            self.memory[file] = f"{self.memory.get(file, '')}\n\n{text}".strip()

    def remember_for(self, agent: str, text: str, *, is_alone: bool) -> None:
        """What a lone agent knew becomes the team's. Of several agents, each keeps its own."""
        self.remember(layout.SHARED if is_alone else layout.reflections(agent), text)
        if text:
            self.left.append(
                "The privacy of MEMORY.md and USER.md: in Counsel, every agent can read them in every chat. "
                "Take out what is private first."
            )

    def claude_model(self, given: object, agent: str) -> str | None:
        """Routers write a version with a dot, as in anthropic/claude-opus-4.6."""
        if not given or not isinstance(given, str):
            return None
        if found := re.fullmatch(r"(?:[\w-]+/)*(claude-[\w.-]+|opus|sonnet|haiku)", given.strip().lower()):
            return found[1].replace(".", "-")
        self.left.append(f"{agent}'s model {given}: Counsel runs Claude Code, with its default model.")
        return None

    def people(self, given: Sequence[object], agent: str) -> list[str]:
        if others := [str(each) for each in given if each and not as_id(each)]:
            self.left.append(
                f"{agent}'s access for {', '.join(others)}: Counsel lists people by their ids only."
            )
        return as_ids(list(given))

    def leave_channel_limits(self, agent: str) -> None:
        self.left.append(
            f"{agent}'s list of channels: its people can wake it wherever its bot can read. "
            "Before you start it, hide the other channels from the bot in Discord."
        )

    def leave_unknown_rights(self, agent: str, file: str) -> None:
        self.left.append(
            f"{agent}'s limits: {file} is missing or was not read whole, so {agent} asks before it acts. "
            "Narrow that under `permissions.ask`."
        )


def as_id(value: object) -> str | None:
    """None for a placeholder, a name, or nothing."""
    with suppress(ValueError):
        return parse_id(re.sub(r"^(user|discord|channel):", "", str(value)))
    return None


def as_ids(values: Any) -> list[str]:
    listed = values if isinstance(values, list) else re.split(r"[\s,]+", str(values))
    return list(dict.fromkeys(filter(None, map(as_id, listed))))


def _bot_id_in(token: str) -> str | None:
    """A bot's token begins with its id, in base64."""
    with suppress(ValueError):
        return as_id(base64.b64decode(token.partition(".")[0] + "==").decode())
    return None
