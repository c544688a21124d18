"""Turns what an agent could not do in another tool into Counsel's permission rules."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum

from counsel.core.types import Json

_OWN = "mcp__counsel__"


class Ability(Enum):
    """Each with the tools that give it in Counsel."""

    SHELL = ("Bash", "Monitor", f"{_OWN}worktree")
    READ = ("Read", "Glob", "Grep")
    WRITE = ("Write",)
    EDIT = ("Edit", "NotebookEdit")
    SEARCH = ("WebSearch",)
    FETCH = ("WebFetch",)
    SCHEDULE = (f"{_OWN}schedule_create", f"{_OWN}goal_set")
    SUBAGENTS = ("Agent",)
    DELEGATE = (f"{_OWN}delegate",)
    MESSAGE = (f"{_OWN}send_dm",)
    IMAGES = (f"{_OWN}imagine",)
    RECALL = (f"{_OWN}recall",)


@dataclass
class Rights:
    deny: list[str] = field(default_factory=list)
    ask: list[str] = field(default_factory=list)

    def forbid(self, abilities: Iterable[Ability]) -> None:
        self.deny += _tools(abilities)

    def ask_before(self, abilities: Iterable[Ability]) -> None:
        self.ask += _tools(abilities)

    def ask_before_acting(self) -> None:
        """For an agent whose limits cannot be read."""
        self.ask_before(set(Ability) - {Ability.READ, Ability.RECALL})

    def keys(self) -> Json:
        ask = [rule for rule in dict.fromkeys(self.ask) if rule not in self.deny]
        return {"permissions.deny": list(dict.fromkeys(self.deny)), "permissions.ask": ask}


def _tools(abilities: Iterable[Ability]) -> list[str]:
    chosen = set(abilities)
    return [tool for ability in Ability if ability in chosen for tool in ability.value]
