"""Which tool calls count as the same call."""

import hashlib
import json

from counsel.core.types import Json

# The model words these anew when it repeats a command, and they do not change what runs.
_INCIDENTAL = {"Bash": ("description", "timeout")}


def fingerprint(tool: str, arguments: Json) -> str:
    essential = {key: value for key, value in arguments.items() if key not in _INCIDENTAL.get(tool, ())}
    return hashlib.sha256(json.dumps([tool, essential], sort_keys=True).encode()).hexdigest()
