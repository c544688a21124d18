"""Reads a Hermes folder. The folder is one agent, and so is each profile in it."""

import re
from pathlib import Path
from typing import Any

from counsel.core.types import Json
from counsel.ctl.importing import jobs
from counsel.ctl.importing.plan import AgentPlan, Plan, as_id, as_ids
from counsel.ctl.importing.rights import Ability, Rights
from counsel.ctl.importing.settings import dig, first, is_off, listing
from counsel.ctl.importing.source import LARGEST_NOTE, Source

_SETTINGS = "config.yaml"
_MEMORIES = ("memories/MEMORY.md", "memories/USER.md")
_OWN_KEY = re.compile(
    r"^(model|toolsets|platform_toolsets|terminal|approvals|_config_version):", re.MULTILINE
)
_TOOLSETS = {
    "terminal": {Ability.SHELL},
    "file": {Ability.READ, Ability.WRITE, Ability.EDIT},
    "web": {Ability.SEARCH, Ability.FETCH},
    "search": {Ability.SEARCH},
    "cronjob": {Ability.SCHEDULE},
    "delegation": {Ability.SUBAGENTS, Ability.DELEGATE},
    "messaging": {Ability.MESSAGE},
    "image_gen": {Ability.IMAGES},
    "session_search": {Ability.RECALL},
}
_EVERY_TOOL = ("all", "*", "hermes-cli", "hermes-discord", "hermes-gateway")
_PLATFORMS = ("discord", "slack", "telegram", "whatsapp", "signal")


def recognises(folder: Path) -> bool:
    source = Source(folder, Plan(""))
    has_own_folders = any(map(source.has, (*_MEMORIES, "SOUL.md", "skills", jobs.FILE, "profiles")))
    has_settings = has_own_folders and bool(_OWN_KEY.search(source.text(_SETTINGS)))
    return has_settings or any(map(source.has, _MEMORIES))


def read(folder: Path, name: str | None = None) -> Plan:
    plan = Plan("Hermes")
    home = Source(folder, plan)
    own_name = folder.name if folder.parent.name == "profiles" else "hermes"
    homes = [(own_name, home)]
    homes += [(Path(each).name, home.below(each)) for each in home.folders("profiles/[!.]*")]
    plan.check_one(name, [wanted for wanted, _ in homes])
    for wanted, source in homes:
        _read_agent(source, name or wanted, is_named=bool(name), is_alone=len(homes) == 1)
    return plan


def _read_agent(source: Source, wanted: str, *, is_named: bool, is_alone: bool) -> None:
    plan, settings, env = source.plan, source.yaml(_SETTINGS), source.env()
    source.note_secrets(settings)
    rights = _rights(source, settings, wanted)
    model = dig(settings, "model")
    people = str(env.get("DISCORD_ALLOWED_USERS", ""))
    effort = dig(settings, "agent", "reasoning_effort")
    keys = {
        "model": plan.claude_model(first(dig(model, "default"), dig(model, "model"), model), wanted),
        "effort": effort or None,
        "home_channel": as_id(env.get("DISCORD_HOME_CHANNEL") or settings.get("DISCORD_HOME_CHANNEL")),
        "allow.users": plan.people(re.split(r"[\s,]+", people), wanted),
        "allow.roles": as_ids(env.get("DISCORD_ALLOWED_ROLES")),
        **rights.keys(),
    }
    token = env.get("DISCORD_BOT_TOKEN")
    agent = AgentPlan(keys, source.text("SOUL.md"), token, origin=str(source.root), is_named=is_named)
    name = plan.add_agent(wanted, agent)
    plan.team.setdefault("timezone", settings.get("timezone"))
    for kind in ("allowed", "ignored"):
        if env.get(f"DISCORD_{kind.upper()}_CHANNELS") or dig(settings, "discord", f"{kind}_channels"):
            plan.leave_channel_limits(name)
    for file in _MEMORIES:
        plan.remember_for(name, _as_items(source.text(file, LARGEST_NOTE)), is_alone=is_alone)
    turned_off = [
        *listing(settings, "skills", "disabled"),
        *listing(settings, "skills", "platform_disabled", "discord"),
    ]
    bundled = {line.partition(":")[0] for line in source.text("skills/.bundled_manifest").splitlines()}
    left = dict.fromkeys(bundled, "they come with Hermes, and are written for its tools")
    source.take_skills("skills", name, left | dict.fromkeys(map(str, turned_off), "they are turned off"))
    plan.left += jobs.advice(jobs.read(source), name)


def _rights(source: Source, settings: Json, name: str) -> Rights:
    rights, plan = Rights(), source.plan
    if not settings:
        rights.ask_before_acting()
        plan.leave_unknown_rights(name, _SETTINGS)
        return rights
    # With no list for Discord, it has what it had on the other chat services.
    platforms = settings.get("platform_toolsets")
    used = [each for each in _PLATFORMS if isinstance(platforms, dict) and each in platforms]
    lists = [listing(platforms, each) for each in (used[:1] if "discord" in used else used)]
    if not lists and settings.get("toolsets") is not None:
        lists = [listing(settings, "toolsets")]
    for toolsets in lists:
        if not any(each in _EVERY_TOOL or each in (f"hermes-{p}" for p in _PLATFORMS) for each in toolsets):
            rights.forbid(set(Ability) - _abilities(toolsets))
    rights.forbid(_abilities(listing(settings, "agent", "disabled_toolsets")))
    rights.deny += [f"Bash({pattern})" for pattern in listing(settings, "approvals", "deny")]
    if not is_off(dig(settings, "approvals", "mode")) and "Bash" not in rights.deny:
        rights.ask += ["Bash"]
        plan.left.append(
            f"Hermes's list of dangerous commands: {name} asks before every command instead. "
            "Narrow that under `permissions.ask`."
        )
    if str(dig(settings, "security", "website_blocklist", "enabled")).lower() == "true":
        domains = listing(settings, "security", "website_blocklist", "domains")
        rights.deny += [f"WebFetch(domain:{domain})" for domain in domains]
    return rights


def _abilities(toolsets: list[Any]) -> set[Ability]:
    """`hermes config set` can store a list as one text, so the names are picked out of whatever is there."""
    names = re.findall(r"[\w-]+", str(toolsets))
    return {ability for name in names for ability in _TOOLSETS.get(name, ())}


def _as_items(memories: str) -> str:
    """Hermes parts its entries with a line that holds only §."""
    entries = filter(None, map(str.strip, re.split(r"^\s*§\s*$", memories, flags=re.MULTILINE)))
    return "\n".join("- " + re.sub(r"\n(?=.)", "\n  ", entry.removeprefix("- ")) for entry in entries)
