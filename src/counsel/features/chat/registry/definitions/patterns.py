"""Triggers' patterns, in RE2, whose time is linear in the text whatever the pattern."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import re2

from counsel.core.limits import MIB
from counsel.features.chat.registry import limits


def _options(memory: int) -> Any:
    options = re2.Options()
    options.log_errors, options.max_mem = False, memory
    return options


@lru_cache(128)
def compiled(pattern: str) -> Any:
    try:
        found = re2.compile(pattern, _options(MIB))
    except re2.error as error:
        why = error.args[0].decode(errors="replace") if isinstance(error.args[0], bytes) else error
        raise ValueError(f"not an RE2 pattern ({why}). RE2 has no lookaround or backreferences") from None
    if found.programsize > limits.PATTERN_SIZE:
        raise ValueError("the pattern is too large. Use smaller counts in {n,m}, or several triggers")
    return found


def group_names(pattern: str) -> set[str]:
    found = compiled(pattern)
    return {*map(str, range(found.groups + 1)), *found.groupindex}


def groups(pattern: str, text: str) -> dict[str, str] | None:
    """By number and by name, or None if the text does not match."""
    if (found := compiled(pattern).search(text)) is None:
        return None
    numbered = {str(number): group for number, group in enumerate([found[0], *found.groups()])}
    return {name: group or "" for name, group in (numbered | found.groupdict()).items()}


class Sieve:
    """Finds in one pass which of many patterns may match."""

    def __init__(self, patterns: Mapping[str, str]) -> None:
        self._names = list(patterns)
        self._set = re2.Set.SearchSet(_options(16 * MIB))
        try:
            for pattern in patterns.values():
                self._set.Add(pattern)
            self._set.Compile()
        except re2.error:  # too large together, so each is tried alone
            self._set = None

    def candidates(self, text: str) -> list[str]:
        if self._set is None or not self._names:
            return self._names
        return [self._names[index] for index in self._set.Match(text) or ()]
