from counsel.config.values import Section


class MemoryKeys(Section):
    pass
