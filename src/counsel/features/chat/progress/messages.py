"""A long turn's one message: posted quietly, edited in place, and deleted when the turn is over.

It is a notice that belongs to no turn, so it wakes no teammate and never counts as the answer.
"""

import asyncio
import time
from contextlib import suppress

from counsel.core import clock
from counsel.core.components import NOBODY, Button, rows
from counsel.core.errors import Refused, Unavailable
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Json
from counsel.features.chat.progress.steps import Steps
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Ready, TurnEnded, TurnStarted, TurnStep
from counsel.runtime.turn import Turn

# Edits share a channel's rate limit with real answers, so they take little of it.
_EDIT_SECONDS = 5.0
_CLOCK_SECONDS = 30.0  # when only the time has changed
_SHOWN = "progress_shown"  # the turns that have a message, kept for after a crash
_TIDY = "progress-tidy"


class Messages:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._followed: dict[Turn, tuple[Steps, asyncio.Future[None]]] = {}
        runtime.signals.on(TurnStarted, self._on_start)
        runtime.signals.on(TurnStep, self._on_step)
        runtime.signals.on(TurnEnded, self._on_end)
        runtime.signals.on(Ready, lambda _: self._tidy_ended())
        runtime.timers.on(_TIDY, self._delete)

    def _on_start(self, event: TurnStarted) -> None:
        if (
            self._runtime.config.agent.progress
            and self._runtime.chat.can(event.turn.chat_id).show_progress
            and not event.turn.by_terminal
            and event.turn.source is not Source.IDLE_COMPACT
        ):
            steps = Steps()
            self._followed[event.turn] = steps, self._runtime.jobs.background(self._show(event.turn, steps))

    def _on_step(self, step: TurnStep) -> None:
        if followed := self._followed.get(step.turn):
            followed[0].follow(step.event)

    def _on_end(self, event: TurnEnded) -> None:
        if followed := self._followed.pop(event.turn, None):
            followed[1].cancel()
            self._tidy_ended()

    async def _show(self, turn: Turn, steps: Steps) -> None:
        runtime = self._runtime

        def text(seconds: float) -> str:
            is_waiting = turn.open_questions > 0
            return steps.render(seconds, turn.cost_usd, runtime.redactor.mask, is_waiting=is_waiting)

        await asyncio.sleep(runtime.config.agent.progress_after)
        while not (turn.answer.is_owed and runtime.chat.can(turn.chat_id).post):
            await asyncio.sleep(_EDIT_SECONDS)
        post_id = self._post(turn, text(time.monotonic() - turn.started))
        shown, shown_at = text(0), time.monotonic()
        with suppress(Refused):  # somebody has deleted it
            while True:
                await asyncio.sleep(_EDIT_SECONDS)
                sent, now, gist = runtime.delivery.receipt(post_id).message_ids, time.monotonic(), text(0)
                if sent and (gist != shown or now - shown_at >= _CLOCK_SECONDS):
                    chat_id = runtime.outbox.of_post(post_id)[0].chat_id
                    with suppress(Unavailable):
                        await runtime.chat.edit(chat_id, sent[0], NOTICE_MARK + text(now - turn.started))
                        shown, shown_at = gist, now

    def _post(self, turn: Turn, text: str) -> int:
        db = self._runtime.db
        with db.transaction():
            db.put(_SHOWN, [*db.get(_SHOWN, []), turn.id])
            return self._runtime.delivery.notice(
                turn.chat_id,
                text,
                key=f"progress:{turn.id}",
                silent=True,
                components=rows(Button("Stop", f"stop:{turn.id}", "danger")),  # as `/AGENT stop`
                pings=NOBODY,
            )

    def _tidy_ended(self) -> None:
        db, running = self._runtime.db, {turn.id for turn in self._followed}
        if ended := (shown := set(db.get(_SHOWN, []))) - running:
            with db.transaction():
                for turn_id in ended:
                    self._runtime.timers.set(_TIDY, f"progress:{turn_id}", clock.now())
                db.put(_SHOWN, sorted(shown - ended) or None)

    async def _delete(self, key: str, _data: Json) -> None:
        runtime = self._runtime
        if (post_id := runtime.outbox.with_key(key)) is None:
            return
        if (await runtime.delivery.wait(post_id)).state == "queued":
            raise Unavailable("The message has not been posted yet.")
        for chunk in runtime.outbox.of_post(post_id):
            if chunk.message_id:
                with suppress(Refused):
                    await runtime.chat.delete(chunk.chat_id, chunk.message_id)
