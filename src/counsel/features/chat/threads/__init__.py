"""`open_thread`: long work goes on in a new thread, with a copy of the channel's session."""

from dataclasses import dataclass, replace

from counsel.claude.hooks import denial
from counsel.claude.spec import MCP_PREFIX
from counsel.core import markup
from counsel.core.answers import Phase
from counsel.core.askers import Asker
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.sessions import Session, SessionKind
from counsel.core.sources import Source
from counsel.core.splitting import fit
from counsel.core.types import NOTICE_MARK, ChatKind, Hold, Json, Wake
from counsel.runtime.order import HoldKind
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import TurnEnded
from counsel.runtime.thread_opener import Opening
from counsel.runtime.tools import Caller
from counsel.runtime.turn import CallSite, Outcome, Turn
from counsel.store.inbox import Entry, State

_KEY = "thread:"
_PURPOSE = "long work"
_LONGEST_TITLE = 100
_OPENING = Hold("the turn that opened its thread has yet to end")
_MOVED = "The work continues in {}, where you are woken next. Do no more here: end with NO_REPLY."
_LATER = "a thread that opens when the connection is back"
_GO_ON = (
    "You opened this thread for this work. Do it now, and answer here. "
    "The channel has a session of its own again."
)


@dataclass
class _Moved:
    place: str = ""
    wakes: int = 0  # a message that joins the turn later is other work


class Threads:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    async def open_thread(self, caller: Caller, title: str) -> str:
        """Continue long work in a new thread, with your context, to free this channel. End your turn."""
        runtime, turn = self._runtime, caller.turn
        if (
            turn is None
            or turn.by_terminal
            or turn.chat_kind is not ChatKind.CHANNEL
            or not turn.session.is_chat
        ):
            raise CounselError("Only work in a channel can move to a thread. Carry on here.")
        title = fit(" ".join(runtime.redactor.mask(title).split()), _LONGEST_TITLE)
        if not title:
            raise CounselError("Give the thread a short title.")
        # A turn that is run again after a crash asks again.
        if opened := self._opened_by(turn.earlier_tries):
            thread_id: str | None = opened[0].wake.chat_id
        else:
            thread_id = None if self._awaited_by(turn) else await self._open(turn, title)
        moved = turn.state(_Moved)
        moved.place, moved.wakes = markup.chat(thread_id) if thread_id else _LATER, len(turn.wakes)
        turn.reacted(turn.chat_id)
        return _MOVED.format(moved.place)

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        if site.turn is None or (moved := site.turn.state(_Moved)).wakes != len(site.turn.wakes):
            return None
        tool = self._runtime.tools.get(event["tool_name"].removeprefix(MCP_PREFIX))
        is_work = tool is None or tool.is_work
        return denial(_MOVED.format(moved.place)) if is_work and not event.get("agent_id") else None

    def hold(self, wake: Wake) -> Hold | None:
        """Nothing runs in the thread before it has its copy of the session."""
        entry = self._runtime.inbox.get(_KEY + wake.chat_id)
        is_waiting = entry and entry.state is State.WAITING
        return (
            _OPENING
            if entry and is_waiting and self._runtime.turn_log.goes_on(entry.wake.data["opened_by_turn"])
            else None
        )

    def turn_ended(self, event: TurnEnded) -> None:
        runtime, turn = self._runtime, event.turn
        if not (turn.state(_Moved).place or turn.earlier_tries) or self._runtime.turn_log.goes_on(turn.id):
            return
        opened = self._opened_by({turn.id, *turn.earlier_tries})
        if event.outcome is Outcome.DONE or turn.answer.phase is Phase.CONCLUDED:
            for entry in opened:
                self._copy_session(turn.conversation, runtime.sessions.get(entry.wake.conversation))
        else:
            runtime.inbox.drop(opened, "the turn that opened its thread did not finish")
            for opening in self._awaited_by(turn):
                runtime.thread_opener.cancel(opening)
        runtime.poke()

    def opened(self, thread_id: str, data: Json, _turn: Turn | None) -> None:
        runtime = self._runtime
        session = runtime.sessions.open(SessionKind.CHAT, thread_id, thread_id)
        wake = _wake(_KEY + thread_id, thread_id, session.key, _GO_ON, data)
        if not self._runtime.turn_log.goes_on(data["turn"]):
            self._copy_session(data["conversation"], session)
        runtime.submit(wake, "the agent moved its work to this thread")
        runtime.delivery.notice(data["chat_id"], f"I continue in {markup.chat(thread_id)}.", silent=True)
        if data["askers"]:  # a mention makes them members of the thread
            people = " ".join(markup.person(user_id) for user_id in data["askers"])
            runtime.delivery.notice(thread_id, f"For {people}.", silent=True)

    def failed(self, error: Refused, data: Json) -> None:
        advice = f"The thread for this work could not be opened. {error}. Do the work here."
        wake = _wake(f"no-thread:{data['turn']}", data["chat_id"], data["conversation"], advice, data)
        self._runtime.submit(replace(wake, data={}), "its thread could not be opened")

    async def _open(self, turn: Turn, title: str) -> str | None:
        asked = next((wake for wake in reversed(turn.wakes) if wake.addressed), turn.wakes[-1])
        data = {
            "turn": turn.id,
            "chat_id": turn.chat_id,
            "conversation": turn.conversation,
            "origin": turn.audience.key,
            "askers": turn.askers,
            # A message is fetched again, so that no copy outlives its deletion.
            "text": title if asked.is_message else f"{title}\n{shorten(asked.text, 500)}",
            "points_at": [f"{asked.chat_id}/{asked.key}"] if asked.is_message else [],
            "cause": (Source.PERSON if asked.source is Source.APPROVAL else asked.source).cause,
            "user_id": asked.user_id,
            "asker": asked.asker.to_json(),
            "meta": {key: asked.meta[key] for key in ("user", "user_id", "is_owner") if key in asked.meta},
        }
        opening = Opening(_PURPOSE, [turn.chat_id], title, NOTICE_MARK + title, data)
        try:
            return await self._runtime.thread_opener.open(opening, turn)
        except Refused as error:
            raise CounselError(f"No thread could be opened. {error}. Carry on here.") from None

    def _copy_session(self, source_key: str, target: Session | None) -> None:
        runtime = self._runtime
        if target and (source := runtime.sessions.get(source_key)) and source.audience == target.audience:
            runtime.conversation(target).continue_from(runtime.conversation(source))

    def _awaited_by(self, turn: Turn) -> list[Opening]:
        tries = {turn.id, *turn.earlier_tries}
        return [
            found for found in self._runtime.thread_opener.waiting(_PURPOSE) if found.data["turn"] in tries
        ]

    def _opened_by(self, turn_ids: set[int]) -> list[Entry]:
        waiting = self._runtime.inbox.in_state(State.WAITING) if turn_ids else []
        return [entry for entry in waiting if entry.wake.data.get("opened_by_turn") in turn_ids]


def _wake(key: str, chat_id: str, conversation: str, advice: str, data: Json) -> Wake:
    asker = Asker.from_json(data.get("asker"))
    if asker.chat_id == data["chat_id"] != chat_id:
        asker = replace(asker, chat_id=chat_id, message_id="")
    return Wake(
        key,
        chat_id,
        data["text"],
        Source.named(data["cause"]),
        addressed=True,
        user_id=data["user_id"],
        asker=asker,
        conversation=conversation,
        origin=data["origin"],
        meta={**data["meta"], "note": advice},
        points_at=tuple(data["points_at"]),
        data={"opened_by_turn": data["turn"]},
    )


def setup(runtime: Runtime) -> None:
    threads = runtime.thread_opener.purposes[_PURPOSE] = Threads(runtime)
    runtime.tools.add(threads.open_thread, everyday=True, is_work=False, is_repeatable=True)
    runtime.plugs.admission.add(HoldKind.NEW_THREAD, threads.hold)
    runtime.plugs.claude_hook("PreToolUse").add("moved to a thread", threads.before_tool)
    runtime.signals.on(TurnEnded, threads.turn_ended)
