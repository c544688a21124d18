"""The order in which the plugs of each point run. A plug that is not listed here cannot be added."""

from collections.abc import Sequence
from enum import StrEnum


class HoldKind(StrEnum):
    """The admission checks, in order. The first one that holds a wake gives the reason that people see."""

    STOPPING = "stopping"
    CATCH_UP = "catch-up"
    UPGRADE = "upgrade"
    AUDIENCE = "audience"  # the checks below may rely on the wake having the right session
    ACCESS = "access"
    NEW_THREAD = "new thread"
    RESTART = "restart"
    PAUSE = "pause and halt"
    TAKEOVER = "takeover"
    OUTAGE = "outage"
    DISK = "disk"
    HANDOFF_ASKER = "hand-off asker"  # the budget depends on the asker
    BUDGET = "budget"
    GOAL_BUDGET = "goal budget"
    HANDOFF_PARTS = "hand-off parts"
    BOT_TURNS = "bot turns"
    EVENT_TURNS = "event turns"
    NO_PLACE = "pool"  # last, so that nobody is told to wait for a place when something else holds them


ORDER: dict[str, Sequence[str]] = {
    "routers": ("approvals", "task talk", "task answer", "pairing", "hand-off parts", "watch"),
    "wake_filters": (
        "approvals",  # first, since a typed answer to a request is not a new message for the model
        "hand-off asker",
        *("task outcome", "task opening", "task cancellation"),
        *("hand-off parts", "watch", "voice"),
    ),
    "preparers": (
        "linked messages",  # first, since the others also read the files of linked messages
        *("voice", "pastes", "photos"),
    ),
    "admission": tuple(HoldKind),
    # This is also the order of the paragraphs in the system prompt.
    "session_setup": (
        *("workspace instructions", "memory", "budget", "machine", "network", "approvals"),
        *("model", "job model"),
        *("own hooks", "mcp servers", "skills", "to-do list", "registry", "schedules", "teammates"),
        *("goals", "goal budget", "goal judge"),  # after "budget", whose meter a goal's budget wraps
        *("trimming", "cache lifetime"),
        "fallback model",  # after every plug that chooses a model
        "powers",  # last, for security: no other plug may widen what `powers: report` allows
    ),
    "presenters": ("hand-off parts", "task talk", "events"),
    "context": (
        "memory news",  # first, so that a fact written while a session starts is told twice rather than never
        "colleagues",
        *("private chat", "reflection", "session-start", "last exchanges"),
        "memory hints",  # after the news and the briefing, so that it repeats neither
        *("checkouts", "workspace instructions", "task", "thread starter", "overheard", "photos"),
    ),
    "permission_checks": (
        "powers",  # first, for security: it is stricter than the agent's own rules
        "approvals",
    ),
    "text_filters": (
        "tables",
        "powers",  # before `mentions`, which would turn a teammate's name into a hand-off
        *("mentions", "people's names", "task mention"),  # a teammate's name wins over a person's
    ),
    "claude_hook(PreToolUse)": (
        "audit",
        "goal judge",
        *("powers", "event powers", "moved to a thread", "shared checkout", "snapshots", "effects"),
    ),
    "claude_hook(PostToolUse)": (
        "memory hints",
        "audit",
        *("effects", "diminishing-returns", "note-due", "checkouts", "network", "private chat"),
    ),
    "claude_hook(PostToolUseFailure)": (
        "audit",
        *("effects", "diminishing-returns", "network", "private chat"),
    ),
    "claude_hook(PreCompact)": ("pre-compact",),
    "claude_hook(SessionStart)": ("post-compact", "checkouts", "private chat"),
    "claude_hook(Stop)": ("stop-check", "reflection"),
}
