"""Reads a typed slash command against what the bot has published, as Discord's client does."""

import re

from counsel.config.problems import suggest
from counsel.core.errors import CounselError
from counsel.core.types import Json

_SWITCH = 5


def parse(text: str, published: list[Json]) -> tuple[str, Json]:
    """The subcommand and its options. The name of a first option may be left out."""
    subcommands = {item["name"]: item.get("options") or [] for item in published}
    name, *words = re.sub(r":\s+", ":", text).split() or [""]
    if (name := name.lower()) not in subcommands:
        problem = f"There is no command `{name[:40]}`." if name else "Add a command."
        raise CounselError(f"{problem} {suggest(name[:40], subcommands)}")
    types = {option["name"]: option["type"] for option in subcommands[name]}
    options: Json = {}
    for word in words:
        key, _, value = word.partition(":")
        if key not in types and types and not options:
            key, value = next(iter(types)), word
        if key not in types:
            raise CounselError(f"`{name}` takes {', '.join(types) or 'no options'}, and not `{word[:40]}`.")
        if types[key] == _SWITCH and value.lower() not in ("", "true", "false"):
            raise CounselError(f"Write `{key}` alone, or `{key}:False`.")
        options[key] = value.lower() != "false" if types[key] == _SWITCH else value
    return name, options
