"""A hand-off that Discord's limit splits into several messages reaches the model as one.

The sender numbers the parts. The receiver holds the wake of the first part that is for it, and adds
the others to that wake's `data`, where an edit or a link preview of the message cannot overwrite them.
"""

import re
from dataclasses import replace
from typing import NamedTuple

from counsel.core import clock, markup
from counsel.core.routing import Action, Sender, Verdict
from counsel.core.types import Hold, Json, Message, Post, Wake
from counsel.core.wake_data import HandoffParts
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.store.inbox import State

PATIENCE = 60.0  # for the next part
_MARK = re.compile(r"\n-# ([1-9])/([2-9])$", re.MULTILINE)
_UNFINISHED = "unfinished_handoffs"
_MOST_UNFINISHED = 50


class Part(NamedTuple):
    number: int
    total: int
    text: str  # without the mark


def numbered(chunks: list[str]) -> list[str]:
    return [f"{chunk}\n-# {number}/{len(chunks)}" for number, chunk in enumerate(chunks, 1)]


def part_in(text: str) -> Part | None:
    """A link preview can follow the mark."""
    if not (marks := list(_MARK.finditer(text))):
        return None
    mark = marks[-1]
    part = Part(int(mark[1]), int(mark[2]), text[: mark.start()] + text[mark.end() :])
    return part if part.number <= part.total else None


class Handoffs:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def mark(self, post: Post, chunks: list[str]) -> list[str]:
        teammates = self._runtime.config.policy.teammates
        is_split_handoff = len(chunks) > 1 and any(markup.person(bot_id) in post.text for bot_id in teammates)
        return numbered(chunks) if is_split_handoff else chunks

    def route(self, message: Message, verdict: Verdict) -> Verdict:
        if verdict.action is Action.OVERHEAR and self._continued_by(message):
            return replace(verdict, action=Action.WAKE, rule="continues a hand-off", to_me=True)
        return verdict

    def collect(self, message: Message, wake: Wake) -> Wake | None:
        runtime, part = self._runtime, part_in(message.text)
        if part is None or runtime.config.policy.sender(message) is not Sender.TEAMMATE:
            return wake
        key = self._continued_by(message)
        first = runtime.inbox.get(key) if key else None
        missing, until = part.total - part.number, clock.now() + PATIENCE
        if first is None or first.state is not State.WAITING:
            self._expect_next(message, part, wake.key)
            before = self._take_overheard(message, part)
            parts = HandoffParts(before=before, after=[], missing=missing, until=until)
            return replace(wake, data={**wake.data, "parts": parts})
        self._expect_next(message, part, first.wake.key)
        parts = first.wake.data["parts"]
        parts |= {"after": [*parts["after"], part.text], "missing": missing, "until": until}
        meta = first.wake.meta | ({"mentions_me": "true"} if wake.meta["mentions_me"] == "true" else {})
        files = tuple(
            replace(file, chat_id=message.chat.id, message_id=message.id) for file in wake.attachments
        )
        if wake.attachments:  # files go with the last part, and are fetched by its id
            meta |= {"attachments": wake.meta["attachments"], "attachments_message_id": message.id}
        runtime.inbox.rewrite(replace(first.wake.unprepared(), meta=meta, attachments=files))
        runtime.poke()
        return None

    def admit(self, wake: Wake) -> Hold | None:
        parts = wake.data.get("parts")
        if parts and parts["missing"] and 0 < parts["until"] - clock.now() <= PATIENCE:
            return Hold("the rest of a hand-off is on its way", until=parts["until"], lets_others_pass=True)
        return None

    def join(self, wake: Wake) -> Wake:
        if not (parts := wake.data.get("parts")):
            return wake
        own = part_in(wake.text)
        text = "\n".join([*parts["before"], own.text if own else wake.text, *parts["after"]])
        missing = {"missing_parts": str(parts["missing"])} if parts["missing"] else {}
        return replace(wake, text=text, meta=wake.meta | missing)

    def _continued_by(self, message: Message) -> str | None:
        """The key of the wake that expects this message as its next part."""
        if message.is_bot and (part := part_in(message.text)):
            expected = self._runtime.db.get(_UNFINISHED, {}).get(_source(message))
            if expected and (expected["number"], expected["total"]) == (part.number, part.total):
                return str(expected["key"])
        return None

    def _expect_next(self, message: Message, part: Part, key: str) -> None:
        unfinished: Json = self._runtime.db.get(_UNFINISHED, {})
        unfinished.pop(_source(message), None)
        if part.number < part.total:
            unfinished[_source(message)] = {"key": key, "number": part.number + 1, "total": part.total}
        self._runtime.db.put(_UNFINISHED, dict(list(unfinished.items())[-_MOST_UNFINISHED:]) or None)

    def _take_overheard(self, message: Message, part: Part) -> list[str]:
        """The parts that came before the one with the mention."""
        inbox, texts = self._runtime.inbox, list[str]()
        theirs = [e for e in inbox.overheard(message.chat.id) if e.wake.user_id == message.author_id]
        for number, entry in zip(range(part.number - 1, 0, -1), reversed(theirs), strict=False):
            earlier = part_in(entry.wake.text)
            if earlier is None or (earlier.number, earlier.total) != (number, part.total):
                break
            texts.insert(0, earlier.text)
            inbox.settle([entry], reason=f"a part of the hand-off {message.id}")
        return texts


def _source(message: Message) -> str:
    return f"{message.chat.id}:{message.author_id}"


def setup(runtime: Runtime) -> None:
    handoffs = Handoffs(runtime)
    plugs = runtime.plugs
    runtime.delivery.mark_parts = handoffs.mark
    plugs.routers.add("hand-off parts", handoffs.route)
    plugs.wake_filters.add("hand-off parts", handoffs.collect)
    plugs.admission.add(HoldKind.HANDOFF_PARTS, handoffs.admit)
    plugs.presenters.add("hand-off parts", handoffs.join)  # the others work on the whole text
