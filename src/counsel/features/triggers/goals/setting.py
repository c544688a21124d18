"""Makes a goal, or changes one. A change that the model wants waits for the asker's tap."""

import secrets
from dataclasses import asdict, replace

from counsel.chat.interaction import Interaction
from counsel.core import clock, markup
from counsel.core.askers import OPERATOR, Asker
from counsel.core.components import Button, rows
from counsel.core.errors import CounselError
from counsel.features.triggers.goals import terms
from counsel.features.triggers.goals.activity import is_goal_work
from counsel.features.triggers.goals.lifecycle import Lifecycle, quoting
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.features.triggers.goals.terms import DEFAULT_USD, Terms
from counsel.features.triggers.schedules import conditions
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller

CHANGE_BUTTON = "goal-change"
MOST_LIVE = 20
CHECK = conditions.Use("goal", "`check`", "Run this unattended, to see whether a goal is met")


class Setting:
    def __init__(self, runtime: Runtime, goals: Goals, lifecycle: Lifecycle) -> None:
        self._runtime = runtime
        self._goals = goals
        self._lifecycle = lifecycle

    async def goal_set(
        self,
        caller: Caller,
        key: str,
        prompt: str,
        check: str | None = None,
        every: str | None = None,
        usd: float | None = None,
        keep: bool = False,
    ) -> str:
        """Set a goal: you get round after round in a new thread, until it is met or its budget is spent.

        key: a short name. prompt: complete, since the rounds do not see this conversation.
        check: a bash command, run in your workspace, that exits 0 when the goal is met. Give one if you can,
        and try it first. Without one, a small model judges each round.
        every: the time between rounds, like "1h"; default none. usd: the budget; default 5.
        keep: once it is met, run the check at the pace of `every`, free of charge, and work when it fails.
        Using a key again asks the goal's asker to agree to the change.
        """
        caller.require_listed()
        runtime, turn = self._runtime, caller.turn
        known = self.with_key(key, caller.chat_id)
        new = self.checked(known, prompt, check, every, usd, keep=keep)
        if known and known.terms == new and (known.is_live or not caller.is_operator):
            return f"The goal {key} is set already, and is {known.state}. {where(known)}"
        is_asked = turn is not None and not all(map(is_goal_work, turn.wakes))
        if not (known or is_asked) and self._goals.served_by(caller.session):
            raise CounselError("Work on a goal cannot set another, which would have a budget of its own.")
        if check is None or (known and known.terms.check == check and not caller.is_operator):
            is_approved = bool(known and check and known.is_approved)
        else:
            is_approved = await conditions.approve(runtime, caller, check, CHECK)
        asker = OPERATOR if caller.is_operator else caller.asker
        if (known := self.with_key(key, caller.chat_id)) and not caller.is_operator:
            return self._propose(known, new, asker, is_approved=is_approved)
        said = await self.put(key, new, asker, caller.chat_id, is_approved=is_approved)
        return said if caller.is_operator else f"{said} Do none of its work here."

    def with_key(self, key: str, chat_id: str) -> Goal | None:
        """The goal that this key would change. Each audience has keys of its own."""
        terms.checked_key(key)
        return next((goal for goal in self._same_key(key, chat_id) if goal.can_cancel), None)

    def checked(
        self,
        known: Goal | None,
        prompt: str,
        check: str | None,
        every: str | None,
        usd: float | None,
        keep: bool,
    ) -> Terms:
        if usd is None:
            usd = known.terms.usd if known else DEFAULT_USD
        return terms.terms_of(self._runtime.redactor.mask(prompt), check, every, usd, keep=keep)

    async def put(self, key: str, new: Terms, asker: Asker, chat_id: str, *, is_approved: bool) -> str:
        """For a wish that needs nobody else's word."""
        runtime = self._runtime
        chat_id = runtime.access.where_people_see(chat_id)
        channel_id = await self._channel_for(chat_id)
        if known := self.with_key(key, chat_id):
            self._lifecycle.amend(known, new, is_approved=is_approved, by=asker.name, by_id=asker.id)
            return f"Changed the goal {key}. {where(known)}"
        if sum(goal.is_live for goal in self._goals.all()) >= MOST_LIVE:
            raise CounselError(f"There are {MOST_LIVE} goals already. Cancel one first.")
        for ended in self._same_key(key, chat_id):
            self._goals.delete(ended)
        now, audience = clock.now(), runtime.audiences.of(chat_id)
        goal = Goal(
            secrets.token_hex(5), key, new, asker.not_waiting(), audience, is_approved, new.usd, now, now
        )
        await self._lifecycle.begin(goal, chat_id, channel_id)
        return f"Set the goal {key}. {where(self._goals.get(goal.id) or goal)}"

    async def clicked(self, click: Interaction) -> None:
        runtime = self._runtime
        goal_id, nonce, choice = click.argument.split(":")
        await runtime.people.require_say_over(click, [self._proposed(goal_id, nonce).asker], "change it")
        if choice == "yes":
            await runtime.people.require_full(click, "change a goal")
        goal = self._proposed(goal_id, nonce)
        assert goal.proposal
        if choice == "yes":
            new, is_approved = Terms(**goal.proposal["terms"]), goal.proposal["is_approved"]
            self._lifecycle.amend(goal, new, is_approved=is_approved, by=click.user_name, by_id=click.user_id)
        else:
            self._goals.change(goal, proposal=None)
        outcome = "Changed" if choice == "yes" else "Left as it was"
        await click.update(f"{click.message_text}\n**{outcome}** by {markup.person(click.user_id)}.")

    def _proposed(self, goal_id: str, nonce: str) -> Goal:
        goal = self._goals.get(goal_id)
        if not (goal and goal.can_cancel and goal.proposal and goal.proposal["nonce"] == nonce):
            raise CounselError("This has been answered already, or a later change has replaced it.")
        return goal

    def _propose(self, goal: Goal, new: Terms, by: Asker, *, is_approved: bool) -> str:
        if not goal.chat_id:
            raise CounselError("That goal's thread is not open yet. Try again in a minute.")
        if not goal.proposal or goal.proposal["terms"] != asdict(new):
            nonce = secrets.token_hex(4)
            proposal = {"nonce": nonce, "terms": asdict(new), "is_approved": is_approved, "by_id": by.id}
            button = f"{CHANGE_BUTTON}:{goal.id}:{nonce}"
            shown = terms.shown(replace(new, usd=goal.limit_for(new)))
            with self._runtime.db.transaction():
                self._lifecycle.tell_asker(
                    self._goals.change(goal, proposal=proposal),
                    f"May I change the goal `{goal.key}` to this?\n{shown}",
                    rows(Button("Change it", f"{button}:yes", "primary"), Button("Leave it", f"{button}:no")),
                    quoting(by),
                )
        return f"Nothing has changed yet: {goal.asker.name} has a card to agree to it. {where(goal)}"

    def _same_key(self, key: str, chat_id: str) -> list[Goal]:
        audience = self._runtime.audiences.of(self._runtime.access.where_people_see(chat_id))
        return [goal for goal in self._goals.all() if (goal.key, goal.audience) == (key, audience)]

    async def _channel_for(self, chat_id: str) -> str | None:
        """Where a thread would have the same readers as this chat. A DM and a private thread have none."""
        audiences = self._runtime.audiences
        audience = await audiences.learn(chat_id)
        if (chat := audiences.chat(chat_id)) is None or chat.is_dm:
            return None
        return chat.follows if not chat.is_private_thread and audiences.of(chat.follows) == audience else None


def where(goal: Goal) -> str:
    if not goal.chat_id:
        return "Its thread opens as soon as the chat service answers."
    return f"Its rounds are in {markup.chat(goal.chat_id)}."
