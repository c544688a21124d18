"""Stopping a turn, pausing an agent and halting the team. A pause and a halt outlive a restart."""

from typing import Annotated

from counsel.chat.interaction import Interaction
from counsel.control.records import FeatureStatus
from counsel.core import clock
from counsel.core.askers import OPERATOR
from counsel.core.components import Button, rows
from counsel.core.errors import CounselError
from counsel.core.log import log
from counsel.core.types import Hold, Json, Wake
from counsel.runtime.background_work import WorkStopped
from counsel.runtime.board import Board, BoardChanged
from counsel.runtime.conversation import Conversation
from counsel.runtime.interactions import Who
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import Acted
from counsel.store.inbox import State

_RESTART_HOLD_SECONDS = 15.0
_RESUME_AGENT = rows(Button("Resume", "resume:agent", "primary"))
_RESUME_TEAM = rows(Button("Resume the team", "resume:all", "primary"))


class Brakes:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self._board = Board(runtime.config.paths)
        self._pause: Json | None = runtime.db.get("paused")
        self._restarts_until = 0.0
        plugs = runtime.plugs
        plugs.admission.add(HoldKind.RESTART, self._restart_hold)
        plugs.admission.add(HoldKind.PAUSE, self._hold)
        plugs.services.add("board", lambda: self._board.listen(runtime.config.name, self._look_at_board))
        runtime.interactions.component("resume", self.resume, who=Who.OWNER)
        runtime.interactions.component("stop", self._stop_clicked, who=Who.LISTED)
        plugs.status.add("brakes", self._status)
        plugs.control.add("halt", self._halt)
        plugs.control.add("resume_team", self._resume_team)
        plugs.control.add("unpause", self._unpause)
        plugs.control.add("pause", self._pause_by)
        plugs.control.add("stop", self._stop_by)
        plugs.control.add("hold_for_restart", self._hold_for_restart)

    def _threads_that_answer(self, channel_id: str, chat_ids: list[str]) -> list[str]:
        """Where a channel's messages are answered in threads, the channel's work is in those threads."""
        runtime = self._runtime
        chats = filter(None, map(runtime.audiences.chat, chat_ids))
        is_custom = runtime.chat.can(channel_id).answer_in_threads
        return [chat.id for chat in chats if is_custom and chat.parent_id == channel_id]

    def _status(self) -> FeatureStatus:
        return {"paused": self._pause is not None, "halted": self._board.halted() is not None}

    async def stop(
        self,
        interaction: Interaction,
        all_: Annotated[bool, "Halt the whole team until it is resumed"] = False,
        everything: Annotated[bool, "Stop this agent's work in every chat"] = False,
    ) -> None:
        runtime, chat_id = self._runtime, interaction.chat_id
        is_owner = interaction.user_id in runtime.config.team.owners
        if (all_ or everything) and not is_owner:
            raise CounselError(f"Only an owner can {'halt the team' if all_ else 'stop other chats'}.")
        if all_:
            self._halt(interaction.user_name, interaction.user_id)
            text = "Halted every agent on this host. Messages are kept until the team is resumed."
            await interaction.reply(text, components=_RESUME_TEAM)
            return
        reason, here = f"stopped by {interaction.user_name}", runtime.sessions.for_chat(chat_id)
        busy = [conversation for conversation in runtime.conversations.values() if conversation.is_busy]
        chats = {chat_id, *self._threads_that_answer(chat_id, [c.session.chat_id for c in busy])}
        stopped = [c for c in busy if everything or c.session == here or c.session.chat_id in chats]
        # Between two tries at a failing turn, nothing runs, and its messages wait.
        waiting = (
            runtime.inbox.in_state(State.WAITING) if everything else [*runtime.inbox.waiting_in(chat_id)]
        )
        between_tries = [entry for entry in waiting if entry.deliveries]
        own = [entry for entry in between_tries if entry.wake.asker.id == interaction.user_id]
        if own != between_tries and (stopped or own) and not await runtime.people.is_approver(interaction):
            between_tries = own  # another's work may wait all day for their budget, and goes on waiting
        askers = [*(asker for c in stopped for asker in c.askers), *(e.wake.asker for e in between_tries)]
        await runtime.people.require_say_over(interaction, askers, "stop it")
        for conversation in stopped:
            self._stop(conversation, interaction.user_name, interaction.user_id)
        for entry in runtime.inbox.drop(between_tries, reason):
            by, wake = (interaction.user_id, interaction.user_name), entry.wake
            runtime.signals.emit(Acted(*by, "stopped a turn", f"of {wake.asker.name}", wake.chat_id))
        _tell_others(runtime, [entry.wake for entry in between_tries], reason, interaction.user_id)
        runtime.outage.reconsider()
        runtime.poke()
        text = "Stopped." if stopped or between_tries else "Nothing was running."
        if is_owner and len(busy) > len(stopped):
            text += f" Other chats are at work; `/{runtime.config.name} stop everything:True` stops them."
        if left := len(waiting) - len(between_tries):
            text += f" Messages still waiting: {left}."
        await interaction.reply(text)

    async def pause(self, interaction: Interaction) -> None:
        runtime = self._runtime
        self._pause_by(interaction.user_name, interaction.user_id)
        text = "Paused. Messages are kept until I am resumed."
        if any(conversation.turn for conversation in runtime.conversations.values()):
            text += (
                f" The running turn waits too, after its current step; `/{runtime.config.name} stop` ends it."
            )
        await interaction.reply(text, components=_RESUME_AGENT)

    async def resume(
        self, interaction: Interaction, all_: Annotated[bool, "End the halt, and not the pause"] = False
    ) -> None:
        # Typed at an agent that has no pause of its own, it can only mean the halt.
        can_only_mean_team = interaction.subcommand and not self._pause and self._board.halted()
        self._runtime.outage.try_now()
        by = interaction.user_name, interaction.user_id
        if can_only_mean_team or all_ or interaction.argument == "all":
            text = "The team is resumed." if self._resume_team(*by) else "The team was not halted."
        else:
            text = "Resumed." if self._unpause(*by) else "I was not paused."
        if hold := self._hold():
            await interaction.reply(f"{text} But {hold.reason}.", components=hold.components)
        elif interaction.message_id:
            await interaction.update(f"{interaction.message_text}\n{text}")
        else:
            await interaction.reply(text)

    async def _stop_clicked(self, click: Interaction) -> None:
        """The button `stop:TURN` ends that turn and no later one."""
        conversations = self._runtime.conversations.values()
        running = next((c for c in conversations if c.turn and str(c.turn.id) == click.argument), None)
        if running is None:
            raise CounselError("That turn has ended already.")
        turn = running.turn
        await self._runtime.people.require_say_over(click, running.askers, "stop it")
        if running.turn is turn:
            self._stop(running, click.user_name, click.user_id)
        await click.reply("Stopped.")

    def _stop(self, conversation: Conversation, by: str, by_id: str) -> None:
        names = ", ".join(dict.fromkeys(asker.name for asker in conversation.askers))
        self._runtime.signals.emit(
            Acted(by_id, by, "stopped a turn", f"of {names}", conversation.chat_at_work)
        )
        cut_off(self._runtime, conversation, f"stopped by {by}", by_id)

    def _resume_team(self, by: str = OPERATOR.name, by_id: str = OPERATOR.id) -> bool:
        if was_halted := self._board.resume():
            self._runtime.signals.emit(Acted(by_id, by, "resumed the team"))
        return was_halted

    def _hold(self, _wake: Wake | None = None) -> Hold | None:
        if halt := self._board.halted():
            notice = f"The team was halted by {halt['by']}. Messages are kept until an owner resumes it."
            return Hold("the team is halted", notice, f"halt:{halt['at']}", components=_RESUME_TEAM)
        if pause := self._pause:
            notice = f"I was paused by {pause['by']}. Messages are kept until an owner resumes me."
            return Hold("the agent is paused", notice, f"pause:{pause['at']}", components=_RESUME_AGENT)
        return None

    def _hold_for_restart(self) -> bool:
        """No turn starts for a few seconds. True if one is still running."""
        self._restarts_until = clock.now() + _RESTART_HOLD_SECONDS
        return any(conversation.turn for conversation in self._runtime.conversations.values())

    def _restart_hold(self, _wake: Wake) -> Hold | None:
        if 0 < self._restarts_until - clock.now() <= _RESTART_HOLD_SECONDS:
            return Hold("the agent is about to restart", until=self._restarts_until)
        return None

    def _halt(self, by: str, by_id: str = OPERATOR.id) -> None:
        self._board.halt(by)
        self._runtime.signals.emit(Acted(by_id, by, "halted the team"))
        log("halt", f"{by} halted the team")
        self._look_at_board()

    def _pause_by(self, by: str, by_id: str = OPERATOR.id) -> None:
        self._runtime.signals.emit(Acted(by_id, by, "paused the agent"))
        self._set_pause(self._pause or {"by": by, "at": clock.now()})

    def _stop_by(self, by: str, by_id: str = OPERATOR.id, turn_id: int | None = None) -> bool:
        """End the work of every conversation, or only that turn. False if none was running."""
        busy = [conversation for conversation in self._runtime.conversations.values() if conversation.is_busy]
        busy = [each for each in busy if turn_id is None or (each.turn and each.turn.id == turn_id)]
        for conversation in busy:
            self._stop(conversation, by, by_id)
        return bool(busy)

    def _unpause(self, by: str = OPERATOR.name, by_id: str = OPERATOR.id) -> bool:
        if was_paused := self._pause is not None:
            self._runtime.signals.emit(Acted(by_id, by, "resumed the agent"))
        self._set_pause(None)
        self._runtime.outage.try_now()
        return was_paused

    def _set_pause(self, pause: Json | None) -> None:
        self._pause = pause
        self._runtime.db.put("paused", pause)
        self._runtime.signals.emit(BoardChanged())
        self._runtime.poke()

    def _look_at_board(self) -> None:
        runtime = self._runtime
        if halt := self._board.halted():
            for conversation in list(runtime.conversations.values()):
                cut_off(runtime, conversation, f"the team was halted by {halt['by']}")
        runtime.signals.emit(BoardChanged())
        runtime.poke()


def cut_off(runtime: Runtime, conversation: Conversation, reason: str, by: str | None = None) -> None:
    """Anyone else who waits for the turn's answer is told why none comes."""
    turn = conversation.turn
    runtime.signals.emit(WorkStopped(frozenset(conversation.background.chats), reason))
    if conversation.stop(reason):
        note = f"Your last turn was cut off ({reason}). Do not take it up again unless asked."
        runtime.notes.add(note, conversation.key)
    if turn:
        _tell_others(runtime, turn.wakes, reason, by)


def _tell_others(runtime: Runtime, wakes: list[Wake], reason: str, by: str | None) -> None:
    for chat_id in {wake.chat_id for wake in wakes if wake.addressed and wake.asker.id != by}:
        runtime.delivery.notice(chat_id, f"I did not finish this: {reason}.")
