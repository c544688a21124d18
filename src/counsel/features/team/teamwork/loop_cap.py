"""Counts the turns that bots cause for each piece of work, and holds their messages past `max_bot_turns`."""

import json
import zlib
from dataclasses import asdict, dataclass, field
from pathlib import Path

from counsel.chat.interaction import Interaction
from counsel.control.records import FeatureStatus
from counsel.core import clock, markup
from counsel.core.components import Button, rows
from counsel.core.limits import KEEP_RECORDS
from counsel.core.routing import Sender
from counsel.core.sources import Source
from counsel.core.tasks import ENDED
from counsel.core.types import NOTICE_MARK, Hold, Wake
from counsel.features.team.teamwork.bot_turns import Count
from counsel.runtime.interactions import Who
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, EntryChanged, HandedOver, MessageSeen
from counsel.store.inbox import State

_STORED_AS = "bot_turns"
_CONTINUED = "bot-turns:continued"  # the id of a disabled button, by which teammates know the notice
_PASSED_ON = "tasks that are passed on"


@dataclass
class _Counted:
    at_chunks: dict[str, int] = field(default_factory=dict)  # how much the turn had posted, by piece of work


class LoopCap:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        stored = runtime.db.get(_STORED_AS, {})
        self._round: int = stored.get("round", 0)  # each has its own notice and button
        self._chat_id: str = stored.get("chat_id", "")  # of the latest turn

    def highest(self) -> int:
        return self._runtime.db.value("SELECT max(json_extract(count, '$.turns')) FROM bot_turns") or 0

    def admit(self, wake: Wake) -> Hold | None:
        runtime = self._runtime
        if not wake.source.counts_as_bot_turn:
            return None
        count, task = self._count(self._work_of(wake)), _finished_task(wake)
        if count.allows(task, runtime.config.agent.max_bot_turns):
            return None
        if (entry := runtime.inbox.get(wake.key)) and entry.deliveries:  # its turn is counted already
            return None
        owners = runtime.config.team.owner_mentions
        turns = len(count.finished) if count.is_progress(task) else count.turns
        return Hold(
            f"bots have caused {turns} turns in a row (`max_bot_turns`)",
            notice=f"{owners} Bots have woken me {turns} times for this since a person last did, so I am "
            "holding their messages. Press Continue, or write to me.",
            key=f"bot-turns:{self._round}",
            components=rows(Button("Continue", f"bot-turns:{self._round}", "primary")),
            lets_others_pass="task_state" in wake.meta,  # news of other tasks comes to the same chat
        )

    def handed_over(self, event: HandedOver) -> None:
        """Two agents can also loop inside one turn each, so what joins after the agent spoke counts too."""
        turn, counted = event.turn, event.turn.state(_Counted).at_chunks
        for wake in (entry.wake for entry in event.entries if entry.deliveries == 1):
            if wake.source in (Source.EVENT, Source.WATCH, Source.GOAL):
                self._store(wake.chat_id, self._count(wake.chat_id).after_new_work())
            if not wake.source.counts_as_bot_turn:
                continue
            work, task = self._work_of(wake), _finished_task(wake)
            count, spoken = self._count(work), len(self._runtime.outbox.of_turns([turn.id]))
            if count.is_progress(task):
                self._runtime.db.execute("DELETE FROM bot_turns WHERE work = ?", _PASSED_ON)
                self._runtime.poke()
            elif counted.get(work) == spoken:
                continue
            counted[work], self._chat_id = spoken, turn.chat_id
            self._store(work, count.after_bot_turn(task))

    def entry_changed(self, event: EntryChanged) -> None:
        entry, wake = event.entry, event.entry.wake
        has_arrived = entry.state in (State.WAITING, State.DONE) and not entry.deliveries
        if has_arrived and (
            (wake.source is Source.PERSON and wake.addressed) or wake.data.get("resets_bot_turns")
        ):
            self.reset()

    async def clicked(self, interaction: Interaction) -> None:
        await self._runtime.people.require_full(interaction, "continue held work")
        if interaction.argument != str(self._round):
            await interaction.update()
            await interaction.reply("That hold is over already.")
            return
        by = interaction.user_id, interaction.user_name
        self._runtime.signals.emit(Acted(*by, "continued held work", chat_id=interaction.chat_id))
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
        is_from_partner = event.verdict.sender is Sender.TEAMMATE and message.chat.id == self._chat_id
        is_continue = message.answers_a_click and _CONTINUED in message.button_ids
        if event.live and is_from_partner and is_continue:
            self.reset()

    def reset(self) -> None:
        if self._runtime.db.execute("DELETE FROM bot_turns").rowcount:
            self._round, self._chat_id = self._round + 1, ""
            self._runtime.db.put(_STORED_AS, {"round": self._round})
            self._runtime.poke()

    def _work_of(self, wake: Wake) -> str:
        """A piece of work is a chat or a task. Tasks that go round in a circle have a new thread each."""
        if wake.data.get("opens_task") and self._has_passed_a_task_on():
            return _PASSED_ON
        is_about_open_task = "task_chat_id" in wake.meta and wake.meta["task_state"] not in ENDED
        return wake.meta["task_chat_id"] if is_about_open_task else wake.chat_id

    def _has_passed_a_task_on(self) -> bool:
        plug = self._runtime.plugs.status.get("tasks")
        tasks = plug.function()["tasks"] if plug else []
        taken = {task["thread_id"] for task in tasks if task["direction"] == "from"}
        return any(task["direction"] == "to" and task["chat_id"] in taken for task in tasks)

    def _count(self, work: str) -> Count:
        stored = json.loads(
            self._runtime.db.value("SELECT count FROM bot_turns WHERE work = ?", work) or "{}"
        )
        return Count(**stored | {"finished": tuple(stored.get("finished", ()))})

    def _store(self, work: str, count: Count) -> None:
        db, now = self._runtime.db, clock.now()
        # A count at the cap is kept, since time alone must not end a hold.
        sql = "DELETE FROM bot_turns WHERE counted_at < ? AND json_extract(count, '$.turns') < ?"
        db.execute(sql, now - KEEP_RECORDS, self._runtime.config.agent.max_bot_turns)
        db.execute("REPLACE INTO bot_turns VALUES (?, ?, ?)", work, json.dumps(asdict(count)), now)
        db.put(_STORED_AS, {"round": self._round, "chat_id": self._chat_id})


def _finished_task(wake: Wake) -> str | None:
    """A digest of the task whose result the wake brings."""
    is_result = wake.meta.get("task_state") == "done"
    return f"{zlib.crc32(wake.meta['task'].encode(errors='replace')):x}" if is_result else None


def setup(runtime: Runtime) -> None:
    runtime.db.migrate("teamwork", Path(__file__).with_name("migrations"))
    cap = LoopCap(runtime)
    runtime.plugs.admission.add(HoldKind.BOT_TURNS, cap.admit)
    runtime.signals.on(HandedOver, cap.handed_over)
    runtime.signals.on(EntryChanged, cap.entry_changed)
    runtime.signals.on(MessageSeen, cap.message_seen)
    runtime.interactions.component("bot-turns", cap.clicked, who=Who.LISTED)
    runtime.plugs.status.add("bot turns", lambda: FeatureStatus(bot_turns=cap.highest()))
    runtime.plugs.control.add("bot_turns_reset", cap.reset)
