"""Tools that run at the API. They reach the internet from there, whatever `network.allow` lists."""

import json
import re
from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

_NAMES = {
    "web_search": "WebSearch",
    "web_fetch": "WebFetch",
    "code_execution": "CodeExecution",
    "advisor": "Advisor",
}
_TYPE = re.compile(rf"({'|'.join(_NAMES)})_\d+")


def denied_by(rules: Iterable[str]) -> frozenset[str]:
    """A rule for one domain counts too, since the proxy cannot see what such a tool fetches."""
    tools = [rule.partition("(")[0] for rule in rules]
    return frozenset(kind for kind, name in _NAMES.items() if any(fnmatchcase(name, tool) for tool in tools))


def refusal(body: bytes, denied: Collection[str]) -> str | None:
    """Why the request may not pass, if it may not. Every object counts, since a key can be given twice."""
    found: list[str] = []

    def look(pairs: list[tuple[str, object]]) -> None:
        types = (_TYPE.fullmatch(value) for key, value in pairs if key == "type" and isinstance(value, str))
        found.extend(match[1] for match in types if match and match[1] in denied)

    try:
        json.loads(body, object_pairs_hook=look)
    except (ValueError, RecursionError):
        return "Counsel cannot read this request, so it cannot tell which tools it asks for. Send plain JSON."
    return f"`permissions.deny` names {_NAMES[found[0]]}, so Counsel refuses this request." if found else None
