"""Describes how two configs differ in who may do and spend what. Nothing here does I/O."""

import json
from collections.abc import Iterator

from counsel.config.load import Config
from counsel.core.types import Json

ACCESS, BUDGET = "changed access", "changed a budget"

_TEAM_KEYS = {"owners", "team_chats", "people", "budget"}
_AGENT_KEYS = {"allow", "approvers", "permissions", "watch", "budget"}


def watched(config: Config) -> Json:
    """Return the values of the keys that are recorded, by their dotted names."""
    team = config.team.model_dump(mode="json", include=_TEAM_KEYS)
    team["team.budget"] = team.pop("budget")
    return dict(_flatten(team | config.agent.model_dump(mode="json", include=_AGENT_KEYS)))


def changes(before: Json, now: Json) -> Iterator[tuple[str, str]]:
    """Yield an action and its detail for each value that differs, and for each item of a list."""
    for key in sorted(before.keys() | now.keys()):
        old, new = before.get(key), now.get(key)
        action = BUDGET if key.endswith("_usd") else ACCESS
        if isinstance(old, list) or isinstance(new, list):
            old, new = old or [], new or []
            yield from ((action, f"{key}: added {_shown(item)}") for item in new if item not in old)
            yield from ((action, f"{key}: removed {_shown(item)}") for item in old if item not in new)
        elif old != new:
            yield action, f"{key}: {_shown(old)} to {_shown(new)}"


def _flatten(values: Json, prefix: str = "") -> Iterator[tuple[str, object]]:
    for key, value in values.items():
        if isinstance(value, dict):
            yield from _flatten(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _shown(value: object) -> str:
    return "none" if value is None else json.dumps(value) if isinstance(value, dict) else str(value)
