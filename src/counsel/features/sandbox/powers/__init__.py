"""`powers: report`: the agent reads and answers, and any other call needs an approver.

Claude Code decides which calls only read, and runs those unasked. So its process starts without the rules
that would allow more. A process that cannot be restarted, because it has background work, asks about all.
"""

from dataclasses import replace

from counsel.claude.hooks import asking, denial
from counsel.claude.spec import MCP_PREFIX, SessionSpec
from counsel.claude.stream import Decision, PermissionRequest
from counsel.config.roster import teammate_ids
from counsel.core.answers import Phase
from counsel.core.askers import Powers
from counsel.core.sessions import Session
from counsel.core.types import Json, Post
from counsel.features.sandbox.powers import rules
from counsel.runtime.callbacks import check_permission
from counsel.runtime.runtime import Runtime
from counsel.runtime.turn import CallSite, Turn

_EVERY_TOOL = "*"
_ANSWERING_HOOK = "PermissionRequest"  # an own hook of this event can answer in an approver's place
_NO_APPROVER = "No approver can be asked while background work runs here. Answer in plain text, and say so."


def _only_reports(work: CallSite | Turn) -> bool:
    return work.session.only_reports or work.asker.powers is Powers.REPORT


class Limits:
    def __init__(self, runtime: Runtime) -> None:
        self._runtime = runtime

    def narrow(self, spec: SessionSpec, session: Session) -> None:
        """The agent's own `allow` does not hold. Its `ask` and `deny` do."""
        conversation = self._runtime.conversations.get(session.key)
        if session.only_reports:
            spec.allow = [*rules.HARMLESS, *self._allowed_in(session)]
        elif conversation and conversation.turn and _only_reports(conversation.turn):
            # The hook covers Counsel's own tools, so with the default rules no restart is needed.
            spec.allow = [rule for rule in spec.allow if rule.startswith(MCP_PREFIX)]
        else:
            return
        spec.permission_mode = "default"
        spec.settings.get("hooks", {}).pop(_ANSWERING_HOOK, None)

    async def before_tool(self, site: CallSite, event: Json) -> Json | None:
        """A hook's `ask` wins over every rule and every other hook that would allow the call."""
        if not _only_reports(site) or site.session.only_reports:
            return None
        spec = self._runtime.conversations[site.conversation].spec
        is_trusting = self._runtime.config.agent.trust_workspace
        is_narrow = spec is not None and rules.is_narrow(spec, event["tool_name"]) and not is_trusting
        if rules.must_be_checked(event["tool_name"], event["tool_input"], is_narrow=is_narrow):
            if spec and spec.settings.get("hooks", {}).get(_ANSWERING_HOOK):
                return denial(_NO_APPROVER)
            return asking(f"{site.asker.name} has `powers: report`.")
        return None

    async def check(self, site: CallSite, call: PermissionRequest) -> Decision | None:
        if not _only_reports(site) or site.by_terminal or _EVERY_TOOL in site.ask_rules:
            return None
        may_be_free = call.tool not in site.ask_rules
        if may_be_free and (decision := rules.decide(call, site.chat_id, self._teammates())):
            return decision
        strict = replace(site, ask_rules=(*site.ask_rules, _EVERY_TOOL))
        decision = await check_permission(self._runtime.plugs, strict, call)
        return decision or Decision(allow=False, message="This needs an approval that nobody can give here.")

    def filter_last_words(self, post: Post) -> Post:
        """A turn's plain text is posted with no permission check, as its answer is concluded."""
        turns = (found.turn for found in self._runtime.conversations.values() if found.turn)
        if not post.pings and any(
            turn.chat_id == post.chat_id and turn.answer.phase is Phase.CONCLUDED and _only_reports(turn)
            for turn in turns
        ):
            return replace(post, text=rules.without_hand_offs(post.text, self._teammates()))
        return post

    def _allowed_in(self, session: Session) -> list[str]:
        allowed: list[str] = []
        for plug in self._runtime.plugs.report_allows:
            with plug as rules_for:
                allowed += rules_for(session)
        return allowed

    def _teammates(self) -> dict[str, str]:
        config = self._runtime.config
        return {bot_id: bot_id for bot_id in config.policy.teammates} | teammate_ids(config)


def setup(runtime: Runtime) -> None:
    limits, plugs = Limits(runtime), runtime.plugs
    plugs.session_setup.add("powers", limits.narrow)
    plugs.claude_hook("PreToolUse").add("powers", limits.before_tool)
    plugs.permission_checks.add("powers", limits.check)
    plugs.text_filters.add("powers", limits.filter_last_words)
