"""Which calls need an approval, and what Always saves."""

import json
from collections.abc import Iterable
from contextlib import suppress
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from counsel.core.types import Json

QUESTION, PLAN = "AskUserQuestion", "ExitPlanMode"

_EDITORS = ("Edit", "Write", "NotebookEdit")
# Claude Code applies a rule for the first to all of these.
_COVERS = {
    "Edit": (*_EDITORS, "Bash"),
    "Read": ("Read", "Grep", "Glob", "Bash"),
    "Bash": ("Bash", "Monitor"),
}


def _tools_under(rule: str) -> tuple[str, ...]:
    name = rule.partition("(")[0]
    return _COVERS.get(name, (name,))


def is_under(tool: str, ask_rules: Iterable[str]) -> bool:
    """Whether any of these rules is about this tool. `mcp__SERVER` is about all tools of that server."""
    names = (name for rule in ask_rules for name in _tools_under(rule))
    return any(fnmatchcase(tool, name) or tool.startswith(f"{name}__") for name in names)


def blanket_allows(ask_rules: Iterable[str]) -> list[str]:
    """The SDK does not tell why Claude Code asks. With these allowed, only an `ask` rule makes it."""
    return sorted({name for rule in ask_rules for name in _tools_under(rule) if "*" not in name})


def narrow_rule(tool: str, arguments: Json) -> str:
    """A saved rule covers the calls that give the same text. Nothing in it is a wildcard."""
    path = arguments.get("file_path") or arguments.get("notebook_path")
    if tool == "Bash" and "command" in arguments:
        return f"Bash({arguments['command']})"
    if path and tool in (*_EDITORS, "Read"):
        return f"{'Read' if tool == 'Read' else 'Edit'}({path})"
    if tool == "WebFetch":
        with suppress(ValueError):
            if host := urlsplit(str(arguments.get("url"))).hostname:
                return f"WebFetch(domain:{host})"
    if tool == "WebSearch" or tool.startswith("mcp__"):
        return tool
    return f"{tool}({json.dumps(arguments, sort_keys=True, ensure_ascii=False)})"
