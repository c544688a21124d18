"""Decides whether a call in a second try repeats one of an earlier try."""

from collections.abc import Sequence
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Call:
    id: int
    fingerprint: str
    result: str | None  # None if nobody knows how it ended


@dataclass
class Repeats:
    """Each earlier call stands in for one repeat. To make the same call again at once is to insist on it."""

    _used: set[int] = field(default_factory=set)
    _just_used: Call | None = None

    def match(self, fingerprint: str, earlier: Sequence[Call]) -> Call | None:
        """The call that this one repeats, or None if it is to run."""
        last, self._just_used = self._just_used, None
        unused = [call for call in earlier if call.id not in self._used]
        if last and last.fingerprint == fingerprint:
            # It is no insisting if the earlier try made this call twice in a row too.
            unused = [call for call in unused if call.id > last.id][:1]
        if found := next((call for call in unused if call.fingerprint == fingerprint), None):
            self._used.add(found.id)
            self._just_used = found
        return found
