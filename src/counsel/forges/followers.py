"""Which agents of a host follow which repository, as they publish it to each other."""

from collections.abc import Mapping
from dataclasses import dataclass

from counsel.config.keys.events import Followed
from counsel.config.load import Config
from counsel.core.types import Json

SECTION = "follow"  # of an agent's card on the board


@dataclass(frozen=True)
class Follower:
    agent: str
    url: str
    kind: str
    label: str
    hold_merges: bool
    login: str = ""  # empty until the forge has answered

    @classmethod
    def of(cls, agent: str, followed: Followed, login: str = "") -> "Follower":
        return cls(agent, followed.url, followed.forge, followed.label or agent, followed.hold_merges, login)

    def follows(self, url: str) -> bool:
        return self.url.lower() == url.lower()


def following_teammates(config: Config, cards: Mapping[str, Json]) -> list[Follower]:
    names = sorted({mate.name for mate in config.local_teammates} - {config.name})
    return [Follower(**entry) for name in names for entry in cards.get(name, {}).get(SECTION, ())]
