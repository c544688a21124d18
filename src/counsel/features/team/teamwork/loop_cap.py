"""Counts the turns that bots cause, and holds their messages past `max_bot_turns`."""

from dataclasses import asdict, dataclass, replace

from counsel.chat.interaction import Interaction
from counsel.control.records import FeatureStatus
from counsel.core import markup
from counsel.core.components import Button, rows
from counsel.core.log import log
from counsel.core.routing import Sender
from counsel.core.sources import Source
from counsel.core.types import NOTICE_MARK, Hold, Wake
from counsel.runtime.interactions import Who
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import EntryChanged, HandedOver, MessageSeen
from counsel.store.inbox import State

_STORED_AS = "bot_turns"
_CONTINUED = "bot-turns:continued"  # the id of a disabled button, by which teammates know the notice


@dataclass(frozen=True)
class Count:
    turns: int = 0
    round: int = 0  # each has its own notice and button
    chat_id: str = ""  # of the latest turn


@dataclass
class _Counted:
    at_chunks: int | None = None  # how much the turn had posted when it was last counted


class LoopCap:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.count = Count(**runtime.db.get(_STORED_AS, {}))

    def admit(self, wake: Wake) -> Hold | None:
        runtime, count = self._runtime, self.count
        if not wake.source.counts_as_bot_turn or count.turns < runtime.config.agent.max_bot_turns:
            return None
        if (entry := runtime.inbox.get(wake.key)) and entry.deliveries:  # its turn is counted already
            return None
        owners = runtime.config.team.owner_mentions
        return Hold(
            f"bots have caused {count.turns} turns in a row (`max_bot_turns`)",
            notice=f"{owners} Bots have woken me {count.turns} times since a person last did, so I am "
            "holding their messages. Press Continue, or write to me.",
            key=f"bot-turns:{count.round}",
            components=rows(Button("Continue", f"bot-turns:{count.round}", "primary")),
        )

    def handed_over(self, event: HandedOver) -> None:
        """Two agents can also loop inside one turn each, so what joins after the agent spoke counts too."""
        if not any(entry.wake.source.counts_as_bot_turn and entry.deliveries == 1 for entry in event.entries):
            return
        turn = event.turn
        spoken = len(self._runtime.outbox.of_turns([turn.id]))
        if turn.state(_Counted).at_chunks != spoken:
            turn.state(_Counted).at_chunks = spoken
            self._store(replace(self.count, turns=self.count.turns + 1, chat_id=turn.chat_id))

    def entry_changed(self, event: EntryChanged) -> None:
        entry, wake = event.entry, event.entry.wake
        has_arrived = entry.state in (State.WAITING, State.DONE) and not entry.deliveries
        if has_arrived and (
            (wake.source is Source.PERSON and wake.addressed) or wake.data.get("resets_bot_turns")
        ):
            self.reset()

    async def clicked(self, interaction: Interaction) -> None:
        if interaction.argument != str(self.count.round):
            await interaction.update()
            await interaction.reply("That hold is over already.")
            return
        log("bot_turns", "Continue was pressed", user_id=interaction.user_id)
        try:
            await interaction.update()
            text = f"{NOTICE_MARK}Continuing, at the word of {markup.person(interaction.user_id)}."
            sign = rows(Button("Continued", _CONTINUED, is_disabled=True))
            await interaction.reply(text, private=False, components=sign)
        finally:
            self.reset()

    def message_seen(self, event: MessageSeen) -> None:
        """One press is enough for all who were talking there, or the next of them would stop at once."""
        message = event.message
        is_from_partner = event.verdict.sender is Sender.TEAMMATE and message.chat.id == self.count.chat_id
        is_continue = message.answers_a_click and _CONTINUED in message.button_ids
        if event.live and is_from_partner and is_continue:
            self.reset()

    def reset(self) -> None:
        if self.count.turns:
            self._store(Count(round=self.count.round + 1))
            self._runtime.poke()

    def _store(self, count: Count) -> None:
        self._runtime.db.put(_STORED_AS, asdict(count))
        self.count = count


def setup(runtime: Runtime) -> None:
    cap = LoopCap(runtime)
    runtime.plugs.admission.add(HoldKind.BOT_TURNS, cap.admit)
    runtime.signals.on(HandedOver, cap.handed_over)
    runtime.signals.on(EntryChanged, cap.entry_changed)
    runtime.signals.on(MessageSeen, cap.message_seen)
    runtime.interactions.component("bot-turns", cap.clicked, who=Who.LISTED)
    runtime.plugs.status.add("bot turns", lambda: FeatureStatus(bot_turns=cap.count.turns))
    runtime.plugs.control.add("bot_turns_reset", cap.reset)
