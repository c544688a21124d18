from counsel.config.values import Section


class RegistryKeys(Section):
    pass
