"""Posts the text that ends a scheduled turn, unless that stands for silence or the turn has posted."""

from counsel.core.answers import without_silence
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Post
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import Turn


def post_brief(runtime: Runtime, turn: Turn) -> None:
    if turn.addressed or not any(wake.source is Source.SCHEDULE for wake in turn.wakes):
        return
    # A try that was cut off may have posted only that it was starting.
    if any(not chunk.text.startswith(NOTICE_MARK) for chunk in runtime.outbox.of_turns([turn.id])):
        return
    text = turn.final_text.strip()
    if text and without_silence(text) == text:
        runtime.delivery.post(Post(turn.chat_id, text), turn)
