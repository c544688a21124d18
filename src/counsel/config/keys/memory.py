"""Keys for memory and hooks."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field

from counsel.config.values import Duration, Many, Section


def _remote(address: str) -> str:
    if re.match(r"\w+://[^/@]*:[^/@]*@", address):
        raise ValueError("holds a password, and agents can read this file. Use `memory.remote_secret`")
    if not re.fullmatch(r"(https?|ssh|file)://\S+|\w[\w.@-]*:[^:\s]\S*|/.+", address):
        raise ValueError("not a git remote. Write https://host/repo.git, git@host:repo.git or a whole path")
    return address


def _seconds(value: object) -> object:
    """Claude Code's format has a bare number."""
    return f"{value}s" if re.fullmatch(r"[0-9.]+", str(value)) else value


def _switch(hook: str) -> Any:
    return Field(True, validation_alias=AliasChoices(hook.replace("-", "_"), hook))


class MemorySettings(Section):
    note_interval: Duration = 30 * 60
    """How much work makes a session note due. With 0, every turn that does work ends with a note."""
    journal_after: Duration = 7 * 86400
    """How old a day's session notes are when they go into the journal."""
    remote: Annotated[str, AfterValidator(_remote)] | None = None
    """A git remote to which the team's memory is pushed as a backup. One agent with it is enough."""
    remote_secret: str | None = None
    """The name of the secret that opens `remote`: a token for HTTPS, or a private key for SSH."""


class HookCommand(Section):
    type: Literal["command"] = "command"
    """Only commands are supported."""
    command: str = Field(min_length=1)
    """A shell command, which gets the event as JSON on stdin. Scripts in `hooks/` are on its PATH."""
    timeout: Annotated[Duration, BeforeValidator(_seconds), Field(gt=0, le=300)] = 30
    """Seconds after which the command is ended. At most 300."""
    in_background: bool = Field(False, alias="async")
    """Do not wait for the command."""
    statusMessage: str | None = None
    """Part of Claude Code's format. It is shown nowhere."""


class HookGroup(Section):
    matcher: str = ""
    """Which tools or sources the commands are for, such as `Edit|Write`. Default: all."""
    hooks: Many[HookCommand]
    """The commands."""


class Hooks(Section):
    session_start: bool = _switch("session-start")
    """Give a fresh session shared memory, its latest notes, its reflections and its pending tasks."""
    pre_compact: bool = _switch("pre-compact")
    """Tell the chat of a compaction, record its time, and steer the summary to keep open work."""
    post_compact: bool = _switch("post-compact")
    """Give the session its memory again after a compaction."""
    stop_check: bool = _switch("stop-check")
    """Ask for a session note when one is due."""
    diminishing_returns: bool = _switch("diminishing-returns")
    """After several tool failures in a row, tell the agent to change course or ask."""
    log_compact: bool = _switch("log-compact")
    """Count compactions, and warn when they come too often."""

    SessionStart: Many[HookGroup] = ()
    """Your commands for when Claude starts, wakes from sleep or has compacted, in Claude Code's format."""
    UserPromptSubmit: Many[HookGroup] = ()
    """Your commands for when messages are handed to Claude."""
    PreToolUse: Many[HookGroup] = ()
    """Your commands for before a tool call. Exit status 2 refuses the call."""
    PermissionRequest: Many[HookGroup] = ()
    """Your commands for when a tool call needs a permission."""
    PostToolUse: Many[HookGroup] = ()
    """Your commands for after a tool call that succeeded."""
    PostToolUseFailure: Many[HookGroup] = ()
    """Your commands for after a tool call that failed."""
    Notification: Many[HookGroup] = ()
    """Your commands for Claude Code's notifications."""
    SubagentStart: Many[HookGroup] = ()
    """Your commands for when a subagent starts."""
    SubagentStop: Many[HookGroup] = ()
    """Your commands for when a subagent ends."""
    Stop: Many[HookGroup] = ()
    """Your commands for the end of a turn."""
    PreCompact: Many[HookGroup] = ()
    """Your commands for before a compaction."""
    PostCompact: Many[HookGroup] = ()
    """Your commands for after a compaction."""
    SessionEnd: Many[HookGroup] = ()
    """Your commands for when Claude goes to sleep."""

    @property
    def commands(self) -> dict[str, tuple[HookGroup, ...]]:
        """The operator's own hooks, by event."""
        return {event: groups for event, groups in self if isinstance(groups, tuple) and groups}


class MemoryKeys(Section):
    memory: MemorySettings = MemorySettings()
    hooks: Hooks = Hooks()
