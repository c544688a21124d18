"""Which calls count as reading and answering. Pure."""

import re
from collections.abc import Mapping

from counsel.claude.spec import MCP_PREFIX, SessionSpec
from counsel.claude.stream import Decision, PermissionRequest
from counsel.core import markup
from counsel.core.types import Json


def _ours(*names: str) -> tuple[str, ...]:
    return tuple(MCP_PREFIX + name for name in names)


HARMLESS = _ours("event_payload", "recall", "react", "typing")
# These show only what the chat's audience may read, or go on with the same asker's work.
_FOR_A_PERSON = _ours(
    *("fetch_messages", "download_attachment", "list_channels", "schedule_list", "task_list", "team_status"),
    *("open_thread", "finish_task", "decline_task", "task_update"),
)
# Claude Code asks about one of these unless it only reads.
_JUDGED_BY_CLAUDE_CODE = ("Bash", "Read", "Grep", "Glob", "Skill")
_WITHOUT_EFFECT = (
    *("ToolSearch", "AskUserQuestion", "EnterPlanMode", "ExitPlanMode"),
    *("TodoWrite", "TaskCreate", "TaskGet", "TaskList", "TaskUpdate"),
)


def is_narrow(spec: SessionSpec, tool: str) -> bool:
    """Return whether a process with this spec runs that tool by no rule or hook of the agent's."""
    if tool == "Bash" and spec.settings.get("hooks", {}).get("PreToolUse"):  # it could answer `allow`
        return False
    return spec.permission_mode == "default" and all(rule.startswith(MCP_PREFIX) for rule in spec.allow)


def must_be_checked(tool: str, arguments: Json, *, is_narrow: bool) -> bool:
    if tool in ("Agent", "Task"):  # a subagent has its asker's powers, but a worktree is made unasked
        return bool(arguments.get("isolation"))
    if tool in _JUDGED_BY_CLAUDE_CODE:
        return not is_narrow
    return tool not in (*HARMLESS, *_FOR_A_PERSON, *_WITHOUT_EFFECT)


def decide(call: PermissionRequest, chat_id: str, teammates: Mapping[str, str]) -> Decision | None:
    """Return None for a call that needs an approver."""
    tool, given = call.tool.removeprefix(MCP_PREFIX) if MCP_PREFIX in call.tool else "", call.input
    if tool == "reply" and given.get("chat_id") == chat_id and not given.get("files"):
        text = without_hand_offs(str(given.get("text", "")), teammates)
        return Decision(allow=True, updated_input={**given, "text": text})
    if tool == "fetch_messages" and given.get("channel") == chat_id:
        return Decision(allow=True)
    # A hook asks every session for a note now and then, which must not call an approver each time.
    if tool == "pending_tasks" or (tool == "remember" and given.get("scope", "note") == "note"):
        return Decision(allow=False, message="This work keeps no notes. Your answer is its record.")
    return None


def without_hand_offs(text: str, teammates: Mapping[str, str]) -> str:
    """Name teammates without waking them. Handing work over is more than an answer."""
    names = {bot_id: name for name, bot_id in teammates.items()}

    def plain(found: re.Match[str]) -> str:
        is_role, mentioned = found.groups()
        return "(a role)" if is_role else f"`{names[mentioned]}`" if mentioned in names else found[0]

    if spelled := "|".join(map(re.escape, teammates)):
        text = re.sub(rf"@(?=(?:bot:)?(?:{spelled}))", "@\u200b", text, flags=re.IGNORECASE)
    return markup.MENTION.sub(plain, text)
