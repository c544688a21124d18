import json
from pathlib import Path

import pytest
from discord import Permissions

from counsel.chat.discord.links import MANAGE_PERMISSIONS
from counsel.config.paths import Paths
from counsel.ctl.doctor import files, permissions, service, shell, unit
from counsel.ctl.doctor.examine import examine_agent, examine_host
from counsel.testing import fail


def trouble(team, name="alpha"):
    """Each warning and fault as one line. All of them must come with a fix."""
    found = [f for f in (*examine_host(team.paths), *examine_agent(team.paths, name)) if f.check != "disk"]
    wrong = [f for f in found if f.status in ("warning", "fault") and f.detail != "not running"]
    assert all(finding.fix for finding in wrong)
    return [f"{f.status} {f.check}: {f.detail} -> {f.fix}" for f in wrong]


@pytest.fixture
def team(team, monkeypatch):
    monkeypatch.setenv("COUNSEL_HOME", str(team.home))
    return team


def test_a_sound_team_passes_and_the_checks_cost_nothing(team, discord, alpha):
    beta = team.add("beta")
    passed = team.ctl("doctor", "--json")
    assert passed.returncode == 0, passed.stdout + passed.stderr
    ok = {f["check"] for f in json.loads(passed.stdout) if (f["agent"], f["status"]) == ("alpha", "ok")}
    assert ok - {"network"} == {
        "config",
        "files",
        "disk use",
        "launcher",
        "landlock",
        "token",
        "intents",
        "permissions",
        "account",
    }
    assert alpha.model.count == beta.model.count == beta.bot.identifies == 0
    assert {call.method for call in discord.calls() if call.bot == "beta"} == {"GET"}

    discord.deny(alpha.channel, alpha.id, "view_channel")
    alpha.wait_idle()
    failed = team.ctl("doctor", "alpha")
    assert failed.returncode == 1
    assert "cannot see its home channel" in failed.stdout and "Allow it View Channel" in failed.stdout


def test_all_of_a_stopped_agents_faults_come_together_each_with_its_fix(team, discord):
    team.configure(owners=[discord.owner, "900000000000000999"])
    alpha, other = (
        team.add("alpha", sandbox={"enabled": False}, manage_server=True),
        discord.add_channel("news"),
    )
    alpha.bot.message_content_intent, alpha.bot.identifies_left = False, 20
    discord.deny(alpha.channel, alpha.id, "send_messages")
    discord.deny(other, alpha.id, "attach_files", "add_reactions")
    discord.deny(discord.add_channel("hidden"), alpha.id, "view_channel")
    (team.paths.credentials / "team/anthropic-key").chmod(0o644)
    team.paths.team_file.chmod(0o666)
    alpha.dirs.root.mkdir(parents=True)
    alpha.dirs.root.chmod(0o755)
    alpha.model.account_fault = fail(401, "authentication_error", "invalid x-api-key")
    expected = [
        "counsel.yaml can be changed by other users -> chmod go-w",
        "anthropic-key is open to other users -> chmod go=",
        "agents/alpha is open to other users -> chmod 700",
        "warning landlock: the sandbox is off",
        "warning token: only 20 logins",
        f"fault intents: the Message Content intent is off -> Turn it on at https://discord.com/developers/"
        f"applications/{alpha.id}/bot",
        "needs Manage Channels, Manage Roles, Manage Threads, Create Private Threads, Pin Messages"
        " -> Invite it again",
        "fault permissions: in #alpha the bot lacks Send Messages -> Allow",
        "warning permissions: in #news the bot lacks Add Reactions, Attach Files",
        "the owner 900000000000000999 is not in the server",
        "fault account: the key is refused: invalid x-api-key -> Store another with: counselctl set-key",
    ]
    for line, part in zip(trouble(team), expected, strict=True):
        assert part in line


def test_a_fault_that_blocks_later_checks_is_named(team, discord):
    def only(name):
        (line,) = trouble(team, name)
        return line

    alpha = team.add("alpha")
    alpha.configure(home_channel=discord.add_thread(alpha.channel, "a thread"))
    assert trouble(team) == []
    alpha.configure(home_channel="900000000000000999")
    assert "no text channel 900000000000000999" in only("alpha")
    alpha.set_secret("discord-token", discord.add_bot("beta", joined=False).token)
    assert "it belongs to beta" in only("alpha")
    alpha.set_secret("discord-token", "revoked-token")
    assert "Discord refused it" in only("alpha")
    alpha.configure(modle="sonnet")
    assert "Did you mean model?" in only("alpha")
    team.add("beta")
    assert "not in the server" in only("beta")
    with discord.down():
        assert "Check that this host can reach" in only("beta")


def test_claudes_account_is_judged_by_a_free_call(team):
    alpha = team.add("alpha", model="sonnet")
    alpha.model.account_fault = fail(404, "not_found_error", "model: unknown")
    assert trouble(team) == []
    alpha.configure(model="claude-typo")
    assert "knows no model claude-typo" in trouble(team)[0]
    alpha.model.account_fault = fail(400, "invalid_request_error", "Your credit balance is too low")
    assert "out of credit" in trouble(team)[0]
    alpha.model.account_fault = fail(529, "overloaded_error", "Overloaded")
    assert "warning account: the key could not be checked" in trouble(team)[0]
    team.model.is_down = True
    assert f"cannot reach {team.model.url('alpha')}" in trouble(team)[0]
    (team.paths.credentials / "team/anthropic-key").unlink()
    assert "counselctl login alpha" in trouble(team)[0]
    alpha.dirs.root.mkdir(0o700, parents=True, exist_ok=True)
    (alpha.dirs.home / ".claude").mkdir(parents=True)
    (alpha.dirs.home / ".claude/.credentials.json").touch()
    assert trouble(team) == []


@pytest.mark.parametrize(
    ("properties", "fix"),
    [
        ({"LoadState": "not-found"}, "counselctl install --user"),
        ({"LoadState": "masked"}, "systemctl --user unmask counsel@alpha.service"),
        ({"ActiveState": "failed", "ExecMainStatus": "78"}, "journalctl --user -u counsel@alpha"),
        ({"UnitFileState": "disabled"}, "systemctl --user enable counsel@alpha.service"),
        ({"NeedDaemonReload": "yes"}, "systemctl --user daemon-reload"),
    ],
)
def test_each_state_of_a_unit_has_its_fix(properties, fix):
    sound = {
        "LoadState": "loaded",
        "ActiveState": "active",
        "UnitFileState": "enabled",
        "NeedDaemonReload": "no",
    }
    (finding,) = unit.judge(Paths.user(), "alpha", sound | properties)
    assert fix in finding.fix


def test_a_drop_in_that_was_meant_for_the_shell_is_named():
    file = Path("/etc/systemd/system/counsel@alpha.service.d/override.conf")
    text = "[Service]\nEnvironment=HTTPS_PROXY=x\nReadWritePaths=/srv/site\nSupplementaryGroups=video\n"
    paths, groups = shell.judge_drop_in("alpha", file, text)
    assert str(file) in paths.detail and "sandbox.write" in paths.fix
    assert "systemctl edit counsel-shell@alpha" in groups.fix
    assert not list(shell.judge_drop_in("alpha", file, f"# For the launcher\n{text}"))


def test_an_old_launcher_a_pause_and_a_failing_push_of_the_memory_are_shown():
    status = {"name": "alpha", "state": "idle", "problems": [], "version": "0.0.1", "paused": True}
    status["memory"] = {"error": None, "backup": {"error": "rejected"}}
    paused, old, push = service.launcher(Paths.system(), status)
    assert (paused.fix, old.fix) == ("counselctl resume alpha", "systemctl restart counsel@alpha")
    assert push.detail == "its remote is not up to date: rejected"


def test_an_mcp_server_that_cannot_start_is_found_before_any_wake(team, tmp_path_factory):
    (outside := tmp_path_factory.mktemp("tools") / "server").touch(0o755)
    commands = {"fine": "cat", "gone": "no-such-program", "outside": str(outside), "unknown": "${HOME}/x"}
    alpha = team.add("alpha", mcp_servers={name: {"command": command} for name, command in commands.items()})
    gone, unreachable = trouble(team)
    assert "server gone cannot start: the agent has no program no-such-program" in gone
    assert f"{outside} is outside the sandbox -> Add the folder" in unreachable
    alpha.configure(sandbox={"read": [str(outside.parent)]})
    assert trouble(team) == [gone]


def test_a_disk_that_fills_up_is_a_warning_and_then_a_fault():
    disks = [(5 << 30, None), (500 << 20, None), (50 << 20, None), (5 << 30, 3)]
    assert [files.judge_space(Path("/x"), *disk).status for disk in disks] == [
        "ok",
        "warning",
        "fault",
        "fault",
    ]


def test_overwrites_apply_in_discords_order():
    server = {"id": "1", "roles": [{"id": "1", "permissions": "64"}, {"id": "9", "permissions": "8"}]}
    member = {"user": {"id": "5"}, "roles": ["2", "3"]}

    def may_react(*overwrites):
        listed = [{"id": id_, "allow": 64 * allows, "deny": 64 * (not allows)} for id_, allows in overwrites]
        return bool(permissions.held(server, member, listed) & 64)

    assert may_react(("7", False))
    assert not may_react(("1", False))
    assert may_react(("1", False), ("2", True), ("3", False))
    assert not may_react(("5", False), ("2", True))
    member["roles"].append("9")
    assert may_react(("5", False))
    named = permissions.names(MANAGE_PERMISSIONS).lower().replace("view channel", "read messages")
    assert {*named.replace(" ", "_").split(",_")} == {
        name for name, on in Permissions(MANAGE_PERMISSIONS) if on
    }


def test_a_misspelt_model_a_key_that_is_not_served_and_a_missing_permission_are_faults(team):
    alpha = team.add("alpha", model="sonet")
    assert "Did you mean sonnet?" in trouble(team)[0]
    alpha.configure(model="sonnet")
    alpha.model.account_fault = fail(400, "invalid_request_error", "anthropic-workspace-id is required")
    assert "fault account: the API will not serve this key: anthropic-workspace-id" in trouble(team)[0]
    alpha.model.account_fault = None
    with team.discord.backend() as backend:
        backend.edit_role(int(team.discord.server_id), int(team.discord.server_id), {"permissions": 0})
    alpha.configure(pings={"everyone": True})
    assert "`pings` needs Mention @everyone" in trouble(team)[0]
