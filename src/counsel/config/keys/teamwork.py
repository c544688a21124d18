"""Keys for how agents work with each other."""

from counsel.config.values import Id, Section


class TeamworkKeys(Section):
    teammates: dict[str, Id] = {}  # noqa: RUF012
    """Agents on other hosts, as name: bot id."""

    @property
    def remote_bot_ids(self) -> frozenset[str]:
        return frozenset(self.teammates.values())
