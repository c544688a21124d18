"""Reads a disclaw-team config: bots.yaml with assignment.yaml and roles/, or the older team.yaml."""

from pathlib import Path

from counsel.core.types import Json
from counsel.ctl.importing.plan import AgentPlan, Plan, as_id, as_ids
from counsel.ctl.importing.settings import dig, first, listing, mapping, whole
from counsel.ctl.importing.source import Source

_OF_A_ROLE = (
    *("name", "type", "description", "personality"),
    *("leadership_style", "responsibilities", "model_config"),
)


def recognises(folder: Path) -> bool:
    return any((folder / name).exists() for name in ("bots.yaml", "assignment.yaml", "team.yaml"))


def read(folder: Path) -> Plan:
    plan = Plan("disclaw-team")
    source = Source(folder, plan)
    # Beside the newer files, team.yaml is only generated from them.
    is_split = source.has("bots.yaml")
    team = source.yaml("assignment.yaml" if is_split else "team.yaml")
    bots = mapping(source.yaml("bots.yaml") if is_split else team, "bots")
    humans = [dig(team, "humans", key) for key in mapping(team, "humans")]
    owners = as_ids([dig(one, "discord_id") for one in humans if _is_owner(one)])
    others = [id_ for id_ in as_ids([dig(one, "discord_id") for one in humans]) if id_ not in owners]
    plan.team = {"server": as_id(dig(team, "discord", "guild_id")), "owners": owners}
    general = as_id(dig(team, "discord", "channel_id") or dig(team, "discord", "channels", "general"))
    env = source.env()
    for key in bots:
        bot = mapping(bots, key)
        role_id = str(dig(team, "assignments", key) or bot.get("role") or "")
        role = _role(source, team, bot, role_id)
        # Every agent answers in its home channel unasked, so only one can have the general channel.
        is_lead = role.get("type") == "orchestrator" or len(bots) == 1
        keys = {
            "bot_id": as_id(bot.get("discord_user_id")),
            "home_channel": general if is_lead else None,
            "model": dig(role, "model_config", "model")
            or team.get("model")
            or dig(team, "defaults", "model"),
            "effort": dig(role, "model_config", "reasoning"),
            "allow.users": others,
            "allow.dms": bot.get("dm_policy"),
        }
        general = None if is_lead else general
        agent = AgentPlan(keys, persona_of(role), env.get(str(bot.get("token_env"))))
        name = plan.add_agent(role_id if is_split and role_id else key, agent)
        _leave_schedules(source, key, name)
    if whole(dig(team, "overrides", "protocol") or team.get("protocol")):
        plan.left.append("protocol: write such rules in CLAUDE.md, and approvals under `permissions.ask`.")
    if workspace := team.get("workspace") or dig(team, "defaults", "workspace"):
        plan.left.append(f"workspace: each agent has its own. Grant {workspace} under `sandbox.write`.")
    return plan


def persona_of(role: Json) -> str:
    """Its first paragraph is what teammates are told of the agent."""
    about = [role.get("description"), dig(role, "personality", "tagline")]
    facts = {
        "Your tone": dig(role, "personality", "tone"),
        "Your fields": ", ".join(map(str, listing(role, "personality", "domain"))),
        "How you lead": role.get("leadership_style"),
    }
    duties = "\n".join(f"- {duty}" for duty in listing(role, "responsibilities"))
    parts = [
        *about,
        "\n".join(f"{label}: {value}" for label, value in facts.items() if value),
        duties and f"Your responsibilities:\n\n{duties}",
        dig(role, "personality", "instructions"),
    ]
    body = "\n\n".join(str(part).strip() for part in parts if part)
    return f"# {role.get('name', 'Agent')}\n\n{body}" if body else ""


def _is_owner(human: object) -> bool:
    return str(dig(human, "role") or "owner").lower() == "owner"


def _role(source: Source, team: Json, bot: Json, role_id: str) -> Json:
    """From its file, or else from what team.yaml says of the role and of the bot."""
    if role_id and source.has(f"roles/{role_id}.yaml"):
        return source.yaml(f"roles/{role_id}.yaml")
    if role_id and source.has("bots.yaml"):
        source.plan.left.append(f"roles/{role_id}.yaml is missing, so that agent gets no persona.")
    described = mapping(team, "roles", role_id)
    found = {key: first(bot.get(key), described.get(key)) for key in _OF_A_ROLE}
    return {"type": role_id} | {key: value for key, value in found.items() if value is not None}


def _leave_schedules(source: Source, bot: str, name: str) -> None:
    for schedule in listing(source.yaml("schedules.yaml"), "schedules"):
        if dig(schedule, "bot_id") == bot and str(dig(schedule, "enabled")).lower() != "false":
            source.plan.left.append(
                f"The schedule {dig(schedule, 'id')}: once {name} runs, ask it to schedule "
                f"`{dig(schedule, 'cron')}`: {dig(schedule, 'prompt')}"
            )
