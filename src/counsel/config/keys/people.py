"""Keys for what each person may have the agents do."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from counsel.config.keys.oversight import Dollars
from counsel.config.values import AnyCase, Id, Section
from counsel.core.askers import Powers, least


class PersonKeys(Section):
    powers: AnyCase[Literal["full", "report"]] = "full"
    """With `report`, agents read and answer for this person, and anything else needs an approver."""
    daily_usd: Dollars = None
    """What this person's work may cost in a day, across all agents of the host. Default: no cap."""


class TeamPeopleKeys(Section):
    people: dict[Id, PersonKeys] = {}  # noqa: RUF012
    """Powers and spend by the id of a person or a role. A person's own key wins, and then the least."""


@dataclass(frozen=True)
class Rights:
    powers: Powers
    daily_usd: float | None


def rights_of(people: dict[str, PersonKeys], person_id: str, roles: Iterable[str]) -> Rights:
    """Each key comes from the person's own entry if it is set there, or is the least of their roles'."""

    def deciding(key: str) -> list[PersonKeys]:
        if (own := people.get(person_id)) and key in own.model_fields_set:
            return [own]
        return [people[role] for role in roles if role in people]

    caps = (entry.daily_usd for entry in deciding("daily_usd") if entry.daily_usd is not None)
    return Rights(least(Powers(entry.powers) for entry in deciding("powers")), min(caps, default=None))
