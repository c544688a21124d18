"""`open_thread`: long work goes on in a new thread, with a copy of the channel's session."""

from dataclasses import dataclass

from counsel.claude.hooks import denial
from counsel.claude.spec import MCP_PREFIX
from counsel.core.envelope import note, shorten
from counsel.core.errors import CounselError, Refused
from counsel.core.sessions import SessionKind
from counsel.core.sources import Source
from counsel.core.splitting import fit
from counsel.core.types import NOTICE_MARK, ChatKind, Hold, Json, Wake
from counsel.runtime.events import TurnEnded
from counsel.runtime.runtime import Runtime
from counsel.runtime.tools import Caller
from counsel.runtime.turn import CallSite, Outcome, Turn
from counsel.store.inbox import Entry, State

_KEY = "thread:"
_LONGEST_TITLE = 100  # Discord's limit
_OPENING = Hold("the turn that opened its thread has yet to end")
_MOVED = "The work continues in <#{}>, where you are woken next. Do no more here: end with NO_REPLY."
_GO_ON = (
    "You opened this thread for the work below. Do it now, and answer here. "
    "The channel has a session of its own again."
)


@dataclass
class _Moved:
    thread_id: str = ""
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
        opened = self._opened_by(turn.earlier_tries)
        thread_id = opened[0].wake.chat_id if opened else await self._open(turn, title)
        moved = turn.state(_Moved)
        moved.thread_id, moved.wakes = thread_id, len(turn.wakes)
        turn.reacted(turn.chat_id)
        return _MOVED.format(thread_id)

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        if site.turn is None or (moved := site.turn.state(_Moved)).wakes != len(site.turn.wakes):
            return None
        tool = self._runtime.tools.get(event["tool_name"].removeprefix(MCP_PREFIX))
        is_work = tool is None or tool.is_work
        return denial(_MOVED.format(moved.thread_id)) if is_work and not event.get("agent_id") else None

    def hold(self, wake: Wake) -> Hold | None:
        """Nothing runs in the thread before it has its copy of the session."""
        entry = self._runtime.inbox.get(_KEY + wake.chat_id)
        is_waiting = entry and entry.state is State.WAITING
        return _OPENING if entry and is_waiting and self._goes_on(entry.wake.data["opened_by_turn"]) else None

    def turn_ended(self, event: TurnEnded) -> None:
        runtime, turn = self._runtime, event.turn
        if not (turn.state(_Moved).thread_id or turn.earlier_tries) or self._goes_on(turn.id):
            return
        for entry in self._opened_by({turn.id, *turn.earlier_tries}):
            session = runtime.sessions.get(entry.wake.conversation)
            if event.outcome is not Outcome.DONE:
                runtime.inbox.drop([entry], "the turn that opened its thread did not finish")
            elif session and session.audience == turn.audience:
                runtime.conversation(session).history.continue_from(
                    runtime.conversation(turn.session).history
                )
        runtime.poke()

    async def _open(self, turn: Turn, title: str) -> str:
        runtime = self._runtime
        try:
            thread_id = await runtime.directory.open_thread(turn.chat_id, title, NOTICE_MARK + title)
        except Refused as error:
            raise CounselError(f"No thread could be opened. {error}. Carry on here.") from None
        await runtime.audiences.learn(thread_id)
        asked = next((wake for wake in reversed(turn.wakes) if wake.addressed), turn.wakes[-1])
        wake = Wake(
            _KEY + thread_id,
            thread_id,
            f"{title}\n{shorten(asked.text, 500)}",
            Source.PERSON if asked.source is Source.APPROVAL else asked.source,
            addressed=True,
            user_id=asked.user_id,
            conversation=runtime.sessions.open(SessionKind.CHAT, thread_id, thread_id).key,
            origin=turn.audience.key,
            meta={key: value for key, value in asked.meta.items() if key in ("user", "user_id", "is_owner")},
            background=note(_GO_ON),
            data={"opened_by_turn": turn.id},
        )
        with runtime.db.transaction():
            runtime.submit(wake, "the agent moved its work to this thread")
            runtime.delivery.notice(turn.chat_id, f"I continue in <#{thread_id}>.", silent=True)
            if turn.askers:  # a mention makes them members of the thread
                people = " ".join(f"<@{user_id}>" for user_id in turn.askers)
                runtime.delivery.notice(thread_id, f"For {people}.", silent=True)
        return thread_id

    def _opened_by(self, turn_ids: set[int]) -> list[Entry]:
        waiting = self._runtime.inbox.in_state(State.WAITING) if turn_ids else []
        return [entry for entry in waiting if entry.wake.data.get("opened_by_turn") in turn_ids]

    def _goes_on(self, turn_id: int) -> bool:
        """Whether that turn is running, or will be tried again."""
        sql = (
            "SELECT 1 FROM turns WHERE id = ?1 AND outcome IS NULL UNION ALL SELECT 1 FROM deliveries"
            " JOIN inbox ON id = inbox_id WHERE turn_id = ?1 AND state IN ('waiting', 'claimed')"
        )
        return bool(self._runtime.db.one(sql, turn_id))


def setup(runtime: Runtime) -> None:
    threads = Threads(runtime)
    runtime.tools.add(threads.open_thread, everyday=True, is_work=False)
    runtime.plugs.admission.add("new thread", threads.hold, 16)
    runtime.plugs.claude_hook("PreToolUse").add("moved to a thread", threads.before_tool, 20)
    runtime.events.on(TurnEnded, threads.turn_ended)
