"""Secrets that the shell can use and not read. It holds a placeholder, which is replaced on the way out."""

import base64
import secrets
from collections.abc import Mapping
from contextlib import suppress

from multidict import CIMultiDict

from counsel.config.load import Config
from counsel.core.hosts import Destination


class Placeholders:
    """Those of one job. Each is good for as long as the job runs."""

    def __init__(self, config: Config) -> None:
        self._credentials = [c for c in config.agent.network.credentials if c.secret in config.secrets]
        self._secrets = config.secrets
        self._by_secret = {
            c.secret: f"counsel-placeholder-{secrets.token_hex(16)}" for c in self._credentials
        }
        self.destinations = frozenset(credential.destination for credential in self._credentials)

    @property
    def variables(self) -> dict[str, str]:
        return {credential.variable: self._by_secret[credential.secret] for credential in self._credentials}

    def are_in(self, headers: Mapping[str, str]) -> bool:
        placeholders = self._by_secret.values()
        return any(replaced(value, ours, "") != value for value in headers.values() for ours in placeholders)

    def fill(self, destination: Destination, headers: CIMultiDict[str]) -> None:
        """Put in the secrets of this destination, and of no other."""
        for credential in self._credentials:
            if credential.destination == destination:
                placeholder, secret = self._by_secret[credential.secret], self._secrets[credential.secret]
                for name in {"authorization", credential.header.lower()}:
                    if name in headers:
                        headers[name] = replaced(headers[name], placeholder, secret)


def replaced(value: str, placeholder: str, secret: str) -> str:
    """A header's value, with the secret in place of the placeholder. That includes a Basic login."""
    scheme, _, encoded = value.partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            login = base64.b64decode(encoded.strip(), validate=True)
            if placeholder.encode() in login:
                filled = login.replace(placeholder.encode(), secret.encode(), 1)
                return f"{scheme} {base64.b64encode(filled).decode()}"
    return value.replace(placeholder, secret, 1)
