"""Masks configured secrets in whatever leaves the launcher."""

import re
from collections.abc import Iterable
from typing import Any

MASK = "[secret]"
# Masking anything shorter would riddle ordinary text.
SHORTEST_SECRET = 6


class Redactor:
    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets: set[str] = set()
        self._pattern = "(?!)"
        self.add(secrets)

    def add(self, secrets: Iterable[str]) -> None:
        """Secrets are never forgotten: one that was replaced may still work."""
        self._secrets.update(secret for secret in secrets if len(secret) >= SHORTEST_SECRET)
        longest_first = sorted(self._secrets, key=len, reverse=True)
        self._pattern = "|".join(map(re.escape, longest_first)) or "(?!)"

    def mask(self, text: str) -> str:
        return re.sub(self._pattern, MASK, text)

    def mask_bytes(self, data: bytes) -> bytes:
        return re.sub(self._pattern.encode(), MASK.encode(), data)

    def mask_json(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.mask(value)
        if isinstance(value, dict):
            return {key: self.mask_json(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.mask_json(item) for item in value]
        return value
