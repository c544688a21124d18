"""Decides what becomes of each call that Claude Code asks about."""

from dataclasses import dataclass

from counsel.claude.spec import SessionSpec
from counsel.claude.stream import Decision, PermissionRequest
from counsel.core.errors import CounselError
from counsel.core.sessions import Session
from counsel.features.sandbox.approvals import rules
from counsel.features.sandbox.approvals.desk import PENDING, Desk
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite

_ALLOW = Decision(allow=True)


@dataclass
class _Attendance:
    # Once one wait has run out, nobody is there, and the next would only hold up the queue.
    is_unattended: bool = False


class Guard:
    def __init__(self, runtime: Runtime, desk: Desk) -> None:
        self._runtime = runtime
        self._desk = desk

    def prepare(self, spec: SessionSpec, _session: Session) -> None:
        if self._runtime.config.agent.permissions.defaultMode == "acceptEdits":
            spec.permission_mode = "acceptEdits"
        if self._runtime.config.agent.permissions.mode == "auto":
            spec.allow += rules.blanket_allows(spec.ask)
        # Otherwise plan mode bypasses the permission callback and refuses by itself.
        spec.settings["useAutoModeDuringPlan"] = False

    async def __call__(self, site: CallSite, call: PermissionRequest) -> Decision | None:
        agent, desk, turn = self._runtime.config.agent, self._desk, site.turn
        if not site.by_terminal and not self._needs_a_person(site, call.tool):
            return None
        if desk.rules.allows(
            rules.narrow_rule(call.tool, call.input), site.session.audience, site.asker.powers
        ):
            return _ALLOW
        if site.by_terminal:
            return await self._ask_for_a_terminal(site, call)
        if agent.permissions.defaultMode == "dontAsk":
            return Decision(
                allow=False, message="No rule allows this, and `defaultMode: dontAsk` asks nobody."
            )

        attendance = turn.state(_Attendance) if turn else _Attendance()
        if earlier := desk.requests.for_call(site.conversation, site.chat_id, call.tool, call.input):
            if earlier.state == "granted":
                desk.requests.remove(earlier.id)
                return _ALLOW
            await desk.show_again_if_deleted(earlier)
            decision = PENDING
        else:
            try:
                request = await desk.show(call, site)
            except CounselError as error:
                return Decision(allow=False, message=str(error))
            decision = await desk.wait(request, turn, 0 if attendance.is_unattended else agent.approval_wait)
        attendance.is_unattended |= decision is PENDING
        return decision

    async def _ask_for_a_terminal(self, site: CallSite, call: PermissionRequest) -> Decision:
        """It waits for the answer. Cancelling withdraws the request."""
        try:
            request = await self._desk.show(call, site)
        except CounselError as error:
            return Decision(allow=False, message=str(error))
        try:
            return await self._desk.wait(request, None, None)
        finally:
            if not self._runtime.is_stopping:
                self._desk.withdraw(request.id, "it is no longer needed")

    def _needs_a_person(self, site: CallSite, tool: str) -> bool:
        permissions = self._runtime.config.agent.permissions
        # After a reload, the running process still goes by the rules that it was started with.
        ask_rules = [*permissions.ask, *site.ask_rules]
        return (
            permissions.mode == "ask"
            or tool in (rules.QUESTION, rules.PLAN)
            or rules.is_under(tool, ask_rules)
        )
