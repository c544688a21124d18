from counsel.config.values import Section


class ImageKeys(Section):
    pass
