"""All that a Claude process is started with. When it changes, the next turn gets a new process."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from pathlib import Path

from counsel.claude.stream import Decision, Event, PermissionRequest
from counsel.core.spend import Meter
from counsel.core.types import Json
from counsel.shell.client import Port

MCP_SERVER = "counsel"
MCP_PREFIX = f"mcp__{MCP_SERVER}__"


@dataclass(frozen=True)
class ToolSpec:
    name: str
    description: str
    schema: Json
    everyday: bool  # in every request; the others load on demand, through ToolSearch


@dataclass(frozen=True)
class ToolResult:
    text: str
    is_error: bool = False
    blocks: tuple[Json, ...] = ()  # more MCP content, such as images


@dataclass
class SessionSpec:
    prompt: list[str]  # paragraphs, in place of Claude Code's own prompt, which is for a terminal
    model: str | None
    env: dict[str, str]
    tools: list[ToolSpec]
    allow: list[str]
    ask: list[str]
    deny: list[str]
    hook_events: list[str]
    disabled_tools: list[str]
    settings: Json = field(default_factory=dict)  # more of Claude Code's settings.json, such as `hooks`
    mcp_servers: Json = field(default_factory=dict)  # as in .mcp.json; passed by file, never in argv
    plugins: list[Path] = field(default_factory=list)
    read: list[Path] = field(default_factory=list)  # more for the sandbox to grant
    restart_on: list[object] = field(default_factory=list)  # anything else that needs a new process
    effort: str | None = None
    permission_mode: str = "default"

    # These serve the process, and a difference in them does not restart it.
    meter: Meter | None = field(default=None, compare=False)
    new_port: Callable[[], Port] | None = field(default=None, compare=False)  # of the proxy, for one job
    observers: list[Callable[[Event], None]] = field(default_factory=list, compare=False)  # between turns too


@dataclass(frozen=True)
class Resume:
    """Which history a process starts on."""

    session_id: str | None = None
    at: str | None = None  # the id of one of the model's messages; all that followed it is left out
    as_copy: bool = False  # it goes on under a new id, and leaves the original as it is


@dataclass(frozen=True)
class Callbacks:
    call_tool: Callable[[str, Json], Awaitable[ToolResult]]
    may_use: Callable[[PermissionRequest], Awaitable[Decision]]
    hook: Callable[[str, Json], Awaitable[Json]]
    limit_reached: Callable[[str], None]  # the shell has run out of `memory` or `tasks`
