from counsel.config.values import Section


class OversightKeys(Section):
    pass


class TeamOversightKeys(Section):
    pass
