"""The part of set-up that all agents share: counsel.yaml, the folders and Claude's account."""

from counsel.config.credentials import ANTHROPIC_KEY
from counsel.config.paths import Paths
from counsel.ctl import host
from counsel.ctl.output import say
from counsel.ctl.setup import secrets
from counsel.ctl.setup.applying import changing, rehearse
from counsel.ctl.setup.asking import Asker
from counsel.ctl.setup.drafts import Draft
from counsel.ctl.setup.options import AgentFlags, TeamFlags

_OTHER_ACCOUNTS = ("CLAUDE_CODE_USE_", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")


def set_up_team(paths: Paths, asker: Asker, flags: TeamFlags, defaults: AgentFlags) -> None:
    host.require_root(paths)
    team, names = Draft.of_team(paths), paths.agent_names()
    team.set_team_keys(flags)
    team.set_agent_keys(defaults, under=("defaults",))
    if not names:
        rehearse(paths, team.text)
    key = take_key(asker, flags, is_needed=not (names or has_account(paths, team)))
    with changing(paths, names) as changes:
        changes.prepare_team(paths)
        team.save(changes)
        if key:
            secrets.store(changes, paths, None, ANTHROPIC_KEY, key)
    if not names:
        say("Next: counselctl add-agent NAME")


def take_key(asker: Asker, flags: TeamFlags, *, is_needed: bool) -> str | None:
    if flags.key_file:
        return secrets.take(asker, flags.key_file, "Anthropic API key", secrets.as_key)
    return secrets.offer_key(asker) if is_needed else None


def has_account(paths: Paths, team: Draft, agent: Draft | None = None) -> bool:
    """A key, or the variables of a cloud provider or a gateway. A sign-in is Claude Code's own affair."""
    owners = (None, agent.path.stem if agent else None)
    if any(secrets.stored(paths, owner, ANTHROPIC_KEY) for owner in owners):
        return True
    sections = [(team.get("defaults", key), agent and agent.get(key)) for key in ("env", "secret_env")]
    variables = (name for pair in sections for section in pair for name in section or ())
    return any(name.startswith(_OTHER_ACCOUNTS) for name in variables)
