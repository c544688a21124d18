"""Who asked for a piece of work. The work has that asker's powers, and its cost is booked to them."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Any

_ROUTE = "route:"


class Powers(StrEnum):
    REPORT = "report"  # the agent may read and answer; anything else needs an approver
    FULL = "full"

    def cover(self, other: "Powers") -> bool:
        """Return whether these are at least the other powers."""
        return self is Powers.FULL or other is Powers.REPORT


def least(powers: Iterable[Powers]) -> Powers:
    return Powers.REPORT if Powers.REPORT in set(powers) else Powers.FULL


@dataclass(frozen=True)
class Asker:
    id: str  # a person's id, `operator`, `unknown`, or `route:` and the name of a route of events
    name: str
    powers: Powers = Powers.FULL
    link: str = ""  # to the message with which they asked
    roles: tuple[str, ...] = ()  # of a person, as last seen
    chat_id: str = ""  # where they wait for the answer
    message_id: str = ""  # with which they asked, if an answer there can reply to it
    asked_at: float = 0.0

    @classmethod
    def of_route(cls, name: str, powers: str) -> "Asker":
        return cls(_ROUTE + name, name, Powers(powers))

    @property
    def is_person(self) -> bool:
        return is_person(self.id)

    def to_json(self) -> dict[str, Any]:
        return {**vars(self), "powers": self.powers.value, "roles": list(self.roles)}

    @classmethod
    def from_json(cls, fields: dict[str, Any] | None) -> "Asker":
        """Work that was stored without an asker has the unknown one."""
        if not fields:
            return UNKNOWN
        stored = cls(**fields)
        return replace(stored, powers=Powers(stored.powers), roles=tuple(stored.roles))

    def dump(self) -> str:
        """For a column of a table."""
        return json.dumps(self.to_json())

    @classmethod
    def parse(cls, stored: str | None) -> "Asker":
        return cls.from_json(json.loads(stored) if stored else None)

    def not_waiting(self) -> "Asker":
        """For recurring work, whose posts do not answer the message that set it up."""
        return replace(self, chat_id="", message_id="", asked_at=0.0)


OPERATOR = Asker("operator", "the operator")
# Its powers are the least that `people` names, which the runtime fills in.
UNKNOWN = Asker("unknown", "an unknown asker")


def is_person(asker_id: str) -> bool:
    return asker_id not in (OPERATOR.id, UNKNOWN.id) and not asker_id.startswith(_ROUTE)
