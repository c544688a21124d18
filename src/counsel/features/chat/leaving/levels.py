"""How much access a person has to an agent. Nothing here does I/O."""

from enum import IntEnum

from counsel.config.load import Config
from counsel.core.routing import Sender


class Level(IntEnum):
    """A person whose level falls loses the work that they have with the agent."""

    NONE = 0
    THROUGH_A_TEAMMATE = 1  # another agent of this host lists them, and may hand their work on
    PAIRED = 2
    LISTED = 3


def level_of(config: Config, paired: frozenset[str], user_id: str, roles: frozenset[str]) -> Level:
    if config.policy.person(user_id, roles) is not Sender.STRANGER:
        return Level.LISTED
    if user_id in paired:
        return Level.PAIRED
    is_listed_elsewhere = user_id in config.listed_people or roles & config.listed_roles
    return Level.THROUGH_A_TEAMMATE if is_listed_elsewhere else Level.NONE
