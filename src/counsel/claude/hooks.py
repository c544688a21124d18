"""A hook's answer, in Claude Code's format."""

from counsel.core.types import Json


def denial(reason: str) -> Json:
    """Of a `PreToolUse` hook: the call does not run."""
    output = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": reason}
    return {"hookSpecificOutput": output}


def added_context(event: Json, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}
