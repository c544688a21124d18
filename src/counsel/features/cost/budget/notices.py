"""What people see of budgets in a chat: the warning, the hold with its button, and `/AGENT cost`."""

from collections.abc import Iterator
from datetime import date

from counsel.chat.interaction import Interaction
from counsel.core import costs, markup
from counsel.core.askers import Asker, is_person
from counsel.core.components import Button, Row, rows
from counsel.core.costs import dollars
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Hold, Wake
from counsel.features.cost.budget.caps import Cap
from counsel.features.cost.budget.ledger import Ledger
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, ChunkSettled

PREFIX = "budget"
_MOST_PEOPLE = 15
_CHART_DAYS, _CHART_WIDTH = 7, 12  # fits a phone


class Notices:
    def __init__(self, runtime: Runtime, ledger: Ledger) -> None:
        self._runtime = runtime
        self._ledger = ledger
        runtime.signals.on(ChunkSettled, self._repeat_for_owners)

    def admit(self, wake: Wake) -> Hold | None:
        return self.hold_for(wake.asker)

    def hold_for(self, asker: Asker) -> Hold | None:
        """The agent's or the team's hold, or else this asker's own. The chat is not told their amounts."""
        if (hold := self.hold()) or self._ledger.room_of(asker) > 0:
            return hold
        today, limit = self._ledger.periods[0], self._runtime.people.rights(asker).daily_usd
        notice = (
            f"{markup.person(asker.id)} Your daily budget is used up. Your work waits until "
            f"{markup.date(today.ends_at)}, unless an owner raises your `daily_usd` under `people`."
        )
        key = f"own-budget:{asker.id}:{today.name}:{limit}"
        return Hold("its asker's daily budget is used up", notice, key, today.ends_at, lets_others_pass=True)

    def hold(self) -> Hold | None:
        if (cap := self._ledger.reached()) is None:
            return None
        owners = self._runtime.config.team.owner_mentions
        notice = (
            f"I have used up {cap.title}: {cap.standing}. Messages are held until "
            f"{markup.date(cap.period.ends_at)}, unless an owner raises it. {owners}"
        )
        reason = f"the {cap.scope}'s {cap.period.kind} budget is used up ({cap.standing})"
        return Hold(reason, notice, f"{PREFIX}:{cap.key}:{cap.limit}", cap.period.ends_at, _raise_button(cap))

    def warn(self) -> None:
        for cap in self._ledger.caps():
            if cap.is_near and self._ledger.claim_warning(cap):
                text = f"{cap.spent / cap.limit:.0%} of {cap.title} is spent: {cap.standing}."
                log("budget", text)
                self._runtime.delivery.tell_owners(text)

    async def raise_clicked(self, click: Interaction) -> None:
        """The button names the new limit, so a second click changes nothing."""
        key, _, limit = click.argument.rpartition(":")
        if (cap := next((cap for cap in self._ledger.caps() if cap.key == key), None)) is None:
            raise CounselError("That budget no longer applies: its day or month is over, or it was removed.")
        self._ledger.raise_cap(cap, float(limit))
        self._runtime.poke()
        change = f"raised {cap.title} to {dollars(max(cap.limit, float(limit)))} for {cap.period.words}"
        self._runtime.signals.emit(Acted(click.user_id, click.user_name, "raised a budget", change))
        log("budget", f"{click.user_name} {change}", user_id=click.user_id)
        await click.update(f"{click.message_text}\n{markup.person(click.user_id)} {change}.")

    async def cost(self, interaction: Interaction) -> None:
        if interaction.user_id not in self._runtime.config.team.owners:
            await interaction.reply(self._own_cost(await self._runtime.people.asker_of(interaction)))
            return
        cap = self._ledger.reached()
        await interaction.reply("\n".join(self._cost_lines()), components=_raise_button(cap) if cap else ())

    def _own_cost(self, asker: Asker) -> str:
        spent, limit = (
            self._ledger.today_by_asker().get(asker.id, 0),
            self._runtime.people.rights(asker).daily_usd,
        )
        of_cap = f" of your {dollars(limit)}" if limit else ""
        return f"Your work has cost {dollars(spent)}{of_cap} today, across all agents of this host."

    def _cost_lines(self) -> Iterator[str]:
        ledger, recent = self._ledger, self._ledger.rows(_CHART_DAYS)
        yield (
            "I have spent "
            + " and ".join(f"{dollars(ledger.spent(p))} {p.words}" for p in ledger.periods)
            + "."
        )
        yield from (f"- {cap.title.capitalize()}: {cap.standing}" for cap in ledger.caps())
        if recent:
            days = costs.last_days(date.fromisoformat(ledger.today), _CHART_DAYS)
            by_day = {day[5:]: costs.total(recent, day) for day in days}
            chart = costs.bars(by_day, _CHART_WIDTH)
            yield from [
                "```",
                *(f"{day} {dollars(usd):>8} {chart[day]}" for day, usd in by_day.items()),
                "```",
            ]
            causes = (f"{cause} {dollars(usd)}" for cause, usd in costs.totals_by(recent, "cause").items())
            yield f"By cause: {', '.join(causes)}"
        if by_asker := list(ledger.today_by_asker().items())[:_MOST_PEOPLE]:
            people = (
                f"{markup.person(id_) if is_person(id_) else id_} {dollars(usd)}" for id_, usd in by_asker
            )
            yield f"By person, today and for all agents: {', '.join(people)}"
        if savings := self._runtime.plugs.control.get("savings"):
            with savings as report:
                yield from report()["lines"]

    def _repeat_for_owners(self, event: ChunkSettled) -> None:
        """A button in somebody's DM, or in a terminal, is of no use to an owner."""
        runtime, chat_id = self._runtime, event.chunk.chat_id
        if not (event.key and event.key.startswith(f"hold:{PREFIX}:")):
            return
        is_in_server = runtime.chat.directory.channel_name(chat_id)
        if not is_in_server and (hold := self.hold()):
            runtime.delivery.notice(
                runtime.config.agent.home_channel, hold.notice, key=hold.key, components=hold.components
            )


def _raise_button(cap: Cap) -> tuple[Row, ...]:
    return rows(Button(f"Raise to {dollars(cap.offer)}", f"{PREFIX}:{cap.key}:{cap.offer}", "primary"))
