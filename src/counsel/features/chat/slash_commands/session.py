"""`new`, `compact` and `model`."""

import re
from dataclasses import dataclass
from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Other
from counsel.control.records import FeatureStatus
from counsel.core.components import NOBODY
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.core.sources import Source
from counsel.core.types import Wake
from counsel.features.chat.slash_commands.brakes import cut_off
from counsel.runtime.conversation import Conversation
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted, Reloaded, TurnEnded, TurnStep
from counsel.runtime.turn import Outcome

_COMPACT = "compact"
# Aliases, ids such as `sonnet[1m]`, and the cloud providers' longer names.
_MODEL = re.compile(r"[A-Za-z0-9][\w.:/@\[\]-]{0,199}", re.ASCII)


@dataclass
class _Compaction:
    has_happened: bool = False


class Sessions:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        runtime.plugs.session_setup.add("model", self._choose_model)
        runtime.plugs.status.add("model", lambda: FeatureStatus(model=self._model()))
        runtime.signals.on(Reloaded, self._forget_outdated_choice)
        runtime.signals.on(TurnStep, self._note_compaction)
        runtime.signals.on(TurnEnded, self._report_compaction)

    async def new(self, interaction: Interaction) -> None:
        conversation = self._conversation_of(interaction.chat_id)
        action = "start a new conversation while it runs"
        await self._runtime.people.require_say_over(interaction, conversation.askers, action)
        by_id, by, chat_id = interaction.user_id, interaction.user_name, interaction.chat_id
        reason = f"{by} started a new conversation"
        was_fresh = conversation.is_fresh
        cut_off(self._runtime, conversation, reason, by_id)
        conversation.start_afresh(reason)
        self._runtime.signals.emit(Acted(by_id, by, "started a new conversation", chat_id=chat_id))
        if not (was_fresh or interaction.is_in_dm):  # the others who write here lose their context too
            self._runtime.delivery.notice(chat_id, f"{reason}.", silent=True, pings=NOBODY)
        await interaction.reply("The next message starts a fresh conversation. My memory and files stay.")

    async def compact(self, interaction: Interaction) -> None:
        runtime, conversation = self._runtime, self._conversation_of(interaction.chat_id)
        if conversation.is_fresh:
            raise CounselError("There is nothing to compact yet.")
        wake = Wake(
            key=f"{_COMPACT}:{interaction.id}",
            chat_id=interaction.chat_id,
            text="/compact",
            source=Source.COMPACT,
            user_id=interaction.user_id,
            asker=await runtime.people.asker_of(interaction),
            conversation=conversation.key,
            is_command=True,
        )
        when = " after the running turn" if conversation.turn else ""
        if hold := runtime.wakes.admit(wake):
            when = f" later, since {hold.reason}"
        runtime.submit(wake, "a slash command")
        await interaction.reply(f"I will compact the conversation{when}, and say here when it is done.")

    async def model(
        self, interaction: Interaction, name: Annotated[str, "Such as sonnet or opus, or default"] = ""
    ) -> None:
        runtime, name = self._runtime, name.strip()
        if not name:
            await interaction.reply(f"My model is {self._described()}.")
            return
        if interaction.user_id not in runtime.config.team.owners:
            raise CounselError("Only an owner can change the model.")
        if not _MODEL.fullmatch(name):
            raise CounselError("That is not a model name. Give one such as `sonnet` or `opus`, or `default`.")
        # A phone capitalises the first letter.
        name = name.lower() if name.istitle() or name.startswith("Claude") else name
        choice = {"name": name, "in_place_of": runtime.config.agent.model}
        runtime.db.put("model", None if name == "default" else choice)
        runtime.signals.emit(Acted(interaction.user_id, interaction.user_name, "changed the model", name))
        runtime.outage.try_now()
        runtime.poke()
        await interaction.reply(f"From the next turn my model is {self._described()}.")

    def _model(self) -> str | None:
        choice, configured = self._runtime.db.get("model"), self._runtime.config.agent.model
        return choice["name"] if choice and choice["in_place_of"] == configured else configured

    def _described(self) -> str:
        model, config = self._model(), self._runtime.config
        text = f"`{model}`" if model else "Claude Code's default"
        if model != config.agent.model:
            text += f" (`/{config.name} model name:default` goes back to the configured one)"
        return text

    def _choose_model(self, spec: SessionSpec, _session: Session) -> None:
        spec.model = self._model()

    def _forget_outdated_choice(self, _: Reloaded) -> None:
        """The later change wins, whether it was made in a chat or in the config."""
        if self._model() == self._runtime.config.agent.model:
            self._runtime.db.put("model", None)

    def _conversation_of(self, chat_id: str) -> Conversation:
        if self._runtime.upgrade.is_due:
            raise CounselError("I am still sorting what an earlier version stored. Try again in a minute.")
        return self._runtime.conversation(self._runtime.sessions.for_chat(chat_id))

    def _note_compaction(self, step: TurnStep) -> None:
        if isinstance(step.event, Other) and step.event.subtype == "compact_boundary":
            step.turn.state(_Compaction).has_happened = True

    def _report_compaction(self, event: TurnEnded) -> None:
        turn = event.turn
        if turn.source is Source.COMPACT and event.outcome is Outcome.DONE:
            failure = f"Nothing was compacted. {turn.final_text[:300]}"
            text = "Compacted the conversation." if turn.state(_Compaction).has_happened else failure
            self._runtime.delivery.notice(turn.chat_id, text, silent=True)
