"""Sees to it that a turn's chat gets its answer, and gets it once, also when the turn is a second try."""

from dataclasses import dataclass, field, replace

from counsel.core import answers, clock
from counsel.core.answers import Phase
from counsel.core.sources import Source
from counsel.core.types import Post
from counsel.runtime.delivery import Delivery, digest_of
from counsel.runtime.signals import AnswerConcluded, Signals
from counsel.runtime.turn import Turn
from counsel.store.database import Database
from counsel.store.inbox import Entry, Inbox
from counsel.store.outbox import Outbox

_LONG_WORK = 60.0


@dataclass
class _Progress:
    repeated: set[int] = field(default_factory=set)  # earlier tries' posts that a repeat has stood for
    withheld: list[Post] = field(default_factory=list)  # those repeats
    posts: int = 0  # in the turn's own chat, since its last result
    has_spoken: bool = False  # since the last message, in any way
    pinged_at: float = 0.0


@dataclass(frozen=True)
class Said:
    post_id: int
    is_repeat: bool  # `post_id` is then of the post that an earlier try made


def _with_ping(post: Post, turn: Turn) -> Post:
    """Whoever has waited for over a minute has put their phone away, so the answer must notify them."""
    progress, now = turn.state(_Progress), clock.now()
    asker = turn.latest.asker if turn.latest else turn.asker
    if not turn.addressed or post.chat_id != asker.chat_id or post.reply_to not in (None, asker.message_id):
        return post
    if now - max(asker.asked_at, progress.pinged_at) <= _LONG_WORK:
        return post
    progress.pinged_at = now
    return replace(post, reply_to=asker.message_id or None, pings_author=asker.id)


@dataclass(kw_only=True)
class Answering:
    db: Database
    inbox: Inbox
    outbox: Outbox
    delivery: Delivery
    signals: Signals

    def say(self, post: Post, turn: Turn | None) -> Said:
        """Post the model's words, unless a try that was cut off has posted exactly those."""
        if turn is None:
            return Said(self.delivery.post(post), is_repeat=False)
        progress = turn.state(_Progress)
        tries = turn.earlier_tries
        if earlier := tries and self.outbox.with_digest(digest_of(post), tries, but=progress.repeated):
            progress.repeated.add(earlier)
            progress.withheld.append(post)
            return Said(earlier, is_repeat=True)
        progress.posts += post.chat_id == turn.chat_id
        return Said(self.delivery.post(_with_ping(post, turn), turn, is_new=True), is_repeat=False)

    def asked(self, turn: Turn) -> None:
        turn.answer = answers.asked(turn.answer)
        turn.state(_Progress).has_spoken = False

    def finish(self, turn: Turn, last_text: str) -> None:
        """Settle the turn's messages now, so that a crash does not run them again.

        A Stop hook calls this before it asks the model for more work.
        """
        with self.db.transaction():
            consumed = [entry for id_ in turn.pending if id_ in turn.consumed for entry in turn.pending[id_]]
            self.settle(turn, consumed, last_text)
        turn.pending.update({id_: [] for id_ in turn.consumed if id_ in turn.pending})

    def settle(self, turn: Turn, consumed: list[Entry], last_text: str) -> None:
        """Call it inside a transaction."""
        self.conclude(turn, last_text)
        self.close(turn, consumed)
        self.inbox.settle(consumed)

    def conclude(self, turn: Turn, last_text: str) -> None:
        """Post the plain text that is owed."""
        answer, progress = turn.answer, turn.state(_Progress)
        if answer.phase is Phase.CONCLUDED:
            return
        # A hook can be called before the text has been read from the stream.
        if last_text.strip() not in "\n".join(answer.finished + answer.latest):
            answer = answers.wrote(answer, last_text)
        progress.has_spoken |= answer.phase is not Phase.OWED or answers.is_silent_on_purpose(answer)
        turn.final_text = last_text
        turn.answer, text = answers.concluded(answer)
        if turn.addressed and text:
            self.say(Post(turn.chat_id, text), turn)
            progress.has_spoken = True
        self.signals.emit(AnswerConcluded(turn))

    def close(self, turn: Turn, consumed: list[Entry]) -> None:
        """After a result, make sure that each person in these entries has an answer, or a notice that none
        comes.
        """
        progress = turn.state(_Progress)
        asked = [entry for entry in consumed if entry.wake.addressed]
        # A post that was withheld as a repeat may have been the answer to a new message.
        withheld = [post for post in progress.withheld if post.chat_id == turn.chat_id]
        if withheld and (unanswered := self._count_unanswered(turn, asked)) > 0:
            for post in withheld[-unanswered:]:
                self.delivery.post(post, turn, is_new=True)
        progress.withheld.clear()
        progress.posts = 0

        waiting = [entry for entry in asked if entry.wake.source is not Source.BACKGROUND]
        if waiting and not progress.has_spoken and not self._has_posted(turn, waiting):
            text = "I read this, but ended my turn without an answer. Ask again if you need one."
            self.delivery.notice(turn.chat_id, text, reply_to=waiting[-1].wake.message_id)

    def _count_unanswered(self, turn: Turn, asked: list[Entry]) -> int:
        """Count people's new messages, minus the turn's posts.

        A post in another chat, such as a task, also counts as an answer, even while its thread is queued.
        """
        new = sum(entry.deliveries == 1 and entry.wake.source is Source.PERSON for entry in asked)
        chunks = self.outbox.of_turns([turn.id])
        elsewhere = {chunk.post_id for chunk in chunks if chunk.chat_id != turn.chat_id}
        return new - turn.state(_Progress).posts - len(elsewhere) - turn.queued_threads

    def _has_posted(self, turn: Turn, waiting: list[Entry]) -> bool:
        """Return whether one of the operator's tools, or an earlier try, has posted an answer."""
        since = waiting[-1].created_at
        return self.outbox.has_posted(turn.chat_id, {turn.id, *turn.earlier_tries}, since)
