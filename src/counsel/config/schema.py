"""Every config key. Validation and docs/config.md both come from these classes."""

import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from counsel.config.keys.approvals import ApprovalKeys
from counsel.config.keys.events import EventKeys, TeamEventKeys
from counsel.config.keys.extensions import ExtensionKeys
from counsel.config.keys.images import ImageKeys
from counsel.config.keys.memory import MemoryKeys
from counsel.config.keys.network import NetworkKeys, TeamPriceKeys
from counsel.config.keys.oversight import OversightKeys, TeamOversightKeys
from counsel.config.keys.people import TeamPeopleKeys
from counsel.config.keys.registry import RegistryKeys
from counsel.config.keys.shell import Backup, GitAuthor, Sandbox
from counsel.config.keys.teamwork import TeamworkKeys
from counsel.config.keys.thrift import ThriftKeys
from counsel.config.keys.voice import VoiceKeys
from counsel.config.keys.web import TeamWebKeys
from counsel.config.values import (
    AbsolutePath,
    AnyCase,
    Duration,
    Id,
    Many,
    Rule,
    Section,
    ServerId,
    Zone,
    between,
)
from counsel.core import markup
from counsel.core.limits import DAY
from counsel.core.types import Json


def _variable(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise ValueError("not the name of an environment variable. Use letters, digits and _")
    return name


Variable = Annotated[str, AfterValidator(_variable)]


class Allow(Section):
    users: Many[Id] = ()
    """People who may command the agent, besides the owners."""
    roles: Many[Id] = ()
    """Roles, or Slack's user groups, whose members may command the agent."""
    bots: Many[Id] = ()
    """Other bots that count as teammates."""
    dms: AnyCase[Literal["allowlist", "disabled", "pairing"]] = "allowlist"
    """Who may send DMs: listed people, nobody, or also strangers whose code an owner approves."""


def _no_directories(folders: tuple[str, ...]) -> tuple[str, ...]:
    if folders:
        raise ValueError(
            "the sandbox decides what is in reach. List them under `sandbox.read` or `sandbox.write`"
        )
    return folders


class Permissions(Section):
    mode: AnyCase[Literal["auto", "ask"]] = "auto"
    """`auto` approves every tool that no rule covers. `ask` asks an approver in chat."""
    allow: Many[Rule] = ()
    """Claude Code rules for calls that never need approval."""
    ask: Many[Rule] = ()
    """Claude Code rules for calls that need approval in either mode."""
    deny: Many[Rule] = ()
    """Claude Code rules for calls that are always refused."""
    defaultMode: (
        Literal["default", "manual", "acceptEdits", "plan", "auto", "dontAsk", "bypassPermissions"] | None
    ) = None
    """Claude Code's key. Each value but `bypassPermissions` means `mode: ask`. See docs/approvals.md."""
    additionalDirectories: Annotated[Many[str], AfterValidator(_no_directories)] = ()
    """Claude Code's key. It must be empty; use `sandbox.read` and `sandbox.write`."""
    disableBypassPermissionsMode: Literal["disable"] | None = None
    """Claude Code's key. It means `mode: ask`."""

    @model_validator(mode="before")
    @classmethod
    def _ask_where_claude_code_would(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        asking = (key for key in ("defaultMode", "disableBypassPermissionsMode") if given.get(key))
        if (key := next((key for key in asking if given[key] != "bypassPermissions"), None)) is None:
            return given
        if str(given.get("mode")).lower() == "auto":
            raise ValueError(f"`{key}: {given[key]}` asks, and `mode: auto` does not. Remove one of them")
        return {**given, "mode": given.get("mode") or "ask"}


class Pings(Section):
    everyone: bool = False
    """Let the agent ping @everyone and @here, and on Slack @channel."""
    roles: Many[Id] = ()
    """Roles that the agent may ping."""


class CoreKeys(Section):
    bot_id: Id
    """The id of the agent's bot; on Slack, its member id. Teammates know each other by it."""
    home_channel: Id
    """Where listed people need no mention, threads included. Notices for the owners go here."""
    persona: AnyCase[str] = "assistant"
    """A shipped persona, or the name of a Markdown file in `personas/`."""
    model: str | None = None
    """A Claude Code model name or alias, such as `sonnet`. Default: Claude Code's own."""
    listen: AnyCase[Literal["mentions", "all"]] = "mentions"
    """With `all`, every message of a listed person or teammate wakes the agent."""
    allow: Allow = Allow()
    permissions: Permissions = Permissions()
    sandbox: Sandbox = Sandbox()
    git: GitAuthor = GitAuthor()
    pings: Pings = Pings()
    reactions: bool = True
    """Show queued, working, done or failed as a reaction on each addressed message."""
    idle_sleep: Duration = 15 * 60
    """How long Claude's process stays up after a turn."""
    stall_timeout: Annotated[Duration, between(1)] = 10 * 60
    """How long the model, or a subagent, may send nothing before the turn is started again."""
    tool_timeout: Annotated[Duration, between(1)] = 3600
    """How long one tool call may run before the turn is started again. A background command has no limit."""
    catch_up: Annotated[Duration, between(0, 14 * DAY)] = DAY
    """How far back to answer what was sent while the agent was down. At most 14 days."""
    context_limit: int = Field(150_000, ge=100_000, le=1_000_000)
    """The context size in tokens near which Claude compacts. Every cold wake pays for the whole context."""
    env: dict[Variable, str] = {}  # noqa: RUF012
    """Environment variables for Claude and its shell. No secrets here."""
    secret_env: dict[Variable, str] = {}  # noqa: RUF012
    """Environment variables filled from `credentials/`, as VARIABLE: secret-name. The shell can read them."""
    claude_path: AbsolutePath | None = None
    """The Claude Code binary. Default: the one that the Agent SDK bundles."""
    trust_workspace: bool = False
    """Load the settings and hooks in the workspace's `.claude/`, which the agent's shell can write."""
    log_level: AnyCase[Literal["debug", "info", "warning"]] = "info"
    """`debug` also logs what people write."""


class AgentConfig(
    VoiceKeys,
    EventKeys,
    ThriftKeys,
    NetworkKeys,
    ImageKeys,
    ExtensionKeys,
    RegistryKeys,
    MemoryKeys,
    OversightKeys,
    ApprovalKeys,
    TeamworkKeys,
    CoreKeys,
):
    """agents/NAME.yaml"""


class Endpoints(Section):
    api_url: str = Field("https://discord.com/api/v10", pattern=r"^https?://\S+$")
    """Discord's REST API. Change it only for a proxy or a local stand-in."""
    gateway_url: str = Field("wss://gateway.discord.gg/", pattern=r"^wss?://\S+$")
    """Discord's gateway. Change it only for a proxy or a local stand-in."""


class SlackEndpoints(Section):
    api_url: str = Field("https://slack.com/api/", pattern=r"^https?://\S+$")
    """Slack's Web API. Change it only for a proxy or a local stand-in."""


class TeamCoreKeys(Section):
    platform: AnyCase[Literal["discord", "slack"]] = "discord"
    """Where the team talks. Every id in the config is one of this platform. See docs/slack.md."""
    server: ServerId
    """The id of the team's Discord server, or of its Slack workspace."""
    owners: Many[Id] = Field(min_length=1)
    """The people who command every agent and get its notices."""
    team_chats: Many[Id] = ()
    """Channels, categories and people (for their DMs) whose chats are the team's, and so not private."""
    timezone: Zone | None = None
    """For schedules and budgets, such as `Europe/Berlin`. Default: the host's."""
    backup: Backup = Backup()
    discord: Endpoints = Endpoints()
    slack: SlackEndpoints = SlackEndpoints()
    defaults: Json = {}  # noqa: RUF012
    """Any agent key, for all agents. An agent's own file overrides it, key by key; lists are replaced."""


class TeamConfig(TeamWebKeys, TeamEventKeys, TeamPriceKeys, TeamOversightKeys, TeamPeopleKeys, TeamCoreKeys):
    """counsel.yaml"""

    @property
    def platform_name(self) -> str:
        return self.platform.capitalize()

    @property
    def owner_mentions(self) -> str:
        return " ".join(markup.person(owner) for owner in self.owners)
