"""Reads an Open Counsel folder: .env, channels/agent-NAME.mjs, personas, MCP servers and memory."""

import os
import re
from pathlib import Path

from counsel.config.yamlfile import texts_in
from counsel.core.types import Json
from counsel.ctl.importing.plan import AgentPlan, Plan, as_id, as_ids
from counsel.ctl.importing.rights import Rights
from counsel.ctl.importing.settings import listing, mapping, whole
from counsel.ctl.importing.source import LARGEST_NOTE, SECRET_NAME, Source

_TOKEN = "DISCORD_BOT_TOKEN_"
_STRING = r"""`(?:[^`\\]|\\.)*`|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_BUILT_IN_HOOKS = (
    *("session-start.sh", "pre-compact.sh", "post-compact.sh"),
    *("stop-check.sh", "diminishing-returns.sh", "log-compact.sh"),
)
_NOT_TAKEN = {
    "channels/mj_watcher.mjs": "name Midjourney's channel under `images.watch.channels`.",
}
_CLAUDE_SETTINGS = ("settings.json", ".claude/settings.json", ".claude/settings.local.json")


def recognises(folder: Path) -> bool:
    return any(folder.glob("channels/agent-*.mjs")) or (folder / "channels/base-channel.mjs").exists()


def read(folder: Path, memory: Path | None = None) -> Plan:
    plan = Plan("Open Counsel")
    source = Source(folder, plan)
    env = source.env()
    plan.team = {
        "server": as_id(env.get("DISCORD_SERVER_ID")),
        "owners": as_ids(env.get("DISCORD_DIRECTOR_ID")),
    }
    plan.instructions = source.text("CLAUDE.md")
    scripts = {Path(name).stem.removeprefix("agent-"): name for name in source.names("channels/agent-*.mjs")}
    named = [key.removeprefix(_TOKEN).lower() for key in env if key.startswith(_TOKEN)]
    rights = _rights(source)
    for stem in scripts or named:
        _read_agent(source, env, stem, scripts.get(stem), rights)
    source.take_skills(".claude/skills", None)
    _read_memory(plan, memory or _memory_folder(source.root, env))
    if env.get("DISCORD_USER_TOKEN"):
        plan.left.append("DISCORD_USER_TOKEN: Counsel never acts as a person, which Discord forbids.")
    source.leave(_NOT_TAKEN)
    own_hooks = [name for name in source.names("hooks/*.sh") if Path(name).name not in _BUILT_IN_HOOKS]
    source.leave(dict.fromkeys(own_hooks, "put it in Counsel's hooks/ folder, and name it under `hooks`."))
    return plan


def _rights(source: Source) -> Rights:
    rights = Rights()
    for file in _CLAUDE_SETTINGS:
        settings = source.json(file)
        rights.deny += map(str, listing(settings, "permissions", "deny"))
        rights.ask += map(str, listing(settings, "permissions", "ask"))
        if whole(settings.get("hooks")):
            source.plan.left.append(f"The hooks in {file}: six are built in. Paste others under `hooks`.")
        if source.root / file in source.plan.unreadable:
            rights.ask_before_acting()
            source.plan.leave_unknown_rights("each agent", file)
    return rights


def value_in(script: str, key: str, env: Json) -> str:
    """A string, a list of strings or a variable of the environment that the JavaScript gives for this key."""
    strings = rf"(?:(?:{_STRING})\s*\+\s*)*(?:{_STRING})|\[(?:\s*(?:{_STRING})\s*,?)+\s*\]"
    found = re.search(rf"\b{key}\s*[:=]\s*(?:process\.env\.(\w+)|({strings}))", script, re.DOTALL)
    if not found or found[1]:
        return env.get(found[1], "") if found else ""
    parts = (part[1:-1] for part in re.findall(_STRING, found[2], re.DOTALL))
    text = ("\n" if found[2].startswith("[") else "").join(parts)
    text = re.sub(r"\$\{process\.env\.(\w+)\}", lambda used: as_id(env.get(used[1])) or used[0], text)
    escapes = {"n": "\n", "t": "\t", "\n": ""}
    return re.sub(r"\\(.)", lambda escape: escapes.get(escape[1], escape[1]), text, flags=re.DOTALL).strip()


def _read_agent(source: Source, env: Json, stem: str, file: str | None, rights: Rights) -> None:
    script = source.text(file) if file else ""
    upper = stem.upper().replace("-", "_")
    interval = env.get("SESSION_NOTE_INTERVAL_MS", "")
    keys: Json = {
        "home_channel": as_id(value_in(script, "homeChannel", env))
        or as_id(env.get(f"DISCORD_{upper}_HOME_CHANNEL")),
        "approvals_channel": as_id(env.get("DISCORD_PERMISSION_CHANNEL")),
        "memory.note_interval": f"{int(interval) // 1000}s"
        if re.fullmatch("[0-9]{1,12}", interval)
        else None,
        **_servers(source, f".mcp-{stem}.json"),
        **rights.keys(),
    }
    persona = source.text(f"personas/{stem}.md") or source.text(f"personas/examples/{stem}.md")
    instructions = value_in(script, "instructions", env)
    if "instructions" in script and (not instructions or "${" in instructions):
        source.plan.left.append(f"{file}: its instructions are computed. Complete the persona by hand.")
    if re.search(r"\b(extraTools|tools)\b", script):
        source.plan.left.append(f"{file}: write its tools in Python under `tools`, or serve them by MCP.")
    token = env.get(value_in(script, "discordTokenEnv", env) or _TOKEN + upper)
    agent = AgentPlan(keys, f"{persona}\n\n{instructions}".strip(), token)
    source.plan.add_agent(value_in(script, "agentName", env) or stem, agent)


def _servers(source: Source, file: str) -> Json:
    keys = {}
    for name, server in whole(mapping(source.json(file), "mcpServers")).items():
        texts = list(texts_in(server))
        if any(re.search(r"channels/[\w-]+\.mjs", text) for _, text in texts):
            continue  # the channel server, which Counsel takes the place of
        if any(at and SECRET_NAME.search(str(at[-1])) and "${" not in text for at, text in texts):
            source.plan.left.append(
                f"{file}: the server {name} holds a secret. Store that with `counselctl set-secret`, "
                "and add the server under `mcp_servers`."
            )
        else:
            keys[f"mcp_servers.{name.replace('.', '-')}"] = server
    return keys


def _memory_folder(root: Path, env: Json) -> Path:
    """Under sudo, `~` still means the home of whoever ran Open Counsel."""
    given = re.sub(
        r"^(~|\$HOME|\$\{HOME\})(?=/)", f"~{os.environ.get('SUDO_USER', '')}", env.get("MAGI_MEMORY_DIR", "")
    )
    return root / os.path.expanduser(given or "MAGI_Memory")


def _read_memory(plan: Plan, folder: Path) -> None:
    if not folder.is_dir():
        plan.left.append(f"Its memory is not in {folder}. Name the folder with --memory.")
        return
    memory = Source(folder, plan)
    for name in memory.markdown_in():
        # Counsel knows an agent's files by its name in lower case.
        parts = [part.lower() if Path(part).stem.lower() in plan.agents else part for part in name.split("/")]
        plan.remember("/".join(parts), memory.text(name, LARGEST_NOTE))
    memory.leave({"inbox/images": "copy those that you need into an agent's shared folder."})
