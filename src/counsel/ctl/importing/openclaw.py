"""Reads OpenClaw's folder with all of its agents, or one agent's workspace with the settings beside it."""

import glob
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from counsel.core.types import Json
from counsel.ctl.importing import jobs, openclaw_tools
from counsel.ctl.importing.openclaw_discord import Accounts
from counsel.ctl.importing.plan import AgentPlan, Plan
from counsel.ctl.importing.rights import Rights
from counsel.ctl.importing.settings import dig, first, is_off, listing, mapping
from counsel.ctl.importing.source import LARGEST_NOTE, Source
from counsel.features.team.memory import layout

# OpenClaw had two earlier names.
_SETTINGS = ("openclaw.json", "moltbot.json", "clawdbot.json", "config/openclaw.json")
# Other tools have a workspace like OpenClaw's, and keep the agent's limits in one of these.
_OTHER_SETTINGS = ("config.json", "config.toml", "config.yaml", "config.yml", "memories")
_APPROVALS = "exec-approvals.json"
_PERSONA = ("SOUL.md", "IDENTITY.md", "AGENTS.md", "TOOLS.md")
_MEMORY = ("USER.md", "MEMORY.md", "memory.md")
_NOT_TAKEN = {
    "HEARTBEAT.md": "ask the agent for a schedule with these checks.",
    "BOOT.md": "use a `SessionStart` hook.",
    "hooks": "Counsel takes hooks in Claude Code's format, under `hooks`.",
}
_NAME = re.compile(r"^[-*\s]*Name[*:]+[ \t*]*(\w[^\n]*)", re.MULTILINE)


@dataclass(frozen=True)
class _Agent:
    id: str
    entry: Json  # its section of the settings
    workspace: Path | None


def recognises(folder: Path) -> bool:
    if _settings_in(folder):
        return True
    places = (folder, folder / "workspace")
    workspace = next((p for p in places if (p / "SOUL.md").exists() or (p / "IDENTITY.md").exists()), None)
    if workspace is None:
        return False
    around = {folder}
    if workspace.name.startswith("workspace"):
        if _settings_in(workspace.parent):
            return True
        around.add(workspace.parent)
    return not any((place / name).exists() for place in around for name in _OTHER_SETTINGS)


def read(folder: Path, name: str | None = None) -> Plan:
    plan = Plan("OpenClaw")
    home = Source(_home_of(folder) or folder, plan)
    file = _settings_in(home.root)
    settings = home.json(file) if file else {}
    home.note_secrets(settings)
    everyone, default = _agents(home, settings)
    chosen = _chosen(plan, everyone, home.root, folder.resolve())
    plan.check_one(name, [agent.id for agent in chosen])
    plan.team["timezone"] = dig(settings, "agents", "defaults", "userTimezone")
    accounts = Accounts(plan, settings, home.env(), default)
    approvals = home.json(_APPROVALS)
    are_limits_known = bool(file) and not plan.unreadable and "$include" not in str(settings)
    all_jobs = jobs.read(home)
    has_skill_lists = any(_skill_list(settings, agent) is not None for agent in chosen)
    for agent in chosen:
        workspace = Source(agent.workspace, plan) if agent.workspace else None
        own_name = plan.free_name(name or _name_of(agent, workspace))
        access = accounts.access_of(agent.id, own_name)
        own_approvals = mapping(approvals, "agents", agent.id), mapping(approvals, "defaults")
        keys = openclaw_tools.keys_of(settings, agent.entry, access.places, own_approvals)
        if not are_limits_known:
            rights = Rights(keys["permissions.deny"], keys["permissions.ask"])
            rights.ask_before_acting()
            keys |= rights.keys()
            plan.leave_unknown_rights(own_name, file or _SETTINGS[0])
        model = first(agent.entry.get("model"), dig(settings, "agents", "defaults", "model"))
        keys |= {"model": plan.claude_model(first(dig(model, "primary"), model), own_name), **access.keys}
        persona = "\n\n".join(filter(None, map(workspace.text, _PERSONA))) if workspace else ""
        origin = f"{home.root} {agent.id}"
        plan.add_agent(own_name, AgentPlan(keys, persona, access.token, origin, is_named=bool(name)))
        left_out, only = _skills_turned_off(settings), _skill_list(settings, agent)
        if workspace:
            _read_memory(workspace, own_name, is_alone=everyone == [agent])
            workspace.take_skills("skills", own_name, left_out, only)
            workspace.leave(_NOT_TAKEN)
        else:
            plan.left.append(f"{own_name}'s workspace: it was not found. Copy it to workspace-{agent.id}.")
        if has_skill_lists and home.root != agent.workspace:  # the team's skills would reach every agent
            home.take_skills("skills", own_name, left_out, only)
        own_jobs = [job for job in all_jobs if str(dig(job, "agentId") or default).lower() == agent.id]
        plan.left += jobs.advice(own_jobs, own_name)
        all_jobs = [job for job in all_jobs if job not in own_jobs]
    if all_jobs:
        plan.left.append(f"{len(all_jobs)} more jobs in {jobs.FILE}: they are of other agents.")
    if not has_skill_lists and all(agent.workspace != home.root for agent in chosen):
        home.take_skills("skills", None, _skills_turned_off(settings))
    if others := sorted(mapping(settings, "channels").keys() - {"discord", "defaults"}):
        plan.left.append(f"{', '.join(others)}: only the settings for Discord are read.")
    return plan


def _settings_in(folder: Path) -> str | None:
    return next((name for name in _SETTINGS if (folder / name).exists()), None)


def _home_of(folder: Path) -> Path | None:
    """The folder with the settings that apply to this one."""
    above = folder.resolve().parents
    places = [folder, *above[:3], *(parent / ".openclaw" for parent in above[:1])]
    return next((place for place in places if _settings_in(place)), None)


def _agents(home: Source, settings: Json) -> tuple[list[_Agent], str | None]:
    """Return all agents, and the id of the one that gets what no binding claims."""
    keyed = mapping(settings, "agents", "entries")
    entries = [(key.lower(), mapping(keyed, key)) for key in keyed]
    listed = [each for each in listing(settings, "agents", "list") if isinstance(each, dict)]
    entries += [(str(each.get("id") or "main").lower(), each) for each in listed]
    entries = entries or [("main", {})]
    marked = [id_ for id_, entry in entries if entry.get("default") is True]
    default = next(iter(marked), entries[0][0])
    found = []
    for id_, entry in entries:
        usual = dig(settings, "agents", "defaults", "workspace") if id_ == default else None
        given = entry.get("workspace") or usual
        found.append(_Agent(id_, entry, _workspace(home, id_, given, is_default=id_ == default)))
    return found, default if marked or len(keyed) < 2 else None


def _workspace(home: Source, id_: str, given: object, *, is_default: bool) -> Path | None:
    """The folder may have been copied from another host, so any ending of its path counts."""
    is_home_itself = is_default and (home.has("SOUL.md") or home.has("IDENTITY.md"))
    usual = ["workspace", f"workspace-{id_}"] if is_default else [f"workspace-{id_}"]
    if not given and is_home_itself:
        return home.root
    parts = [part for part in PurePosixPath(str(given)).parts if part not in ("/", "..")]
    with suppress(OSError, ValueError):  # what is given may be no path at all
        for name in ["/".join(parts[start:]) for start in range(len(parts))] if given else usual:
            if home.folders(glob.escape(name)):
                return (home.root / name).resolve()
        # An agent could write the settings, so a path outside must be a workspace of the same user.
        outside = (home.root.parent / str(given).removeprefix("~/")).resolve()
        if given and (outside / "SOUL.md").is_file() and outside.stat().st_uid == home.root.stat().st_uid:
            return outside
    return home.root if is_home_itself else None


def _chosen(plan: Plan, everyone: list[_Agent], home: Path, folder: Path) -> list[_Agent]:
    if folder == home:
        return everyone
    unlisted = _Agent(folder.name.removeprefix("workspace-").lower(), {}, folder)
    lost = [agent for agent in everyone if agent.workspace is None]
    if not (chosen := [agent for agent in everyone if agent.workspace == folder]):
        # A workspace that was renamed must keep the limits of its agent.
        same = [agent for agent in everyone if agent.id == unlisted.id] or (lost if len(lost) == 1 else [])
        chosen = [_Agent(same[0].id, same[0].entry, folder) if same else unlisted]
    ids = {agent.id for agent in chosen}
    if others := [agent.id for agent in everyone if agent.id not in ids]:
        plan.left.append(f"The other agents, {', '.join(others)}: to take them too, import {home}.")
    return chosen


def _name_of(agent: _Agent, workspace: Source | None) -> str:
    written = _NAME.search(workspace.text("IDENTITY.md")) if workspace else None
    in_file = written[1] if written and written[1][0] != "_" else None
    names = dig(agent.entry, "identity", "name"), in_file, agent.entry.get("name")
    usable = (str(name) for name in names if name and re.search("[A-Za-z]", str(name)))
    return next(usable, "claw") if agent.id == "main" else next(usable, agent.id)


def _read_memory(workspace: Source, name: str, *, is_alone: bool) -> None:
    plan = workspace.plan
    for file in _MEMORY:
        plan.remember_for(name, workspace.text(file, LARGEST_NOTE), is_alone=is_alone)
    for file in workspace.markdown_in("memory"):
        as_note = f"{layout.notes(name)}/{file}"
        place = as_note if layout.is_note_file(as_note) else f"journals/{name}/{file}"
        plan.remember(place, workspace.text(f"memory/{file}", LARGEST_NOTE))


def _skill_list(settings: Json, agent: _Agent) -> list[str] | None:
    """The only skills that the agent could use, if it had such a list."""
    found = first(agent.entry.get("skills"), dig(settings, "agents", "defaults", "skills"))
    return list(map(str, found)) if isinstance(found, list) else None


def _skills_turned_off(settings: Json) -> dict[str, str]:
    entries = mapping(settings, "skills", "entries")
    return {name: "they are turned off" for name in entries if is_off(dig(entries, name, "enabled"))}
