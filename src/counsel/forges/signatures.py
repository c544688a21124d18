"""The last line of what an agent writes on a forge. It tells apart the agents that share an account."""

import re

_SIGNATURE = re.compile(r"<sub>([a-z][\w-]*), a Counsel agent</sub>\Z")


def signed(text: str, agent: str) -> str:
    return f"{unsigned(text)}\n\n<sub>{agent}, a Counsel agent</sub>".lstrip("\n")


def unsigned(text: str) -> str:
    return _SIGNATURE.sub("", text.rstrip()).rstrip()


def signer_of(text: str) -> str | None:
    """Anybody can write that line, so it counts only in a text of the agents' own account."""
    return found[1] if (found := _SIGNATURE.search(text.rstrip())) else None
