"""Finds secrets in the config, which every agent's shell can read."""

import re
from collections.abc import Collection, Iterator

from counsel.config.yamlfile import Document, Location, texts_in
from counsel.core.redaction import MASK, SHORTEST_SECRET

_SHAPE = re.compile(
    r"sk-ant-[\w-]{8,}"
    r"|[\w-]{23,28}\.[\w-]{6,7}\.[\w-]{27,}"  # a bot token
    r"|gh[pousr]_\w{30,}|github_pat_\w{30,}|glpat-[\w-]{20,}|(?:xox[abp]|xapp)-[\w-]{20,}"
    r"|-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----"
)
_LOGIN_IN_URL = re.compile(r"://[^/\s:@]*:(?!\$)[^/\s@]+@")
_VARIABLE = re.compile(r"(^|_)(TOKEN|SECRET|PASSWORD|API_KEY|ACCESS_KEY|TOKEN_BEDROCK)$", re.IGNORECASE)
_ADVICE = (
    "looks like a secret, and agents can read this file. "
    "Store it with `counselctl set-secret` and refer to it by name, as under `secret_env`."
)


def in_document(document: Document, stored: Collection[str]) -> Iterator[str]:
    """`stored` are the secrets in `credentials/`."""
    found = [(at, text) for at, text in texts_in(document.data) if _is_secret(at, text, stored)]
    yield from (f"{document.where(at)}: {_ADVICE}" for at, _ in found)
    # What is left stands in a comment or a key.
    yield from in_text(document.source, document.name, known="\n".join(text for _, text in found))


def in_text(text: str, name: str, known: str = "") -> Iterator[str]:
    for number, line in enumerate(text.split("\n"), 1):
        if any(secret not in known for secret in _SHAPE.findall(line)):
            yield f"{name}:{number}: {_ADVICE}"


def masked(problem: str) -> str:
    """A problem may quote the key or the value that it is about."""
    return _SHAPE.sub(MASK, problem)


def _is_secret(location: Location, text: str, stored: Collection[str]) -> bool:
    is_secret_variable = location[-2:-1] == ("env",) and _VARIABLE.search(str(location[-1]))
    return bool(
        _SHAPE.search(text)
        or _LOGIN_IN_URL.search(text)
        or (is_secret_variable and text and "${" not in text)
        or any(len(secret) >= SHORTEST_SECRET and secret in text for secret in stored)
    )
