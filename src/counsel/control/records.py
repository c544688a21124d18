"""What the control socket's methods return. Times are Unix seconds, and amounts are US dollars."""

from typing import Any, Literal, NotRequired, TypedDict

from counsel.control.disk import DiskUse

AgentState = Literal[
    "starting",
    "stuck",
    "connecting",
    "catching up",
    "working",
    "held",
    "idle",
    "asleep",
    "stopped",
    "unknown",
]


class LastError(TypedDict):
    at: float
    text: str


class Connection(TypedDict):
    connected: bool
    reconnects: int
    sequence: int
    last_drop: str | None
    up_seconds: float | None  # on Slack: since the last gap
    events: list[str]  # on Slack: the kinds that have arrived


class Spend(TypedDict):
    today_usd: float
    month_usd: float


class PersonRecord(TypedDict):
    id: str
    name: str
    is_owner: bool
    powers: str
    daily_usd: float | None
    today_usd: float  # across all agents of the host


class SpendRow(TypedDict):
    day: str
    cause: str
    asker: str  # the id of a person, `operator`, `unknown`, or `route:NAME`
    usd: float
    turns: int


class UsageRow(TypedDict):
    day: str
    cause: str
    model: str
    kind: str  # as `prices.counts` names them
    tokens: int
    usd: float


class BudgetRecord(TypedDict):
    key: str
    scope: str
    period: str
    spent: float
    limit: float
    offer: float  # the limit after one Raise
    is_raised: bool


class PendingApproval(TypedDict):
    id: str
    what: str
    since: float
    chat_id: str
    shown_in: str
    audience: str  # `team`, or the id of a private chat
    link: str | None


class ApprovalDetails(TypedDict):
    """A question has `questions`. A plan or a call has a `body` in some `language`."""

    kind: Literal["question", "plan", "call"]
    questions: NotRequired[list[dict[str, Any]]]
    language: NotRequired[str]
    body: NotRequired[str]
    tool: NotRequired[str]
    rule: NotRequired[str]


class ApprovalInFull(PendingApproval, ApprovalDetails):
    pass


class SettledApproval(TypedDict):
    id: str
    chat_id: str
    shown_in: str
    audience: str
    outcome: str  # such as "Denied by ada."


class SavedRule(TypedDict):
    id: int
    rule: str
    saved_by: str
    saved_at: float


class Approvals(TypedDict):
    pending: list[PendingApproval]
    rules: list[SavedRule]


class OpenTask(TypedDict):
    thread_id: str
    direction: Literal["to", "from"]
    teammate: str
    task: str
    chat_id: str
    deadline: str


class Takeover(TypedDict):
    since: float
    unanswered: int


class McpServerState(TypedDict):
    status: str
    error: str | None


class RegistryState(TypedDict):
    entries: int
    unfinished_runs: int
    open_plans: int
    tracks_roles: bool


class FeatureStatus(TypedDict, total=False):
    """The part of a status that features give."""

    approvals: list[PendingApproval]
    bot_turns: int
    channel: Takeover | None
    compactions: int
    disk: DiskUse
    halted: bool
    last_compaction_at: float | None
    mcp_servers: dict[str, McpServerState]
    memory: dict[str, Any]
    model: str | None
    paused: bool
    registry: RegistryState
    snapshots_due: int  # turns that have ended, and whose changes are still being counted
    spend: Spend
    tasks: list[OpenTask]


class Health(TypedDict):
    """As much of a status as there is of an agent that is down."""

    name: str
    state: AgentState
    healthy: bool
    problems: list[str]
    version: NotRequired[str]
    pid: NotRequired[int]


class Status(Health, FeatureStatus):
    doing: str
    last_error: LastError | None
    queue: int
    oldest_waiting_seconds: float | None
    async_tasks: int
    unread: int
    unsent: int
    discord: Connection


class QueueEntry(TypedDict):
    key: str
    state: str
    chat_id: str
    audience: str
    chat: str
    user: str
    text: str
    rule: str
    reason: str
    deliveries: int
    created_at: float
    age_seconds: float


class TurnRecord(TypedDict):
    id: int
    conversation: str
    audience: str
    chat_id: str
    cause: str
    started_at: float
    ended_at: float | None
    outcome: str | None
    cost_usd: float


class TurnLine(TypedDict):
    id: int
    turn_id: int
    at: float
    kind: str
    name: str
    text: str
    is_hit: NotRequired[bool]  # in a list of turns: whether the search found this line


class TurnInChat(TurnRecord):
    chat: str
    is_waiting: bool  # it runs, and waits for a person's answer


class TurnWithLines(TurnInChat):
    lines: list[TurnLine]
    left_out: int
    later: int | None  # the next page's `after`


class LastTurn(TurnInChat):
    step: TurnLine | None


class TurnPage(TypedDict):
    turns: list[TurnWithLines]
    older: int | None  # the next page's `before`


class PostRecord(TypedDict):
    chat_id: str
    message_id: str | None
    state: str
    error: str


class Story(QueueEntry):
    """What became of a message that was stored."""

    turns: list[TurnRecord]
    posts: list[PostRecord]


class NotTaken(TypedDict):
    key: str
    state: Literal["not taken"]
    rule: str
    reason: str


class ScheduleRecord(TypedDict):
    key: str
    when: str
    next: list[str]
    missed: str
    prompt: str
    chat_id: str
    last_at: float | None
    last_outcome: str | None


class TranscriptLine(TypedDict):
    at: float
    agent: str
    kind: str
    chat_id: str
    chat: str
    name: str
    text: str


class Person(TypedDict):
    user_id: str
    user_name: str


class PairingRequest(Person):
    code: str
    expires_at: float


class PairedPerson(Person):
    approved_by: str
    approved_at: float


class PairingList(TypedDict):
    enabled: bool
    waiting: list[PairingRequest]
    paired: list[PairedPerson]


class HostRecord(TypedDict):
    host: str
    port: int
    allowed: int
    refused: int
    last_at: float
    reason: str | None  # of the latest refusal: unlisted, private or link-local
    chat_id: str | None  # whose work its card is about
    answer: str | None  # `asked` while a card waits; then once, always or deny


class NetworkReport(TypedDict):
    mode: str
    allow: list[str]
    hosts: list[HostRecord]


class SkillProposal(TypedDict):
    id: str
    name: str
    scope: Literal["self", "team"]
    is_new: bool
    why: str
    diff: str  # all that an owner must read
    runs_unasked: bool
    since: float
    link: str | None


class Skills(TypedDict):
    installed: list[dict[str, Any]]
    pending: list[SkillProposal]


class LastRequest(TypedDict, total=False):
    """It is empty until the model has been asked."""

    model: str
    tokens: dict[str, Any]
