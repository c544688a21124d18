import base64
import json

import pytest
import yaml

from counsel.agent.checks import checked_config
from counsel.config.paths import Paths
from counsel.ctl.importing import disclaw, open_counsel, openclaw
from counsel.ctl.importing.taking import Import
from counsel.features.team.skills.library import Library, Skill
from counsel.testing import say, use

SERVER, OWNER, GUEST, CHANNEL, BOT = (str(900000000000000001 + number) for number in range(5))
TOKEN = base64.b64encode(BOT.encode()).decode().rstrip("=") + ".made-up.not-a-real-token"
SKILL = "---\nname: brew\ndescription: How to brew tea\n---\nSteep it."


def folder_with(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        dump = yaml.safe_dump if name.endswith(".yaml") else json.dumps
        (root / name).write_text(content if isinstance(content, str) else dump(content))
    return root


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def paths(tmp_path):
    return Paths.under(tmp_path / "counsel")


def test_open_counsel_becomes_a_valid_team_and_a_second_import_finds_nothing_new(tmp_path, paths):
    servers = {
        "discord": {"command": "node", "args": ["channels/agent-alpha.mjs"]},
        "time": {"command": "mcp-server-time", "env": {}},
        "wiki": {"command": "wiki", "env": {"WIKI_KEY": "hunter2-hunter2"}},
        "odd": {"comand": "x"},
    }
    env = f"""\ufeffexport DISCORD_BOT_TOKEN_ALPHA="{TOKEN}"\r
DISCORD_SERVER_ID={SERVER} # ours\r
DISCORD_DIRECTOR_ID={OWNER}
DISCORD_ALPHA_HOME_CHANNEL={CHANNEL}
DISCORD_PERMISSION_CHANNEL=your-channel-id
SESSION_NOTE_INTERVAL_MS=600000
DISCORD_USER_TOKEN=a-persons-own-token
"""
    script = """createChannel({ agentName: 'Alpha', discordTokenEnv: "DISCORD_BOT_TOKEN_ALPHA",
        homeChannel: process.env.DISCORD_ALPHA_HOME_CHANNEL, instructions: `Be \\`brief\\`.`, extraTools })"""
    source = folder_with(
        tmp_path / "old",
        {
            ".env": env,
            "channels/agent-alpha.mjs": script,
            "personas/examples/alpha.md": "You plan.",
            "CLAUDE.md": "Work together.",
            ".mcp-alpha.json": {"mcpServers": servers},
            "hooks/stop-check.sh": "",
            "hooks/mine.sh": "",
            "MAGI_Memory/SHARED_MEMORY.md": f"- We deploy on Fridays.\n- The token is {TOKEN}",
            "MAGI_Memory/session_notes/Alpha/2026-03-01.md": "- Fixed the proxy.",
        },
    )
    (tmp_path / "private.md").write_text("not for the team")
    (source / "MAGI_Memory/link.md").symlink_to(tmp_path / "private.md")
    folder_with(paths.memory, {"SHARED_MEMORY.md": "- Ours already.\n"})
    before = snapshot(tmp_path)

    work = Import(paths, open_counsel.read(source))
    assert snapshot(tmp_path) == before
    left = "\n".join(work.plan.left)
    for part in ("DISCORD_USER_TOKEN", "hooks/mine.sh", "wiki holds a secret", "odd", "its tools", "link.md"):
        assert part in left
    assert "These files in" in left and "hooks/stop-check.sh" in left.partition("These files in")[2]
    assert "'SHARED_MEMORY.md': it repeats a key or token" in left
    work.run("me")

    config = checked_config(paths, "alpha")
    agent = config.agent
    assert (config.team.server, config.team.owners) == (SERVER, (OWNER,))
    assert (agent.bot_id, agent.home_channel, agent.approvals_channel) == (BOT, CHANNEL, None)
    assert (agent.memory.note_interval, list(agent.mcp_servers)) == (600, ["time"])
    assert config.secrets["discord-token"] == TOKEN
    assert (paths.config / f"personas/{agent.persona}.md").read_text() == "You plan.\n\nBe `brief`.\n"
    shared = (paths.memory / "SHARED_MEMORY.md").read_text()
    assert shared.startswith("- Ours already.\n\n- We deploy on Fridays.") and TOKEN not in shared
    assert (paths.memory / "session_notes/alpha/2026-03-01.md").exists()
    assert not (paths.memory / "link.md").exists()
    assert snapshot(source).items() <= before.items()
    assert not Import(paths, open_counsel.read(source)).taken


def test_disclaw_roles_become_personas_and_only_the_lead_gets_the_general_channel(tmp_path, paths):
    role = {
        "name": "Tech Lead",
        "type": "orchestrator",
        "description": "Owns the design.",
        "personality": {"tagline": "Calm", "instructions": "Think first."},
        "model_config": {"model": "opus", "reasoning": "high"},
    }
    schedule = {"id": "news", "bot_id": "bot-2", "cron": "0 9 * * *", "prompt": "Post news", "enabled": True}
    source = folder_with(
        tmp_path / "old",
        {
            ".env": f"BOT_1_TOKEN={TOKEN}",
            "bots.yaml": {"bots": {f"bot-{n}": {"token_env": f"BOT_{n}_TOKEN"} for n in (1, 2)}},
            "assignment.yaml": {
                "discord": {"guild_id": SERVER, "channel_id": CHANNEL},
                "assignments": {"bot-1": "tech-lead", "bot-2": "researcher"},
                "humans": {
                    "a": {"discord_id": OWNER, "role": "Owner"},
                    "b": {"discord_id": GUEST, "role": "member"},
                },
            },
            "roles/tech-lead.yaml": role,
            "roles/researcher.yaml": {"name": "Researcher", "type": "specialist", "description": "Digs."},
            "schedules.yaml": {"schedules": [schedule]},
        },
    )
    (work := Import(paths, disclaw.read(source))).run("me")

    lead = checked_config(paths, "tech-lead").agent
    assert (lead.home_channel, lead.model, lead.effort, lead.allow.users) == (
        CHANNEL,
        "opus",
        "high",
        (GUEST,),
    )
    assert "Think first." in (paths.config / "personas/tech-lead.md").read_text()
    assert paths.agent_names() == ["tech-lead"]
    assert "Digs." in (paths.config / "personas/researcher-imported.md").read_text()
    assert any("researcher runs" in line and "0 9 * * *" in line for line in work.plan.left)


def test_broken_files_and_wrong_shapes_are_named_and_the_rest_is_taken(tmp_path, paths):
    files = {"SOUL.md": "Be kind.", "skills/bare/SKILL.md": "No front matter.", "skills/brew/SKILL.md": SKILL}
    source = folder_with(tmp_path / "old/workspace", files)
    (source / "MEMORY.md").write_bytes(b"\xff\x00\xfe")
    for settings, problem in [
        ("{ channels: ", "not a JSON object"),
        (
            "{channels: {discord: 3, slack: {}}, agents: {defaults: {userTimezone: 'Mars'}}}",
            "unknown time zone",
        ),
    ]:
        (source.parent / "openclaw.json").write_text(settings)
        (work := Import(paths, openclaw.read(source))).run("me")
        assert all(part in "\n".join(work.plan.left) for part in (problem, "skills/bare", "MEMORY.md"))
    assert Library(paths).skills() == [Skill("brew", "claw")]


def test_a_skill_that_names_the_variable_of_a_key_holds_no_secret(tmp_path, paths):
    settings = {"skills": {"entries": {"brew": {"apiKey": "${KETTLE_KEY}"}}}}
    files = {"openclaw.json": settings, "workspace/skills/brew/SKILL.md": f"{SKILL} Send ${{KETTLE_KEY}}."}
    work = Import(paths, openclaw.read(folder_with(tmp_path / "old", files)))
    assert "The skill brew, for claw" in work.taken


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("instructions: 'a' + \"b\",", "ab"),
        ("instructions: ['a', 'it\\'s',].join('\\n')", "a\nit's"),
        ("const instructions = `ask <@${process.env.BOSS}> ${process.env.KEY}`", None),
        ("instructions: load()", ""),
    ],
)
def test_values_are_read_from_javascript_without_running_it(script, expected):
    with_ids_only = f"ask <@{OWNER}> ${{process.env.KEY}}"
    found = open_counsel.value_in(script, "instructions", {"BOSS": OWNER, "KEY": "a-secret"})
    assert found == (with_ids_only if expected is None else expected)


@pytest.mark.integration
def test_an_openclaw_agent_runs_with_its_soul_its_memory_and_its_skills(team, discord, tmp_path_factory):
    bot, channel = discord.add_bot("molly"), discord.add_channel("den")
    settings = f"""{{ // JSON5
        agents: {{defaults: {{model: {{primary: "anthropic/claude-sonnet-4-5"}}}}}},
        channels: {{
            discord: {{token: "{bot.token}", guilds: {{"{discord.server_id}": {{}}}}}},
            telegram: {{}},
        }},
    }}"""
    source = folder_with(
        tmp_path_factory.mktemp("openclaw"),
        {
            "openclaw.json": settings,
            "workspace/SOUL.md": "You speak like a pirate.",
            "workspace/IDENTITY.md": "- **Name:** Molly\n",
            "workspace/MEMORY.md": "- The cat is called Biscuit.",
            "workspace/memory/2026-03-01.md": "- Repaired the gutter.",
            "workspace/skills/brew/SKILL.md": SKILL,
        },
    )
    before = snapshot(team.home)
    shown = team.ctl("import", str(source), "--dry-run").stdout
    assert "The skill brew, for molly" in shown and "telegram" in shown and bot.token not in shown
    assert snapshot(team.paths.config).items() <= before.items()

    assert "counselctl add-agent molly" in team.ctl("import", str(source)).stdout
    added = team.ctl("add-agent", "molly", "--channel", channel, "--yes")
    assert added.returncode == 0, added.stderr
    molly = team.add(
        "molly", **yaml.load(team.paths.agent_file("molly").read_text(), yaml.BaseLoader)
    ).start()
    molly.model.will(use("Skill", skill="brew"), say("Arr."))
    molly.ask("tea")
    request = molly.model.requests[-1]
    assert "like a pirate" in request.system and "sonnet" in request.body["model"]
    assert all(part in request.text for part in ("Biscuit", "Repaired the gutter", "Steep it."))
