"""Decides what becomes of each call that Claude Code asks about."""

from counsel.claude.events import Decision, PermissionRequest
from counsel.claude.spec import SessionSpec
from counsel.core.errors import CounselError
from counsel.features.approvals import rules
from counsel.features.approvals.desk import PENDING, Desk
from counsel.runtime.conversation import Conversation
from counsel.runtime.runtime import Runtime

_ALLOW = Decision(allow=True)


class Guard:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk

    def prepare(self, spec: SessionSpec, _conversation: str) -> None:
        if self._runtime.config.agent.permissions.mode == "auto":
            spec.allow += rules.blanket_allows(spec.ask)
        # Otherwise plan mode bypasses the permission callback and refuses by itself.
        spec.settings["useAutoModeDuringPlan"] = False

    async def __call__(self, conversation: Conversation, call: PermissionRequest) -> Decision | None:
        agent, desk, turn = self._runtime.config.agent, self._desk, conversation.turn
        if not self._needs_a_person(conversation, call.tool):
            return None
        if rules.narrow_rule(call.tool, call.input) in desk.rules:
            return _ALLOW
        chat_id = turn.chat_id if turn else agent.home_channel
        if earlier := desk.requests.for_call(conversation.key, chat_id, call.tool, call.input):
            if earlier.state == "granted":
                desk.requests.remove(earlier.id)
                return _ALLOW
            decision = PENDING
        else:
            try:
                request = await desk.show(call, conversation.key, chat_id, turn)
            except CounselError as error:
                return Decision(allow=False, message=str(error))
            # Once one wait has run out, nobody is there, and the next would only hold up the queue.
            is_unattended = turn and turn.data.get("approval_pending")
            decision = await desk.wait(request, turn, 0 if is_unattended else agent.approval_wait)
        if turn and decision is PENDING:
            turn.data["approval_pending"] = True
        return decision

    async def ask_outside_a_turn(self, call: PermissionRequest, chat_id: str) -> Decision:
        if rules.narrow_rule(call.tool, call.input) in self._desk.rules:
            return _ALLOW
        try:
            request = await self._desk.show(call, None, chat_id, None)
        except CounselError as error:
            return Decision(allow=False, message=str(error))
        try:
            return await self._desk.wait(request, None, None)
        finally:
            if not self._runtime.is_stopping:
                self._desk.withdraw(request.id, "it is no longer needed")

    def _needs_a_person(self, conversation: Conversation, tool: str) -> bool:
        permissions = self._runtime.config.agent.permissions
        # After a reload, the running process still goes by the rules that it was started with.
        ask_rules = [*permissions.ask, *(conversation.session.spec.ask if conversation.session else ())]
        return (
            permissions.mode == "ask"
            or tool in (rules.QUESTION, rules.PLAN)
            or rules.is_under(tool, ask_rules)
        )
