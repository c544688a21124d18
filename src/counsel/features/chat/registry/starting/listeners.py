"""The enabled triggers of one event, kept in memory so that an event costs the same among many."""

from collections.abc import Iterable

from counsel.core.types import Json
from counsel.features.chat.registry.definitions import origins, patterns, widgets
from counsel.features.chat.registry.definitions.entries import Trigger
from counsel.features.chat.registry.storage.store import Stored

Found = list[tuple[Stored, origins.Values]]
"""Triggers, each with what its pattern caught."""


class Listeners:
    def __init__(self) -> None:
        self._plain: dict[str, tuple[Stored, Trigger]] = {}
        self._matching: dict[str, tuple[Stored, Trigger]] = {}
        self._sieve: patterns.Sieve | None = None

    def __bool__(self) -> bool:
        return bool(self._plain or self._matching)

    def add(self, entry: Stored, trigger: Trigger) -> None:
        (self._matching if trigger.match else self._plain)[entry.ref] = entry, trigger
        self._sieve = None

    def remove(self, ref: str) -> None:
        if self._plain.pop(ref, None) or self._matching.pop(ref, None):
            self._sieve = None

    def find(self, text: str = "", places: Iterable[str] = (), **about: str) -> Found:
        """`about` has emoji, message_id and role_id, where the event has them."""
        if self._sieve is None:
            self._sieve = patterns.Sieve({ref: t.match or "" for ref, (_, t) in self._matching.items()})
        found: Found = []
        for ref in sorted([*self._plain, *self._sieve.candidates(text)]):
            entry, trigger = self._plain.get(ref) or self._matching[ref]
            is_meant = (
                (not trigger.channel_id or not set(trigger.channel_id).isdisjoint(places))
                and (not trigger.role_id or about["role_id"] in trigger.role_id)
                and (not trigger.message_id or about["message_id"] == trigger.message_id)
                and (not trigger.emoji or about["emoji"] == emoji_key(widgets.emoji(trigger.emoji)))
            )
            caught = patterns.groups(trigger.match, text) if trigger.match else {}
            if is_meant and caught is not None:
                found.append((entry, origins.under("match", caught)))
        return found


def emoji_key(emoji: Json) -> str:
    """Clients differ in whether they send the selector that asks for colour."""
    return str(emoji.get("id") or emoji["name"]).replace("\ufe0f", "")
