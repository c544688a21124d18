"""Whether a turn still owes an answer, and which of the model's plain text is that answer.

The model should answer with `reply`, but often just writes. Each function here takes an `Answer` and
what has happened, and returns the next `Answer`.
"""

import re
from dataclasses import dataclass, replace
from enum import Enum

# Only markers, and Claude Code's own sentence. Plain words such as "No response." can be a check's result.
_SILENCE = re.compile(
    r"(?:^|\n)[\s*_`\[(<]*(?:no_reply|heartbeat_ok|\[silent\]|no response requested)[\s*_`\])>.]*\Z"
    r"|\s[*`]*(?-i:NO_REPLY|HEARTBEAT_OK)[*`]*\Z",
    re.IGNORECASE,
)
_LONGEST_ASIDE = 300  # characters
_LONGEST_SIGN_OFF = 16  # bytes, which are fairer than characters to scripts that need few


class Phase(Enum):
    OWED = "owed"  # nothing has been sent since the last message
    ANSWERED = "answered"  # by a reply or a reaction, and no work has followed
    WORKING_ON = "working on"  # work has followed that answer, so its result is owed too
    CONCLUDED = "concluded"  # whatever the model writes from here on is no answer


@dataclass(frozen=True)
class Answer:
    phase: Phase = Phase.OWED
    last_reply: str = ""
    finished: tuple[str, ...] = ()  # text with which the model ended a step, calling no tool
    before_work: tuple[str, ...] = ()  # text that a working tool followed
    latest: tuple[str, ...] = ()  # text since the last of those

    @property
    def is_owed(self) -> bool:
        return self.phase in (Phase.OWED, Phase.WORKING_ON)


def asked(answer: Answer) -> Answer:
    """A message has reached the model."""
    kept = answer if answer.is_owed else Answer()
    return replace(kept, phase=Phase.OWED, last_reply="")


def wrote(answer: Answer, text: str) -> Answer:
    return replace(answer, latest=(*answer.latest, text.strip())) if text.strip() else answer


def stopped_writing(answer: Answer) -> Answer:
    """The step has ended with no tool call. A hook or the limit on output may still make the model go on."""
    return replace(answer, finished=answer.finished + answer.latest, latest=())


def worked(answer: Answer) -> Answer:
    if answer.phase is Phase.CONCLUDED:
        return answer
    if answer.phase is Phase.ANSWERED:
        return Answer(Phase.WORKING_ON, answer.last_reply, before_work=answer.latest)
    return replace(answer, before_work=answer.before_work + answer.latest, latest=())


def replied(answer: Answer, text: str) -> Answer:
    """The model has replied in the turn's own chat.

    Its plain text so far is dropped, unless that is much longer than the reply.
    """
    if answer.phase is Phase.CONCLUDED:
        return answer
    return Answer(Phase.ANSWERED, text.strip(), latest=_more_than(text, answer.latest))


def reacted(answer: Answer) -> Answer:
    if answer.phase is Phase.CONCLUDED:
        return answer
    return Answer(Phase.ANSWERED, answer.last_reply, latest=answer.latest)


def concluded(answer: Answer) -> tuple[Answer, str]:
    """The turn's work is over. Return the next answer, and the plain text to post, which may be empty."""
    if answer.phase is Phase.CONCLUDED:
        return answer, ""
    ending = tuple(filter(None, map(without_silence, answer.finished + answer.latest)))
    if answer.phase is Phase.ANSWERED:
        texts = _more_than(answer.last_reply, ending)
    else:
        # Text before a tool call is usually a lead-in. It is posted only if it is longer than the final text.
        least = sum(map(len, ending))
        texts = (*(text for text in answer.before_work if len(text) > least), *ending)
    new = (text for text in dict.fromkeys(texts) if text != answer.last_reply)
    return Answer(Phase.CONCLUDED), "\n\n".join(new)


def is_silent_on_purpose(answer: Answer) -> bool:
    return any(without_silence(text) != text for text in answer.finished + answer.latest)


def without_silence(text: str) -> str:
    """Remove a closing marker such as NO_REPLY, with which a model says that it has nothing to post."""
    return (text[:-100] + _SILENCE.sub("", text[-100:])).strip()


def _more_than(reply: str, texts: tuple[str, ...]) -> tuple[str, ...]:
    """Return the texts that are too long to be a mere remark on the reply.

    An empty reply stands for a reaction.
    """
    if reply:
        return tuple(text for text in texts if len(text) > max(_LONGEST_ASIDE, 2 * len(reply)))
    return tuple(text for text in texts if len(text.encode(errors="replace")) > _LONGEST_SIGN_OFF)
