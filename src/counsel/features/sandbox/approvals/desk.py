"""The life of a request: shown, waited for, and settled.

An answer goes to the call that still waits for it. If none does, it becomes a wake.
"""

import asyncio
import json
import secrets
import time
from collections import deque
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import dataclass, replace

from counsel.claude.stream import Decision, PermissionRequest
from counsel.control.records import ApprovalInFull, PendingApproval, SavedRule, SettledApproval
from counsel.core import clock, markup
from counsel.core.askers import OPERATOR
from counsel.core.audiences import HIDDEN, TEAM, Audience, may_read
from counsel.core.components import NOBODY
from counsel.core.envelope import shorten
from counsel.core.errors import CounselError, Refused, Unavailable
from counsel.core.limits import DAY, MESSAGE_UNITS
from counsel.core.log import log
from counsel.core.sources import Source
from counsel.core.splitting import fit
from counsel.core.types import Json, Wake
from counsel.features.sandbox.approvals import cards
from counsel.features.sandbox.approvals.overwrites import overwritten_by
from counsel.features.sandbox.approvals.places import Places
from counsel.features.sandbox.approvals.store import PREFIX, Request, Requests, SavedRules
from counsel.runtime.board import Board, BoardChanged
from counsel.runtime.runtime import Runtime
from counsel.runtime.signals import (
    AccessLost,
    Acted,
    ChunkSettled,
    EntryChanged,
    MessageDeleted,
    Ready,
    SortingRecords,
    TurnEnded,
)
from counsel.runtime.turn import CallSite, Outcome, Turn
from counsel.store.inbox import State
from counsel.store.outbox import Chunk

PENDING = Decision(
    allow=False,
    message="Nobody has answered yet, so this did not run. The request stays open, and the answer will wake "
    "you. Do not repeat it or work around it. Say briefly what you are waiting for, and end your turn.",
)
MOST_OPEN = 25
EXPIRES_AFTER = 14 * DAY
_WAIT, _EXPIRY, _EDIT = "approval-wait", "approval-expiry", "approval-edit"


@dataclass(frozen=True)
class Person:
    id: str  # empty for the operator at a terminal
    name: str

    @property
    def mention(self) -> str:
        return markup.person(self.id) if self.id else self.name


@dataclass(frozen=True)
class Waiter:
    answer: asyncio.Future[Decision]
    turn: Turn | None


class Desk:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime
        self.requests, self.rules = Requests(runtime.db), SavedRules(runtime.db)
        self.waiters: dict[str, Waiter] = {}
        self.settled: deque[SettledApproval] = deque(maxlen=MOST_OPEN)  # for pages that still show them
        self._places = Places(runtime)
        runtime.signals.on(SortingRecords, self._sort)
        runtime.timers.on(_WAIT, self._stop_waiting, needs_chat=False)
        runtime.timers.on(_EXPIRY, self._expire)
        runtime.timers.on(_EDIT, self._edit)
        runtime.signals.on(MessageDeleted, self._on_deleted)
        runtime.signals.on(AccessLost, self._on_access_lost)
        runtime.signals.on(Ready, self._on_ready)
        runtime.signals.on(TurnEnded, self._on_turn_ended)
        runtime.signals.on(ChunkSettled, self._on_posted)
        runtime.signals.on(EntryChanged, self._on_entry_changed)

    def audience_of(self, request: Request) -> Audience:
        if request.conversation is None:  # a terminal serves only the team
            return TEAM
        session = self._runtime.sessions.get(request.conversation)
        return session.audience if session and not self._runtime.upgrade.is_due else Audience(request.chat_id)

    def is_awaited_in(self, chat_id: str) -> bool:
        """Whether a request from that chat is open, or its answer has yet to reach the model."""
        queued = (entry.wake for entry in self._runtime.inbox.waiting_in(chat_id))
        is_open = any(request.chat_id == chat_id for request in self.requests.open())
        return is_open or any(wake.source is Source.APPROVAL for wake in queued)

    async def show(self, call: PermissionRequest, site: CallSite) -> Request:
        runtime, now, turn = self._runtime, clock.now(), site.turn
        request = Request(
            secrets.token_hex(8),
            call.tool,
            call.input,
            None if site.by_terminal else site.conversation,
            site.chat_id,
            "",
            site.addressed,
            now,
            asker=site.asker,
            overwrites=await overwritten_by(runtime, call, site.session.audience),
        )
        request, pinged = await self._places.choose(
            request, site.session.audience, turn.askers if turn else []
        )
        if len(self.requests.open()) >= MOST_OPEN:
            raise CounselError(
                f"{MOST_OPEN} requests are open already. Ask an approver to answer them first."
            )
        with runtime.db.transaction():
            self.requests.save(request)
            runtime.timers.set(_EXPIRY, request.id, now + EXPIRES_AFTER)
            self._post_cards(request, pinged)
        self.publish()
        log("approval", f"Asking about {call.tool}", chat_id=request.shown_in, tool=call.tool)
        return request

    async def pass_on(self, request: Request) -> str:
        """To an approver's DM, now that its asker has agreed. Returns that approver."""
        approver, chat_id = await self._places.dm_of_an_approver()
        if self.requests.open_with(request.id) != request:
            raise CounselError("This has been answered or withdrawn already.")
        with self._runtime.db.transaction():
            self.requests.save(request := replace(request, shown_in=chat_id, consent_of=None))
            self._post_cards(request, [approver])
        return approver

    async def show_again_if_deleted(self, request: Request) -> None:
        """For a card that was deleted while the agent was not listening."""
        for key in map(request.key, request.open_parts):
            if (chunk := self.posted(key)) and chunk.message_id:
                with suppress(CounselError):  # a deletion that is found this way is signalled like any other
                    await self._runtime.deletions.is_deleted(chunk.chat_id, chunk.message_id)

    def _on_deleted(self, event: MessageDeleted) -> None:
        outbox = self._runtime.outbox
        if (chunk := outbox.sent_as(event.message_id)) and (key := outbox.key_of(chunk) or "").startswith(
            f"{PREFIX}:"
        ):
            self._show_again(key)

    def _show_again(self, key: str) -> None:
        if request := self.requests.open_with(key.split(":")[1]):
            with self._runtime.db.transaction():
                self._runtime.outbox.forget_key(key)
                self._post_cards(request, [])

    def _post_cards(self, request: Request, pinged: list[str]) -> None:
        """A card that is posted already is not posted again."""
        pings, allowed = self._places.pings(pinged)
        origin, shown = self._places.origin(request), cards.cards(self._masked(request))
        for part in request.open_parts:
            self._runtime.delivery.notice(
                request.shown_in,
                f"{'' if part else pings}{origin}{shown[part].text}",
                key=request.key(part),
                components=shown[part].components,
                files=shown[part].files,
                pings=NOBODY if part else allowed,
            )

    def wait(self, request: Request, turn: Turn | None, seconds: float | None) -> Awaitable[Decision]:
        """PENDING if the time runs out first."""
        answer = asyncio.get_running_loop().create_future()
        self.waiters[request.id] = Waiter(answer, turn)
        answer.add_done_callback(lambda _: self.waiters.pop(request.id, None))
        if turn:
            turn.open_questions += 1
            answer.add_done_callback(lambda _: _stop_asking(turn))
        if seconds is not None:
            self._runtime.timers.set(_WAIT, request.id, clock.now() + seconds)
        return answer

    def settle(self, request: Request, decision: Decision, by: Person) -> None:
        runtime, outcome = self._runtime, "allowed" if decision.allow else "denied"
        with runtime.db.transaction():
            self._close(request, f"{'Answered' if request.is_question else outcome.title()} by {by.name}.")
            if not self._release(request.id, decision) and request.conversation:
                if decision.allow and not request.is_question:
                    self.requests.save(replace(request, state="granted"))
                wake = Wake(
                    key=f"{PREFIX}:{request.id}",
                    chat_id=request.chat_id,
                    text=_news(request, decision),
                    source=Source.APPROVAL,
                    addressed=request.addressed,
                    user_id=by.id or None,
                    asker=request.asker,
                    conversation=request.conversation,
                    meta={"user": by.name, "user_id": by.id, "approval": outcome},
                )
                runtime.submit(wake, "the answer to a pending request")
            what = "answered a question" if request.is_question else f"{outcome} {request.tool}"
            detail = f"for {request.asker.name}: {cards.summary(self._masked(request))}"
            runtime.signals.emit(Acted(by.id or OPERATOR.id, by.name, what, detail, request.chat_id))
        log("approval", f"{by.name} {outcome} {request.tool}", user_id=by.id, tool=request.tool)
        self.publish()

    def withdraw(self, request_id: str, why: str) -> None:
        if request := self.requests.open_with(request_id):
            with self._runtime.db.transaction():
                self._close(request, f"Withdrawn: {why}.")
                for part in request.open_parts:
                    self.mark(request.key(part), f"Withdrawn: {why}.")
            self._release(request.id, Decision(allow=False, message=f"The request was withdrawn: {why}."))
            self.publish()

    def mark(self, key: str, outcome: str) -> None:
        """Put the outcome in place of that post's buttons, even if Discord is down now."""
        self._runtime.timers.set(_EDIT, key, clock.now(), {"outcome": outcome})

    def marked(self, key: str, outcome: str) -> str:
        chunk = self.posted(key)
        return fit(f"{chunk.text if chunk else ''}\n{outcome}", MESSAGE_UNITS)

    def posted(self, key: str) -> Chunk | None:
        post_id = self._runtime.outbox.with_key(key)
        return self._runtime.outbox.of_post(post_id)[-1] if post_id else None

    def pending(self, reader: Audience | None = None) -> list[PendingApproval]:
        """Without a reader, for the operator, who is shown every audience's."""
        return [
            {
                "id": request.id,
                "what": HIDDEN
                if reader and not may_read(reader, self.audience_of(request))
                else cards.summary(self._masked(request)),
                "since": request.created_at,
                "chat_id": request.chat_id,
                "shown_in": request.shown_in,
                "audience": self.audience_of(request).key,
                "link": self._link(request),
            }
            for request in self.requests.open()
        ]

    def pending_in_full(self) -> list[ApprovalInFull]:
        return [
            {**brief, **cards.in_full(self._masked(request))}
            for brief, request in zip(self.pending(), self.requests.open(), strict=True)
        ]

    def saved(self, reader: Audience | None = None) -> list[SavedRule]:
        mask = self._runtime.redactor.mask
        return [
            SavedRule(
                id=row["id"],
                rule=HIDDEN
                if reader and not may_read(reader, Audience.from_key(row["audience"]))
                else cards.one_line(mask(row["rule"]), 500),
                saved_by=row["saved_by"],
                saved_at=row["saved_at"],
            )
            for row in self.rules.all()
        ]

    def publish(self) -> None:
        config = self._runtime.config
        Board(config.paths).publish(
            config.name, "approvals", {"pending": self.pending(TEAM), "rules": self.saved(TEAM)}
        )
        self._runtime.signals.emit(BoardChanged())

    def _masked(self, request: Request) -> Request:
        mask = self._runtime.redactor.mask_json
        return replace(request, input=mask(request.input), overwrites=mask(request.overwrites))

    def _link(self, request: Request) -> str | None:
        chunk, runtime = self.posted(request.key(request.open_parts[0])), self._runtime
        if not (chunk and chunk.message_id):
            return None
        return runtime.chat.link(chunk.chat_id, chunk.message_id)

    def _sort(self, event: SortingRecords) -> None:
        for request in self.requests.all():
            event.chat_ids.add(request.chat_id)
            if event.are_known and request.conversation:
                session = self._runtime.upgrade.successor(request.conversation, request.chat_id)
                self.requests.save(replace(request, conversation=session.key))

    def _close(self, request: Request, outcome: str) -> None:
        self.settled.append(
            {
                "id": request.id,
                "chat_id": request.chat_id,
                "shown_in": request.shown_in,
                "audience": self.audience_of(request).key,
                "outcome": outcome,
            }
        )
        self.requests.remove(request.id)
        for timer in (_WAIT, _EXPIRY):
            self._runtime.timers.cancel(timer, request.id)

    def _release(self, request_id: str, decision: Decision) -> bool:
        """False if no call waits any more."""
        waiter = self.waiters.pop(request_id, None)
        if waiter is None or waiter.answer.done():
            return False
        waiter.answer.set_result(decision)
        return True

    async def _stop_waiting(self, request_id: str, _data: Json) -> None:
        self._release(request_id, PENDING)

    async def _expire(self, request_id: str, _data: Json) -> None:
        if (request := self.requests.open_with(request_id)) and request.conversation:
            self._runtime.notes.add(
                f"Nobody answered your request, and it expired: {cards.summary(request)}",
                request.conversation,
            )
        self.withdraw(request_id, f"nobody answered in {EXPIRES_AFTER // DAY} days")

    async def _edit(self, key: str, data: Json) -> None:
        runtime = self._runtime
        if (chunk := self.posted(key)) and (await runtime.delivery.wait(chunk.post_id)).state == "queued":
            raise Unavailable("The request has not been posted yet.")
        if (chunk := self.posted(key)) and chunk.message_id:
            text = self.marked(key, data["outcome"])
            with suppress(Refused):
                await runtime.chat.edit(chunk.chat_id, chunk.message_id, text, keep_buttons=False)

    def _on_access_lost(self, event: AccessLost) -> None:
        for request in self.requests.open():
            if request.asker.id == event.person_id:
                self.withdraw(request.id, "its asker has lost access")
                event.ended.append(f"a request to use {request.tool}")

    def _on_ready(self, _: Ready) -> None:
        for request in self.requests.open():
            if request.conversation is None and request.id not in self.waiters:
                self.withdraw(request.id, "the agent was restarted")
        self.publish()

    def _on_turn_ended(self, event: TurnEnded) -> None:
        """After a restart or a crash the request stands. Whoever stops a turn wants none of it."""
        for request_id in [id_ for id_, waiter in self.waiters.items() if waiter.turn is event.turn]:
            if event.outcome is Outcome.STOPPED and not self._runtime.is_stopping:
                self.withdraw(request_id, "the turn was stopped")
            else:
                self._release(request_id, PENDING)

    def _on_posted(self, event: ChunkSettled) -> None:
        if event.key and event.key.startswith(f"{PREFIX}:"):
            if event.chunk.state == "refused":
                self.withdraw(event.key.split(":")[1], f"it could not be posted. {event.chunk.error}")
            self.publish()

    def _on_entry_changed(self, event: EntryChanged) -> None:
        """A grant that the woken turn did not use is not kept for later."""
        prefix, _, request_id = event.entry.wake.key.partition(":")
        if prefix == PREFIX and event.entry.state not in (State.WAITING, State.CLAIMED):
            self.requests.remove(request_id)


def _stop_asking(turn: Turn) -> None:
    """The wait does not count towards the time that a tool may take."""
    turn.open_questions -= 1
    turn.last_heard = now = time.monotonic()
    turn.open_tools = {id_: replace(tool, began=now) for id_, tool in turn.open_tools.items()}


def _news(request: Request, decision: Decision) -> str:
    if request.is_question:
        answers = (f"{question} → {answer}" for question, answer in request.answers.items())
        return "\n".join(["Here is the answer to what you asked. Carry on.", *answers])
    if request.is_plan:
        approved = (
            "Your plan is approved. If you are still in plan mode, call ExitPlanMode again. Carry it out."
        )
        return approved if decision.allow else decision.message
    call = f"{request.tool} {shorten(json.dumps(request.input, ensure_ascii=False), 8000)}"
    if decision.allow:
        return f"Your pending call is approved, once. Make it again now, unchanged, and carry on:\n{call}"
    return f"{decision.message}\n{call}"
