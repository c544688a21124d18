"""Reads an OpenClaw workspace as one agent, and the openclaw.json beside it if there is one."""

import re
from pathlib import Path

from counsel.config.yamlfile import texts_in
from counsel.core.types import Json
from counsel.ctl.importing.plan import AgentPlan, Plan, as_id, as_ids, dig, listing, mapping
from counsel.ctl.importing.source import LARGEST_NOTE, SECRET_NAME, Source
from counsel.features.team.memory import layout

_SETTINGS = "openclaw.json"
_PERSONA = ("SOUL.md", "IDENTITY.md", "AGENTS.md", "TOOLS.md")
_MEMORY = ("USER.md", "MEMORY.md", "memory.md")
_NOT_TAKEN = {
    "HEARTBEAT.md": "ask the agent for a schedule with these checks.",
    "BOOT.md": "use a `SessionStart` hook.",
    "hooks": "Counsel takes hooks in Claude Code's format, under `hooks`.",
}
_NAME = re.compile(r"^[-*\s]*Name[*:]+[ \t*]*(\w[^\n]*)", re.MULTILINE)


def recognises(folder: Path) -> bool:
    return any(
        (folder / name).exists() for name in ("SOUL.md", "IDENTITY.md", _SETTINGS, "workspace/SOUL.md")
    )


def read(folder: Path, name: str | None = None) -> Plan:
    plan = Plan("OpenClaw")
    is_home = (folder / "workspace").is_dir() and not (folder / "SOUL.md").exists()
    source = Source(folder / "workspace" if is_home else folder, plan)
    home = Source(folder if is_home or (folder / _SETTINGS).exists() else folder.parent, plan)
    agent = AgentPlan(persona="\n\n".join(filter(None, map(source.text, _PERSONA))))
    if home.has(_SETTINGS):
        # The default bot answers for the default workspace. A second agent must not log in as it too.
        _read_settings(home, agent, has_the_bot=not source.root.name.startswith("workspace-"))
        home.take_skills("skills", None)
        others = [other for other in home.names("workspace-*") if home.root / other != source.root]
        plan.left += [f"{other} is another agent. Import that folder by itself." for other in others]
        if home.has("cron/jobs.json"):
            plan.left.append("cron/jobs.json: ask the agent to schedule these again.")
    own_name = _NAME.search(source.text("IDENTITY.md"))
    name = plan.add_agent(name or (own_name[1] if own_name and own_name[1][0] != "_" else "claw"), agent)
    for file in _MEMORY:
        plan.remember(layout.SHARED, source.text(file, LARGEST_NOTE))
    for file in source.markdown_in("memory"):
        as_note = f"{layout.notes(name)}/{file}"
        place = as_note if layout.is_note_file(as_note) else f"journals/{name}/{file}"
        plan.remember(place, source.text(f"memory/{file}", LARGEST_NOTE))
    source.take_skills("skills", name)
    plan.left += [f"{file}: {advice}" for file, advice in _NOT_TAKEN.items() if source.has(file)]
    if layout.SHARED in plan.memory:
        plan.left.append("MEMORY.md's privacy: OpenClaw loads it only in DMs, and Counsel in every chat.")
    return plan


def _read_settings(home: Source, agent: AgentPlan, *, has_the_bot: bool) -> None:
    settings, plan = home.json(_SETTINGS), home.plan
    keys = (text for at, text in texts_in(settings) if SECRET_NAME.search(str(at[-1])))
    plan.secrets += [key for key in keys if not key.startswith("${")]  # that only names a variable
    discord = mapping(settings, "channels", "discord")
    discord |= mapping(discord, "accounts", "default")
    servers = {key: mapping(discord, "guilds", key) for key in mapping(discord, "guilds") if as_id(key)}
    server: Json = next(iter(servers.values()), {})
    defaults = mapping(settings, "agents", "defaults")
    plan.team = {"server": next(iter(servers), None), "timezone": defaults.get("userTimezone")}
    model = str(dig(defaults, "model", "primary") or defaults.get("model") or "")
    people = [*listing(discord, "allowFrom"), *listing(discord, "dm", "allowFrom"), *listing(server, "users")]
    policy = discord.get("dmPolicy") or dig(discord, "dm", "policy")
    agent.keys = {
        "model": model.removeprefix("anthropic/") if model.startswith("anthropic/") else None,
        "allow.users": as_ids(people),
        "allow.roles": as_ids(listing(server, "roles")),
        "allow.dms": policy if policy != "open" else None,
    }
    if has_the_bot:
        agent.keys["home_channel"] = next(iter(as_ids(list(mapping(server, "channels")))), None)
        agent.token = _token(discord.get("token"), home.env())
    if model and not agent.keys["model"]:
        plan.left.append(f"The model {model}: Counsel runs Claude Code, with its default model.")
    if policy == "open" or "*" in people:
        plan.left.append("Access for everyone: only owners and listed people can wake an agent.")
    if len(servers) > 1:
        plan.left.append("Its other Discord servers: a team lives on one.")
    if others := sorted(mapping(settings, "channels").keys() - {"discord", "defaults"}):
        plan.left.append(f"{', '.join(others)}: Counsel talks only on Discord.")


def _token(given: object, env: dict[str, str]) -> str | None:
    """It is written out, or names a variable as ${NAME} or {source: "env", id: NAME}."""
    if isinstance(given, str) and not given.startswith("${"):
        return given
    variable = given.strip("${}") if isinstance(given, str) else dig(given, "id")
    return env.get(str(variable or "DISCORD_BOT_TOKEN"))
