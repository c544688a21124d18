"""An import accounts for everything, widens no agent's rights, and keeps agents apart."""

import base64
import shlex

import pytest

from counsel.config.paths import Paths
from counsel.core.errors import CounselError
from counsel.ctl import skill_sources
from counsel.ctl.importing import hermes, jobs, openclaw
from counsel.ctl.importing.taking import Import
from counsel.ctl.setup.drafts import Draft
from counsel.features.team.skills.library import Library, Skill
from tests.ctl.test_import import SKILL, folder_with

SERVER, ANN, BOB, ROOM, BOT_1, BOT_2 = (str(900000000000000001 + number) for number in range(6))


def token(bot):
    return base64.b64encode(bot.encode()).decode().rstrip("=") + ".made-up.not-a-real-token"


@pytest.fixture
def paths(tmp_path):
    return Paths.under(tmp_path / "counsel")


def taken(paths, plan):
    Import(paths, plan).run("me")
    return "\n".join(plan.left)


def key(paths, agent, name):
    return Draft.of_agent(paths, agent).get(*name.split("."))


def only_agent(tmp_path, settings, **files):
    source = folder_with(tmp_path / "old", {"openclaw.json": settings, "workspace/SOUL.md": "Hi.", **files})
    [agent] = openclaw.read(source).agents.values()
    return agent.keys


def test_each_openclaw_agent_gets_its_own_bot_people_model_limits_and_memory(tmp_path, paths):
    accounts = {
        "default": {"allowFrom": [ANN], "guilds": {SERVER: {}}},
        "front": {"token": token(BOT_2), "guilds": {SERVER: {"users": [BOB, "carol"]}}},
    }
    agents = [
        {"id": "main"},
        {"id": "desk", "workspace": "/home/x/.openclaw/front", "model": "anthropic/claude-haiku-4-5"}
        | {"tools": {"deny": ["exec"]}, "heartbeat": {"every": "1h"}},
        {"id": "poet"},
    ]
    bindings = [
        {"agentId": "desk", "match": {"channel": "discord", "accountId": "front"}},
        {"agentId": "poet", "match": {"channel": "discord", "peer": {"kind": "channel", "id": ROOM}}},
    ]
    settings = {"channels": {"discord": {"accounts": accounts}}, "gateway": {"port": 1}, "bindings": bindings}
    job = {"name": "Greet", "agentId": "desk", "schedule": {"everyMs": 60000}, "payload": {"message": "Wave"}}
    files = {
        "openclaw.json": settings | {"agents": {"defaults": {"model": "openai/gpt"}, "list": agents}},
        ".env": f"DISCORD_BOT_TOKEN={token(BOT_1)}\nBRAVE_API_KEY=a-secret-key",
        "cron/jobs.json": {"jobs": [job]},
        "workspace/MEMORY.md": "- The safe is in the attic.",
        "workspace/notes/plan.txt": "",
        "front/MEMORY.md": "- Visitors ring twice.",
        "workspace-poet/SOUL.md": "You rhyme.",
        "agents/main/sessions/1.jsonl": "",
    }
    source = folder_with(tmp_path / "old", files)
    left = taken(paths, openclaw.read(source))

    def keys(name):
        return [key(paths, name, each) for each in ("bot_id", "allow.users", "allow.dms", "model")]

    assert keys("claw") == [BOT_1, [ANN], None, None] and not key(paths, "claw", "permissions")
    assert keys("desk") == [BOT_2, [BOB], "disabled", "claude-haiku-4-5"]
    assert "Bash" in key(paths, "desk", "permissions.deny")
    assert not any(keys("poet")) and key(paths, "poet", "home_channel") == ROOM
    assert "attic" not in (paths.memory / "self_persona/desk.md").read_text()
    assert not (paths.memory / "SHARED_MEMORY.md").exists()
    for part in ("carol", "openai/gpt", "gateway.port", "agents.list[1].heartbeat.every", "BRAVE_API_KEY"):
        assert part in left
    assert "agents/, workspace/notes/" in left and "schedules desk --create greet --every 60s" in left
    assert "a-secret-key" not in left and "tools.deny" not in left
    assert not Import(paths, openclaw.read(source)).taken
    with pytest.raises(CounselError, match="--agent names one agent"):
        openclaw.read(source, "all")


@pytest.mark.parametrize(
    ("settings", "rule", "given", "kept"),
    [
        ({"tools": {"profile": "messaging", "alsoAllow": ["web_search"]}}, "deny", "Bash", "WebSearch"),
        ({"tools": {"allow": ["group:fs"], "deny": ["WRI*"]}}, "deny", "Write", "Read"),
        (
            {"tools": {"alsoAllow": ["exec"]}, "agents": {"entries": {"a": {"tools": {"allow": ["read"]}}}}},
            "deny",
            "Bash",
            "Read",
        ),
        ({"tools": {"exec": {"security": "allowlist"}}}, "ask", "Bash", "Write"),
        (
            {"agents": {"entries": {"a": {"sandbox": {"mode": "all", "workspaceAccess": "ro"}}}}},
            "deny",
            "Edit",
            "Read",
        ),
        (
            {"channels": {"discord": {"guilds": {SERVER: {"tools": {"deny": ["bash"]}}}}}},
            "deny",
            "Bash",
            "Read",
        ),
        ({"tools": {"$include": "tools.json5"}}, "ask", "Bash", "Read"),
        ("{ tools: ", "ask", "Bash", "Read"),
    ],
)
def test_every_layer_of_openclaws_tool_policy_becomes_a_rule(tmp_path, settings, rule, given, kept):
    rules = only_agent(tmp_path, settings)[f"permissions.{rule}"]
    assert given in rules and kept not in rules


def test_somebody_who_had_only_dms_or_one_channel_is_not_listed(tmp_path):
    guild = {"users": [ANN, BOT_2], "channels": {ROOM: {"users": [ANN]}, BOT_1: {"allow": False}}}
    keys = only_agent(
        tmp_path, {"channels": {"discord": {"allowFrom": [ANN, BOB], "guilds": {SERVER: guild}}}}
    )
    assert (keys["allow.users"], keys["allow.dms"], keys["home_channel"]) == ([ANN], None, ROOM)


def test_two_agents_with_one_name_stay_two(tmp_path, paths):
    one, other = (
        folder_with(tmp_path / name, {"SOUL.md": f"You are {name}.", "memory/2026-03-01.md": f"- {name}"})
        for name in ("one", "other")
    )
    taken(paths, openclaw.read(one))
    assert "becomes claw-2" in taken(paths, openclaw.read(other))
    assert (paths.memory / "session_notes/claw-2/2026-03-01.md").read_text() == "- other\n"
    assert not Import(paths, openclaw.read(other)).taken
    with pytest.raises(CounselError, match="another agent"):
        Import(paths, openclaw.read(other, "claw"))


def test_a_second_import_keeps_a_new_memory_under_its_heading(tmp_path, paths):
    day = "memory/2026-03-01.md"
    source = folder_with(
        tmp_path / "old", {"SOUL.md": "You bake.", day: "## Rye\n- dark\n## Spelt\n- light\n"}
    )
    taken(paths, openclaw.read(source))
    (source / day).write_text("## Rye\n- dark\n- sour\n## Spelt\n- light\n")
    taken(paths, openclaw.read(source))
    assert (paths.memory / "session_notes/claw/2026-03-01.md").read_text().endswith("## Rye\n- sour\n")


def test_jobs_whose_names_give_the_same_key_stay_apart():
    found = [{"name": name, "prompt": "Go", "schedule": {"minutes": 5}} for name in ("朝のまとめ", "Отчёт")]
    first, second = jobs.advice(found, "claw")
    assert "--create job " in first and "--create job-2 " in second


def test_hermes_brings_its_memories_nested_skills_jobs_and_profiles(tmp_path, paths):
    config = {
        "model": {"default": "anthropic/claude-opus-4.6", "max_tokens": 8192},
        "platform_toolsets": {"discord": ["terminal", "file"]},
        "approvals": {"deny": ["git push --force*"]},
        "skills": {"disabled": ["old"]},
    }
    job = {"name": "Stock", "prompt": "Count it; don't guess", "schedule": {"expr": "0 7 * * *"}}
    env = f"DISCORD_BOT_TOKEN={token(BOT_1)}\nDISCORD_ALLOWED_USERS={ANN},{BOB}"
    files = {
        "config.yaml": config,
        ".env": env,
        "SOUL.md": "You bake.",
        "memories/MEMORY.md": "Flour comes on Tuesdays.\n§\nOven two is hot.\n\nMind it.\n",
        "skills/kitchen/drinks/brew/SKILL.md": SKILL,
        "skills/kitchen/DESCRIPTION.md": "",
        "skills/old/SKILL.md": SKILL.replace("brew", "old"),
        "cron/jobs.json": {"jobs": [job]},
        "state.db": "",
        "profiles/coder/config.yaml": {"approvals": {"mode": "off"}, "agent": {"disabled_toolsets": ["web"]}},
        "profiles/coder/.env": env,
    }
    source = folder_with(tmp_path / "old", files)
    assert hermes.recognises(source) and not openclaw.recognises(source)
    left = taken(paths, hermes.read(source))

    memories = "- Flour comes on Tuesdays.\n- Oven two is hot.\n\n  Mind it.\n"
    assert (paths.memory / "self_persona/hermes.md").read_text() == memories
    assert Library(paths).skills() == [Skill("brew", "hermes")]
    assert (key(paths, "hermes", "model"), key(paths, "hermes", "allow.users")) == (
        "claude-opus-4-6",
        [ANN, BOB],
    )
    denied = key(paths, "hermes", "permissions.deny")
    assert {"WebFetch", "Bash(git push --force*)"} <= set(denied) and not {"Bash", "Read"} & set(denied)
    assert key(paths, "hermes", "permissions.ask") == ["Bash"]
    assert key(paths, "coder", "permissions") == {"deny": ["WebSearch", "WebFetch"]}
    assert not key(paths, "coder", "bot_id") and "hermes has the same one" in left
    for part in ("skills/old", "skills/kitchen/DESCRIPTION.md", "state.db", "model.max_tokens"):
        assert part in left
    command = next(line for line in left.splitlines() if "Stock" in line).rpartition(": ")[2]
    assert shlex.split(command)[-4:] == ["--cron", "0 7 * * *", "--prompt", job["prompt"]]


@pytest.mark.parametrize("named", ["", "workspace"])
def test_another_tools_folder_with_a_soul_is_not_recognised(tmp_path, named):
    folder = folder_with(tmp_path, {"config.json": {"tools": {}}, "workspace/SOUL.md": "Hi."}) / named
    assert not openclaw.recognises(folder) and not hermes.recognises(folder)


@pytest.mark.parametrize(
    ("folder", "front", "name"),
    [("x", "name: A + B\nslug: a-b", "a-b"), ("own", "name: 助手", "own"), ("a&b", "name: C++ (v2)", "c-v2")],
)
def test_a_skill_whose_name_is_a_title_gets_a_usable_one(tmp_path, folder, front, name):
    files = {"SKILL.md": f"---\n{front}\ndescription: Plans\n---\nPlan."}
    assert skill_sources.read(str(folder_with(tmp_path / folder, files))).name == name
