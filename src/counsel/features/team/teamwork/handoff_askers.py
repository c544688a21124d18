"""A teammate on this host goes on with a hand-off as the work of the same asker.

No text of a message can say whose work it is, since a model writes that text. The sender's launcher says it
on the board, by the message's id. Any other hand-off has the unknown asker.
"""

from dataclasses import replace

from counsel.core import clock, markup
from counsel.core.askers import UNKNOWN, Asker
from counsel.core.types import Hold, Json, Message, Wake
from counsel.runtime.board import Board
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import ChunkSettled, PersonErased, PostStored

_SENDING = "handoffs_sending"
_MOST_KEPT = 500
_PATIENCE = 60.0  # a message can arrive before its sender has learned its id
_LOOK_AGAIN = 0.05


class HandoffAskers:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._board = Board(runtime.config.paths)

    def stored(self, event: PostStored) -> None:
        runtime, post = self._runtime, event.post
        mentions = (markup.person(mate.bot_id) for mate in runtime.config.local_teammates)
        if post.asker and (post.may_wake or any(mention in post.text for mention in mentions)):
            sending = {str(event.post_id): {"chat_id": post.chat_id, "asker": post.asker.to_json()}}
            self._publish(runtime.db.get(_SENDING, {}) | sending, {})

    def settled(self, event: ChunkSettled) -> None:
        runtime, chunk = self._runtime, event.chunk
        sending = runtime.db.get(_SENDING, {})
        if post := sending.get(str(chunk.post_id)):
            if runtime.delivery.receipt(chunk.post_id).state != "queued":
                del sending[str(chunk.post_id)]
            self._publish(sending, {chunk.message_id: post["asker"]} if chunk.message_id else {})

    def erased(self, event: PersonErased) -> None:
        name = self._runtime.config.name
        if told := self._board.handoffs(name):
            sent = {id_: asker for id_, asker in told["sent"].items() if asker["id"] != event.person_id}
            self._board.publish_handoffs(name, told | {"sent": sent})

    def take(self, message: Message, wake: Wake) -> Wake:
        mates = self._runtime.config.local_teammates
        if sender := next((mate.name for mate in mates if mate.bot_id == message.author_id), None):
            due: Json = {"sender": sender, "until": clock.now() + _PATIENCE}
            return self._looked_up(replace(wake, data={**wake.data, "asker_due": due}))
        return wake

    def admit(self, wake: Wake) -> Hold | None:
        if "asker_due" not in wake.data:
            return None
        if (known := self._looked_up(wake)) != wake:
            self._runtime.inbox.rewrite(known)
        return Hold(
            "its sender has yet to say whose work it is", until=clock.now() + _LOOK_AGAIN, is_brief=True
        )

    def _looked_up(self, wake: Wake) -> Wake:
        data = wake.data.copy()
        due = data.pop("asker_due")
        told = self._board.handoffs(due["sender"])
        if wake.asker.id != UNKNOWN.id:  # such as the outcome of a task, whose asker this agent knows
            return replace(wake, data=data)
        if found := told.get("sent", {}).get(wake.key):
            return replace(wake, asker=self._runtime.people.current(Asker.from_json(found)), data=data)
        may_follow = wake.chat_id in told.get("sending", ()) and 0 < due["until"] - clock.now() <= _PATIENCE
        return wake if may_follow else replace(wake, data=data)

    def _publish(self, sending: Json, sent: Json) -> None:
        name = self._runtime.config.name
        self._runtime.db.put(_SENDING, sending or None)
        latest = list((self._board.handoffs(name).get("sent", {}) | sent).items())[-_MOST_KEPT:]
        chats = [post["chat_id"] for post in sending.values()]
        self._board.publish_handoffs(name, {"sending": chats, "sent": dict(latest)})


def setup(runtime: Runtime) -> None:
    askers = HandoffAskers(runtime)
    runtime.signals.on(PostStored, askers.stored)
    runtime.signals.on(ChunkSettled, askers.settled)
    runtime.signals.on(PersonErased, askers.erased)
    runtime.plugs.wake_filters.add("hand-off asker", askers.take)
    runtime.plugs.admission.add(HoldKind.HANDOFF_ASKER, askers.admit)
