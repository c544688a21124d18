"""What a wake comes from."""

from enum import Enum, IntEnum


class Priority(IntEnum):
    PERSON = 0
    BOT = 1
    SCHEDULE = 2


class Source(Enum):
    """`cause` is its name in the database and in cost reports. Text that is not trusted is marked so."""

    # cause, priority, is_trusted, counts_as_bot_turn
    PERSON = ("person", Priority.PERSON, True, False)
    APPROVAL = ("approval", Priority.PERSON, True, False)
    COMPACT = ("compact", Priority.PERSON, True, False)
    BOT = ("bot", Priority.BOT, True, True)
    TASK = ("task", Priority.BOT, True, False)
    WATCH = ("watch", Priority.BOT, False, False)
    EVENT = ("event", Priority.BOT, False, False)
    IMAGE = ("image", Priority.BOT, True, False)
    BACKGROUND = ("background", Priority.BOT, False, False)
    SCHEDULE = ("schedule", Priority.SCHEDULE, True, False)
    GOAL = ("goal", Priority.SCHEDULE, True, False)
    IDLE_COMPACT = ("idle compaction", Priority.SCHEDULE, True, False)
    REGISTRY = ("registry", Priority.SCHEDULE, True, False)

    def __init__(self, cause: str, priority: Priority, is_trusted: bool, counts_as_bot_turn: bool) -> None:
        self.cause = cause
        self.priority = priority
        self.is_trusted = is_trusted
        self.counts_as_bot_turn = counts_as_bot_turn

    @classmethod
    def named(cls, cause: str) -> "Source":
        return next(source for source in cls if source.cause == cause)
