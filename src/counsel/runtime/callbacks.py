"""Answers what Claude asks of the launcher: tools, permissions and hooks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from counsel.claude.spec import MCP_PREFIX, Callbacks, ToolResult
from counsel.claude.stream import Decision, PermissionRequest
from counsel.config.load import Config
from counsel.core.askers import UNKNOWN, Powers
from counsel.core.calls import fingerprint
from counsel.core.types import Json
from counsel.runtime.background_work import REPORT_HOOK, is_report
from counsel.runtime.plugs import Plugs
from counsel.runtime.signals import LimitReached, PermissionAsked, PermissionGiven, Signals
from counsel.runtime.stream_handler import StreamHandler
from counsel.runtime.tools import Caller, ToolTable
from counsel.runtime.turn import CallSite


async def check_permission(plugs: Plugs, site: CallSite, request: PermissionRequest) -> Decision | None:
    """Return the first decision of a permission check, or None if no check has made one."""
    for plug in plugs.permission_checks:
        with plug as check:
            if decision := await check(site, request):
                return decision
            continue
        return Decision(allow=False, message="The check of this call failed. Tell an owner.")
    return None


@dataclass(kw_only=True)
class Responder:
    config: Callable[[], Config]
    stream_handler: StreamHandler
    plugs: Plugs
    tools: ToolTable
    signals: Signals
    # An MCP call does not say which subagent makes it, but the hook just before it does.
    _subagents: dict[str, str | None] = field(default_factory=dict)  # by the call's fingerprint

    @property
    def callbacks(self) -> Callbacks:
        return Callbacks(self._call_tool, self._may_use, self._hook, self._limit_reached)

    def site(self, subagent: str | None = None) -> CallSite:
        process, turn = self.stream_handler.process, self.stream_handler.turn
        rules = tuple(process.claude.spec.ask) if process.claude else ()
        # Between turns, only background work can be the cause.
        task = subagent or (None if turn else min(process.background.running, default=None))
        origin = process.background.origin(task)
        if turn and (origin is None or (origin.chat_id, origin.asker.id) == (turn.chat_id, turn.asker.id)):
            return CallSite(process.session, turn.chat_id, turn, turn.addressed, rules, asker=turn.asker)
        if origin:
            return CallSite(
                process.session, origin.chat_id, None, origin.addressed, rules, asker=origin.asker
            )
        nobody = replace(UNKNOWN, powers=Powers.REPORT)
        return CallSite(process.session, process.session.chat_id, ask_rules=rules, asker=nobody)

    async def _call_tool(self, name: str, arguments: Json) -> ToolResult:
        if self.stream_handler.process.claude is None:  # a last call from a process that is being ended
            return ToolResult("The turn has been stopped.", is_error=True)
        site = self.site(self._subagents.pop(fingerprint(MCP_PREFIX + name, arguments), None))
        caller = Caller(site.session, site.chat_id, site.turn, asker=site.asker)
        result = await self.tools.call(name, arguments, caller)
        await self.stream_handler.db.synced()
        return result

    async def _may_use(self, request: PermissionRequest) -> Decision:
        self.signals.emit(PermissionAsked(request.tool_use_id or ""))
        decision = await self._decide(request)
        if decision.allow:
            self.signals.emit(PermissionGiven(request.tool_use_id or ""))
            await self.stream_handler.db.synced()
        return decision

    async def _decide(self, request: PermissionRequest) -> Decision:
        if decision := await check_permission(self.plugs, self.site(request.subagent), request):
            return decision
        if self.config().agent.permissions.mode == "auto":
            return Decision(allow=True)
        return Decision(allow=False, message="This needs an approval that nobody can give here.")

    async def _hook(self, event: str, data: Json) -> Json:
        if event == REPORT_HOOK:
            if data.get("agent_id") or not is_report(data.get("prompt", "")):
                return {}
            self.stream_handler.process.background.take_report(data["prompt"])
            return {"decision": "block", "reason": "Counsel hands this over in a turn of its chat."}
        if event == "PreToolUse" and data["tool_name"].startswith(MCP_PREFIX):
            # The turn's own call replaces the entry that a subagent's denied call has left.
            self._subagents[fingerprint(data["tool_name"], data["tool_input"])] = data.get("agent_id")
        merged: Json = {}
        for plug in self.plugs.claude_hook(event):
            with plug as handle:
                merged = _merge(merged, await handle(self.site(data.get("agent_id")), data) or {})
        return merged

    def _limit_reached(self, limit: str) -> None:
        self.signals.emit(LimitReached(self.stream_handler.process.session.key, self.site().chat_id, limit))


def _merge(first: Json, second: Json) -> Json:
    """Merge the answers of two hooks of the same event. Their texts are joined."""
    merged = first | second
    for key in first.keys() & second.keys():
        if key == "hookSpecificOutput":
            merged[key] = _merge(first[key], second[key])
        elif key in ("additionalContext", "systemMessage", "reason"):
            merged[key] = f"{first[key]}\n\n{second[key]}"
    return merged
