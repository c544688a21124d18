"""Finds each break that the changelog lists under "Upgrade from 0.2.0" and that touches this agent.

It speaks only while the agent has turns from before the upgrade, which are kept for 30 days.
"""

import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing
from dataclasses import asdict, dataclass, field
from pathlib import Path

from counsel.config.load import Config, read_persona
from counsel.ctl import host
from counsel.ctl.findings import Finding
from counsel.runtime.upgrade import LAST_SHARED_TURN

_CLOUD_KEYS = ("AWS_BEARER_TOKEN_BEDROCK", "ANTHROPIC_FOUNDRY_API_KEY")
_OLD_ATTRIBUTES = re.compile(r"\b(local_time|chat_kind|mentions_me)\b")
_ASKING_KEYS = ("defaultMode", "disableBypassPermissionsMode")


@dataclass(frozen=True)
class Past:
    """How the agent was used before the upgrade."""

    owners_with_dms: list[str] = field(default_factory=list)
    closed_channels: list[str] = field(default_factory=list)
    schedules: list[str] = field(default_factory=list)
    message_triggers: list[str] = field(default_factory=list)
    has_been_stopped: bool = False
    has_rules_and_events: bool = False


def examine(config: Config) -> Iterator[Finding]:
    def read() -> object:
        past = _past(config.dirs.database)
        return past and asdict(past)

    if config.dirs.root.exists() and (past := host.call_as(config.paths, config.name, read, launcher=True)):
        for detail, fix in (*_in_use(config, Past(**past)), *_in_config(config), *_of_trust(config)):
            yield Finding("upgrade", "warning", detail, fix)


def _in_use(config: Config, past: Past) -> Iterator[tuple[str, str]]:
    chats = [*(id_ for id_ in past.owners_with_dms if id_ in config.team.owners), *past.closed_channels]
    if chats and "team_chats" not in config.team.model_fields_set:
        yield (
            "an owner's DM or a closed channel is now private, and can no longer change the team's workspace",
            f"To keep them the team's, put `team_chats: [{', '.join(chats)}]` in counsel.yaml, or else `[]`.",
        )
    if past.schedules:
        yield (
            f"a schedule's last text is now posted unless it is NO_REPLY: {', '.join(past.schedules)}",
            f"Correct any prompt that says otherwise. See: counselctl schedules {config.name}",
        )
    if past.message_triggers:
        yield (
            f"messages in private chats no longer set off triggers: {', '.join(past.message_triggers)}",
            "If one is meant for a closed channel, name that channel in `team_chats`.",
        )
    if past.has_been_stopped:
        yield (
            f"`/{config.name} stop` now ends only the work of its own chat",
            f"To end it in all chats, use `/{config.name} stop everything:True`.",
        )
    if past.has_rules_and_events:
        yield (
            "a rule that was saved with Always no longer covers an event under `powers: report`",
            "Tap Always once more for that event, or put the rule in its route's `allow`.",
        )
    yield (
        "an ended session's transcript now goes after 30 days, and a file in a shell's TMPDIR after 10",
        f"Copy what you need from {config.dirs.home}/.claude/projects and {config.dirs.tmp}.",
    )


def _in_config(config: Config) -> Iterator[tuple[str, str]]:
    agent, where = config.agent, config.where
    if "mode" not in agent.network.model_fields_set:
        yield (
            "`network.mode` is now `public`, so the shell cannot reach this host or a private network",
            "List what it needs under `network.allow` and write `mode: public`, or set `mode: open`.",
        )
    for number, rule in enumerate(agent.watch):
        if "powers" not in rule.model_fields_set:
            yield (
                f"{where('watch', number)}: its posts now get `powers: report`",
                "Add `powers: full` if you trust the sender, and otherwise `powers: report`.",
            )
    for key in _ASKING_KEYS:
        if getattr(agent.permissions, key) not in (None, "bypassPermissions"):
            yield f"{where('permissions', key)}: now makes the agent ask", "Remove it to keep `mode: auto`."
    for variable in _CLOUD_KEYS:
        if variable in agent.secret_env:
            yield (
                f"{where('secret_env', variable)}: the shell now has only a placeholder for this key",
                "If the agent's own scripts need it, grant it under another variable in `secret_env`.",
            )
    if agent.teammates:
        yield (
            f"a teammate can no longer end a task if its host runs 0.1.0: {', '.join(agent.teammates)}",
            "Upgrade that host too.",
        )
    if "threads" not in agent.model_fields_set:
        yield (
            "each thread now has a session of its own",
            "Set `threads: shared` to keep threads in their channel's session, or else `threads: separate`.",
        )
    if "max_awake_threads" in agent.model_fields_set:
        yield (
            f"{where('max_awake_threads')}: now also counts the sessions of DMs, schedules and events",
            "Raise it if chats wait for a place. The default is 5.",
        )


def _of_trust(config: Config) -> Iterator[tuple[str, str]]:
    agent, where = config.agent, config.where
    for name, followed in agent.follow.items():
        if "hold_merges" not in followed.model_fields_set:
            yield (
                f"{where('follow', name)}: a merge or a push to the default branch now waits for an approver",
                "Set `hold_merges: false` to keep that free, or else `hold_merges: true`.",
            )
    for name, webhook in agent.webhooks.items():
        if webhook.powers == "full" and webhook.kind in ("github", "gitlab", "gitea", "forgejo"):
            yield (
                f"{where('webhooks', name)}: an event that quotes a stranger now gets `powers: report`",
                "To hear the maintainers of a public Gitea, put the repository under `follow`.",
            )
    if (agent.allow.users or agent.allow.roles) and not agent.approvers:
        yield (
            "listed people can no longer stop each other's work, and see only their own spend",
            "Name under `approvers` those who may stop any work. Only owners see all spend.",
        )
    if found := _OLD_ATTRIBUTES.search(read_persona(config.paths, agent.persona)):
        yield (
            f"the persona names `{found[0]}`, but a message's envelope has changed",
            "The envelope has `time`, and a note names the chat. Check your hooks for it too.",
        )


def _past(database: Path) -> Past | None:
    """It reads a database that 0.2.0 has left, as well as one that a launcher has migrated since."""
    if not database.exists():
        return None
    with closing(sqlite3.connect(database, timeout=30)) as db:

        def values(sql: str, *parameters: object) -> list[str]:
            try:
                return [value for (value,) in db.execute(sql, parameters) if value is not None]
            except sqlite3.DatabaseError:  # an older table, or damage that another check reports
                return []

        is_sorted = values("SELECT 1 FROM turns WHERE audience != 'unsorted' LIMIT 1")
        last = values("SELECT value FROM settings WHERE key = ?", LAST_SHARED_TURN)
        old_turns = "SELECT {} FROM turns WHERE id <= CAST(? AS INTEGER)"
        if not (bound := last if is_sorted else values("SELECT max(id) FROM turns")):
            return None
        if not values(old_turns.format("min(id)"), *bound):
            return None
        in_dms = "FROM inbox WHERE json_extract(wake, '$.meta.chat') = 'DM' AND deliveries"
        return Past(
            values(f"SELECT DISTINCT json_extract(wake, '$.user_id') {in_dms}"),
            values(
                old_turns.format("DISTINCT audience")
                + " AND audience IN (SELECT id FROM chats WHERE json_extract(chat, '$.server_id') NOT NULL)",
                *bound,
            ),
            values("SELECT key FROM schedules ORDER BY key"),
            values(
                "SELECT ref FROM registry_entries"
                " WHERE ref LIKE 'triggers/%' AND json_extract(body, '$.event') IN ('message', 'thread')"
            ),
            bool(values(old_turns.format("id") + " AND outcome = 'stopped' LIMIT 1", *bound)),
            bool(values("SELECT 1 FROM approval_rules") and values("SELECT 1 FROM events LIMIT 1")),
        )
