"""A hook's answer, in Claude Code's format."""

from counsel.core.types import Json


def denial(reason: str) -> Json:
    """Of a `PreToolUse` hook: the call does not run."""
    return _decision("deny", reason)


def asking(reason: str) -> Json:
    """Of a `PreToolUse` hook: the call goes to the permission checks, whatever rule allows it."""
    return _decision("ask", reason)


def _decision(decision: str, reason: str) -> Json:
    output = {
        "hookEventName": "PreToolUse",
        "permissionDecision": decision,
        "permissionDecisionReason": reason,
    }
    return {"hookSpecificOutput": output}


def added_context(event: Json, text: str) -> Json:
    return {"hookSpecificOutput": {"hookEventName": event["hook_event_name"], "additionalContext": text}}
