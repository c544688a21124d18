"""A goal's changes of state, and what people are told of them."""

import secrets
from dataclasses import replace

from counsel.control.goals import GoalState
from counsel.core import clock, markup
from counsel.core.askers import Asker
from counsel.core.audiences import may_read
from counsel.core.components import NOBODY, Button, Pings, Row, rows
from counsel.core.costs import dollars
from counsel.core.errors import CounselError, Refused
from counsel.core.log import log
from counsel.core.types import NOTICE_MARK, Json
from counsel.features.triggers.goals import terms
from counsel.features.triggers.goals.activity import Activity, is_goal_work
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.features.triggers.goals.terms import Terms
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import AccessLost, Acted, PersonErased
from counsel.runtime.thread_opener import Opening
from counsel.runtime.turn import Turn

TIMER = BUTTON = PURPOSE = "goal"
_QUOTES = "goal-terms"


def quoting(asker: Asker) -> str:
    """A new key for a post that shows this asker's words, by which it is found when they are erased."""
    return f"{_QUOTES}:{asker.id}:{secrets.token_hex(8)}"


class Lifecycle:
    def __init__(self, runtime: Runtime, goals: Goals, activity: Activity) -> None:
        self._runtime = runtime
        self._goals = goals
        self._activity = activity

    def look_at(self, goal: Goal, moment: float | None = None) -> None:
        self._runtime.timers.set(TIMER, goal.id, clock.now() if moment is None else moment)

    async def begin(self, goal: Goal, chat_id: str, channel_id: str | None) -> None:
        """Store the goal, and open its thread in the channel. Without a channel it works in the chat."""
        self._goals.add(goal)
        data = {"goal": goal.id, "chat_id": chat_id}
        if channel_id is None:
            self._settle_in(data, chat_id, has_thread=False)
            return
        opening = Opening(PURPOSE, [channel_id], f"Goal: {goal.key}", NOTICE_MARK + "A goal.", data)
        try:
            await self._runtime.thread_opener.open(opening, None)
        except Refused as error:
            self.failed(error, data)

    def opened(self, thread_id: str, data: Json, _turn: Turn | None) -> None:
        self._settle_in(data, thread_id, has_thread=True)

    def failed(self, _error: Refused, data: Json) -> None:
        self._settle_in(data, data["chat_id"], has_thread=False)

    def end(self, goal: Goal, state: GoalState, why: str) -> None:
        """End the goal as met, stuck or spent, and ping its asker."""
        with self._runtime.db.transaction():
            was_worked_on = goal.worked_at is not None
            goal = self._set_state(goal, state, why)
            text = f"The goal `{goal.key}` is **{state}**: {why}. It has cost {dollars(goal.spent_usd)}."
            if goal.is_live:
                text += " I keep watching it."
                self.look_at(goal, clock.now() + (goal.terms.every or 0))
            elif goal.can_continue and not goal.can_afford(2):
                text += f" Continue gives it another {dollars(goal.terms.usd)}."
            if goal.is_live and not was_worked_on:
                self._runtime.delivery.notice(goal.chat_id, text, silent=True, pings=NOBODY)
            else:
                self.tell_asker(goal, text, _buttons(goal))
            if state != "met":
                self._activity.call_off(goal, f"its goal is {state}")
        self._runtime.poke()

    def cut_off(self, goal: Goal, why: str) -> None:
        """Have the goal's timer end it, since a turn must not be stopped again from inside its own stop."""
        self.look_at(self._goals.change(goal, cut_off=goal.cut_off or why, revision=goal.revision + 1))

    def relapse(self, goal: Goal) -> Goal:
        """The check of a goal that is kept has failed."""
        text = f"The check of `{goal.key}` fails, so I am working on it again."
        self._runtime.delivery.notice(goal.chat_id, text, silent=True, pings=NOBODY)
        return self._set_state(goal, "working", "")

    def resume(self, goal: Goal, by: str, by_id: str) -> str:
        if not goal.can_continue:
            raise CounselError(f"The goal {goal.key} is {goal.state}, so there is nothing to continue.")
        # With room for only one request, it would be spent again at once.
        added = 0.0 if goal.can_afford(2) else goal.terms.usd
        with self._runtime.db.transaction():
            limit = max(goal.limit_usd, goal.spent_usd) + added
            self._restart(self._goals.change(goal, limit_usd=limit))
            self._record(goal, by, by_id, "continued a goal")
        return f"The goal {goal.key} goes on, with {dollars(limit - goal.spent_usd)} left."

    def amend(self, goal: Goal, new: Terms, *, is_approved: bool, by: str, by_id: str) -> None:
        with self._runtime.db.transaction():
            limit = goal.limit_for(new)
            goal = self._goals.change(
                goal, terms=new, is_approved=is_approved, limit_usd=limit, proposal=None
            )
            self._restart(goal)
            self._record(goal, by, by_id, "changed a goal")
            if goal.chat_id:
                self._announce(goal, f"The goal `{goal.key}` has changed.")

    def cancel(self, goal: Goal, by: str, by_id: str) -> str:
        if not goal.can_cancel:
            raise CounselError(f"The goal {goal.key} is {goal.state} already.")
        with self._runtime.db.transaction():
            self.withdraw(goal, f"by {by}")
            self._record(goal, by, by_id, "cancelled a goal")
        return f"Cancelled the goal {goal.key}."

    def withdraw(self, goal: Goal, why: str) -> None:
        """Cancel the goal. `why` completes the sentence "It was cancelled …"."""
        runtime, reason = self._runtime, "its goal was cancelled"
        goal = self._goals.change(self._set_state(goal, "cancelled", f"cancelled {why}"), proposal=None)
        if not goal.chat_id:
            for opening in runtime.thread_opener.waiting(PURPOSE):
                if opening.data["goal"] == goal.id:
                    runtime.thread_opener.cancel(opening)
            return
        self._activity.call_off(goal, reason)
        runtime.inbox.drop([e for e in self._activity.queued(goal) if is_goal_work(e.wake)], reason)
        told = "This goal is cancelled. Do no more work on it unless a person asks."
        runtime.notes.add(told, self._activity.session(goal).key)
        runtime.delivery.notice(goal.chat_id, f"The goal was cancelled {why}.", silent=True, pings=NOBODY)

    def access_lost(self, event: AccessLost) -> None:
        for goal in self._goals.all():
            if goal.asker.id == event.person_id and goal.can_cancel:
                self.withdraw(goal, "because its asker has lost access")
                is_private = goal.audience.is_private
                event.ended.append("a private chat's goal" if is_private else f"the goal {goal.key}")

    def person_erased(self, event: PersonErased) -> None:
        self._runtime.db.execute("DELETE FROM posts WHERE key GLOB ?", f"{_QUOTES}:{event.person_id}:*")
        for goal in self._goals.all():
            if goal.asker.id == event.person_id:
                if goal.can_cancel:
                    self.withdraw(goal, "because its asker's data was erased")
                self._goals.delete(goal)
            elif goal.proposal and goal.proposal["by_id"] == event.person_id:
                self._goals.change(goal, proposal=None)

    def tell_asker(self, goal: Goal, text: str, components: tuple[Row, ...], key: str | None = None) -> None:
        """The owners stand in for an asker who is no person."""
        runtime = self._runtime
        people = [goal.asker.id] if goal.asker.is_person else list(runtime.config.team.owners)
        mentions = " ".join(map(markup.person, people))
        chat = runtime.audiences.chat(goal.chat_id)
        would_add_them = not goal.asker.is_person and chat is not None and chat.is_private_thread
        pings = NOBODY if would_add_them else Pings(people)
        runtime.delivery.notice(
            goal.chat_id, f"{mentions} {text}", components=components, pings=pings, key=key
        )

    def _settle_in(self, data: Json, chat_id: str, *, has_thread: bool) -> None:
        runtime = self._runtime
        if (goal := self._goals.get(data["goal"])) is None or not goal.is_live:
            return
        with runtime.db.transaction():
            goal = self._goals.change(goal, chat_id=chat_id, has_thread=has_thread)
            self.look_at(goal)
            if may_read(runtime.audiences.of(chat_id), goal.audience):
                self._announce(goal, f"The goal `{goal.key}`, for {goal.asker.name}.")

    def _announce(self, goal: Goal, heading: str) -> None:
        text = f"{heading}\n{terms.shown(replace(goal.terms, usd=goal.limit_usd))}"
        cancel = rows(Button("Cancel", f"{BUTTON}:cancel:{goal.id}"))
        self._runtime.delivery.notice(
            goal.chat_id, text, components=cancel, silent=True, pings=NOBODY, key=quoting(goal.asker)
        )

    def _restart(self, goal: Goal) -> None:
        self.look_at(self._goals.change(self._set_state(goal, "working", ""), has_news=True))
        self._runtime.poke()

    def _set_state(self, goal: Goal, state: GoalState, note: str) -> Goal:
        if running := self._goals.open_round(goal):
            self._goals.change_round(running, outcome="cut off")
        self._runtime.timers.cancel(TIMER, goal.id)
        log("goal", f"The goal {goal.id} is {state}", chat_id=goal.chat_id)
        afresh = {"worked_at": None, "idle_rounds": 0, "cut_off": "", "revision": goal.revision + 1}
        return self._goals.change(goal, state=state, note=note, changed_at=clock.now(), **afresh)

    def _record(self, goal: Goal, by: str, by_id: str, action: str) -> None:
        detail = goal.id if goal.audience.is_private else goal.key
        self._runtime.signals.emit(Acted(by_id, by, action, detail, goal.chat_id))


def _buttons(goal: Goal) -> tuple[Row, ...]:
    buttons = [Button("Continue", f"{BUTTON}:continue:{goal.id}", "primary")] * goal.can_continue
    return rows(*buttons, *[Button("Cancel", f"{BUTTON}:cancel:{goal.id}")] * goal.can_cancel)
