from counsel.config.values import Section


class ExtensionKeys(Section):
    pass
