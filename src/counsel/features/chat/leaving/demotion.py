"""Work that runs with more powers than its asker has under a new config is run again with the new ones."""

from counsel.core.askers import Powers
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Reloaded

_REASON = "its asker's powers were lowered"


def stop_work_with_lost_powers(runtime: Runtime, _event: Reloaded) -> None:
    for conversation in list(runtime.conversations.values()):
        with_full_powers = (asker for asker in conversation.askers if asker.powers is Powers.FULL)
        if any(runtime.people.current(asker).powers is not Powers.FULL for asker in with_full_powers):
            runtime.signals.emit(WorkStopped(frozenset(conversation.background.chats), _REASON))
            conversation.stop(_REASON, requeue=True)
