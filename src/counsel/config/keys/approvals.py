from counsel.config.values import Section


class ApprovalKeys(Section):
    pass
