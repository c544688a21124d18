"""`/NAME goals`, a goal's buttons, and what teammates and the operator are shown."""

from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.control.goals import GoalRecord
from counsel.core import markup
from counsel.core.askers import OPERATOR, Powers
from counsel.core.audiences import TEAM, may_read
from counsel.core.costs import dollars
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError
from counsel.core.splitting import split
from counsel.core.types import Json
from counsel.features.triggers.goals.lifecycle import Lifecycle
from counsel.features.triggers.goals.setting import CHECK, Setting
from counsel.features.triggers.goals.store import Goal, Goals
from counsel.features.triggers.schedules import conditions
from counsel.runtime.board import Board
from counsel.runtime.runtime import Runtime

_ENDED_SHOWN = 10


class Steering:
    def __init__(self, runtime: Runtime, goals: Goals, lifecycle: Lifecycle, setting: Setting) -> None:
        self._runtime = runtime
        self._goals = goals
        self._lifecycle = lifecycle
        self._setting = setting
        self._board = Board(runtime.config.paths)

    def records(self) -> list[GoalRecord]:
        return list(map(self._goals.describe, self._goals.all()))

    def cancel(self, key: str, by: str = OPERATOR.name, by_id: str = OPERATOR.id) -> str:
        return self._lifecycle.cancel(self._goals.find(key), by, by_id)

    def resume(self, key: str, by: str = OPERATOR.name, by_id: str = OPERATOR.id) -> str:
        return self._lifecycle.resume(self._goals.find(key), by, by_id)

    def publish(self) -> None:
        name, audiences = self._runtime.config.name, self._runtime.audiences
        goals = [goal for goal in self._goals.all() if goal.chat_id and goal.audience == TEAM]
        briefs = [self._brief(goal) for goal in _latest(goals) if audiences.of(goal.chat_id) == TEAM]
        if briefs != self._board.card(name).get("goals", []):
            self._board.publish(name, "goals", briefs)

    async def command(
        self,
        interaction: Interaction,
        key: Annotated[str, "A goal's name, to set, change, cancel or continue it"] = "",
        prompt: Annotated[str, "What to achieve"] = "",
        check: Annotated[str | None, "A shell command that exits 0 when the goal is met"] = None,
        every: Annotated[str | None, "The time between rounds or checks, like 1h"] = None,
        usd: Annotated[float | None, "The budget in dollars; default 5"] = None,
        keep: Annotated[bool, "Keep checking once it is met, and work again when it fails"] = False,
        cancel: Annotated[bool, "Cancel the goal"] = False,
        continue_: Annotated[bool, "Continue a goal that is stuck or spent"] = False,
    ) -> None:
        readable = [goal for goal in self._goals.all() if may_read(interaction.audience, goal.audience)]
        is_setting = bool(prompt or check or every or keep) or usd is not None
        if is_setting + cancel + continue_ > 1:
            raise CounselError("Either set a goal, cancel it or continue it.")
        if is_setting:
            if not key:
                raise CounselError("Give the goal a `key`, like keep-green.")
            await interaction.reply(await self._set(interaction, key, prompt, check, every, usd, keep))
        elif cancel or continue_:
            here = [goal for goal in readable if goal.chat_id == interaction.chat_id]
            if not key and len(here) != 1:
                raise CounselError("Give the goal's `key`, or use the command in its thread.")
            own = [goal for goal in readable if goal.key == key and goal.audience == interaction.audience]
            goal = self._goals.find(key, own or readable) if key else here[0]
            await interaction.reply(await self._steer(interaction, goal, "cancel" if cancel else "continue"))
        else:
            shown = [self._goals.find(key, readable)] if key else _latest(readable)
            for text in split("\n".join(map(_line, shown)) or "There are no goals."):
                await interaction.reply(text)

    async def clicked(self, click: Interaction) -> None:
        action, _, goal_id = click.argument.partition(":")
        await self._steer(click, self._existing(goal_id), action)
        outcome = "Cancelled" if action == "cancel" else "Continued"
        await click.update(f"{click.message_text}\n**{outcome}** by {markup.person(click.user_id)}.")

    async def _steer(self, interaction: Interaction, goal: Goal, action: str) -> str:
        people = self._runtime.people
        if action != "cancel":
            await people.require_full(interaction, "continue a goal")
        await people.require_say_over(interaction, [goal.asker], f"{action} it")
        act = self._lifecycle.cancel if action == "cancel" else self._lifecycle.resume
        return act(self._existing(goal.id), interaction.user_name, interaction.user_id)

    async def _set(
        self,
        interaction: Interaction,
        key: str,
        prompt: str,
        check: str | None,
        every: str | None,
        usd: float | None,
        keep: bool,
    ) -> str:
        runtime, setting = self._runtime, self._setting
        asker = await runtime.people.asker_of(interaction)
        known = setting.with_key(key, interaction.chat_id)
        if known:  # what is left out stays as it is
            old = known.terms
            prompt, check, keep = prompt or old.prompt, check or old.check, keep or old.keep
            every = every or (f"{old.every:.3f}s" if old.every else None)
            await runtime.people.require_full(interaction, "change a goal")
            await runtime.people.require_say_over(interaction, [known.asker], "change it")
        new = setting.checked(known, prompt, check, every, usd, keep)
        is_approver = runtime.config.is_approver(asker.id, frozenset(asker.roles))
        is_approved = is_approver or bool(known and known.is_approved and known.terms.check == check)
        if check is not None:
            needs_person = conditions.vet(runtime, check, CHECK) or asker.powers is not Powers.FULL
            if needs_person and not is_approved:
                raise CounselError(
                    "No goal was set, since its check needs an approver. Ask me for the goal in a message, "
                    "and an approver gets a card."
                )
        return await setting.put(key, new, asker, interaction.chat_id, is_approved=is_approved)

    def _existing(self, goal_id: str) -> Goal:
        if (goal := self._goals.get(goal_id)) is None:
            raise CounselError("That goal is gone. Set it again.")
        return goal

    def _brief(self, goal: Goal) -> Json:
        rounds = self._goals.rounds(goal)
        return {
            "key": goal.key,
            "state": goal.state,
            "note": goal.note,
            "prompt": shorten(goal.terms.prompt, 200),
            "asker": goal.asker.name,
            "chat_id": goal.chat_id,
            "keep": bool(goal.terms.keep),
            "rounds": rounds[-1].number if rounds else 0,
            "last_report": shorten(rounds[-1].report, 300) if rounds else "",
            "spent_usd": round(goal.spent_usd, 2),
            "budget_usd": round(goal.limit_usd, 2),
            "since": goal.changed_at,
        }


def _latest(goals: list[Goal]) -> list[Goal]:
    """All that are live, and the last few that have ended."""
    ended = sorted((goal for goal in goals if not goal.is_live), key=lambda goal: -goal.changed_at)
    return [goal for goal in goals if goal.is_live] + ended[:_ENDED_SHOWN]


def _line(goal: Goal) -> str:
    state = f"**{goal.state}**" + ", and kept" * (goal.state == "met" and goal.terms.keep)
    cost = f"{dollars(goal.spent_usd)} of {dollars(goal.limit_usd)}"
    place = markup.chat(goal.chat_id) if goal.chat_id else ""
    return " · ".join(filter(None, [f"`{goal.key}`", state, goal.note, cost, place]))
