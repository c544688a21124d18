"""What a Claude session reports and asks, free of the SDK's types."""

from dataclasses import dataclass, field

from counsel.core.faults import Fault
from counsel.core.types import Json


@dataclass(frozen=True)
class Began:
    """Claude starts to work, on our message or by itself. `info` is its `init` record."""

    session_id: str
    info: Json


@dataclass(frozen=True)
class Consumed:
    """The message with this id has reached the model."""

    uuid: str


@dataclass(frozen=True)
class Streaming:
    """A sign of life."""


@dataclass(frozen=True)
class Usage:
    """The tokens of one request. A later event with the same id replaces it."""

    request_id: str
    model: str
    tokens: Json


@dataclass(frozen=True)
class Said:
    text: str


@dataclass(frozen=True)
class StoppedWriting:
    """The model's response has ended, and called no tool."""


@dataclass(frozen=True)
class ToolUsed:
    id: str
    name: str
    input: Json
    parent: str | None = None  # the call that started the subagent which makes this one

    @property
    def by_subagent(self) -> bool:
        return self.parent is not None


@dataclass(frozen=True)
class ToolFinished:
    id: str
    is_error: bool
    text: str
    parent: str | None = None


@dataclass(frozen=True)
class Retrying:
    fault: Fault
    attempt: int
    delay: float


@dataclass(frozen=True)
class TasksChanged:
    """The background tasks that run now."""

    ids: frozenset[str]


@dataclass(frozen=True)
class TaskStarted:
    id: str
    call_id: str | None  # of the tool call that started it


@dataclass(frozen=True)
class Result:
    consumed: tuple[str, ...]
    text: str
    fault: Fault | None
    total_usd: float  # Claude Code's figure for its whole session
    interrupted: bool = False
    self_started: bool = False
    last_message: str | None = None  # the id of the model's last one, to which a session can be rewound


@dataclass(frozen=True)
class Exited:
    """The process ended without being asked to."""

    fault: Fault


@dataclass(frozen=True)
class Other:
    """Any other system message, such as `compact_boundary` or `status`."""

    subtype: str
    data: Json


Event = (
    Began
    | Consumed
    | Streaming
    | Usage
    | Said
    | ToolUsed
    | ToolFinished
    | Retrying
    | TasksChanged
    | TaskStarted
    | StoppedWriting
    | Result
    | Exited
    | Other
)


@dataclass(frozen=True)
class PermissionRequest:
    tool: str
    input: Json
    tool_use_id: str | None = None
    reason: str | None = None
    subagent: str | None = None


@dataclass(frozen=True)
class Decision:
    allow: bool
    message: str = ""  # for the model, with a denial
    updated_input: Json | None = field(default=None)
    interrupt: bool = False  # end the turn with the denial
