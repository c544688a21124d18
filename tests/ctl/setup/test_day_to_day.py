"""`edit`, `allow`, `set-token`, `set-key` and `set-secret`."""

import re
import shlex
import stat
from pathlib import Path

import pytest

from counsel.config.load import load_config
from counsel.testing import reply, use

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")

TEAM_KEY, OWN_KEY = "sk-ant-api03-of-the-team", "sk-ant-api03-of-alpha"


@pytest.fixture
def edit(ctl, monkeypatch, tmp_path):
    """`counselctl edit`, with a shell command for an editor. The file is $1."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))

    def run(script, *arguments):
        monkeypatch.setenv("VISUAL", shlex.join(["sh", "-c", script, "sh"]))
        return ctl("edit", *arguments)

    return run


def test_each_change_is_live_at_the_next_message(team, discord, alpha, ctl, edit):
    friend = discord.add_person("friend")
    assert "Reloaded alpha" in ctl("allow", "alpha", "--user", f"<@{friend}>")[1]
    assert "Reloaded alpha" in ctl("set-key", stdin=TEAM_KEY)[1]
    assert alpha.ask("one", by=friend).text == "echo: one"
    assert alpha.model.requests[-1].headers["x-api-key"] == TEAM_KEY

    assert ctl("allow", "alpha", "--user", friend, "--remove")[0] == 0
    assert ctl("set-key", "alpha", stdin=OWN_KEY)[0] == 0
    assert ctl("set-secret", "database", "--env", "DB_PASSWORD", stdin="hunter22\r\n")[0] == 0
    assert edit('echo "model: claude-edited" >> "$1"', "alpha")[0] == 0
    assert edit('echo "You rhyme." >> "$1"', "alpha", "--persona")[0] == 0
    alpha.hear("from a former friend", by=friend)
    alpha.model.will(use("Bash", command="printenv DB_PASSWORD > seen"), reply("hunter22"))
    assert alpha.ask("two").text == "[secret]"
    request = alpha.model.requests[-1]
    assert (request.headers["x-api-key"], request.body["model"]) == (OWN_KEY, "claude-edited")
    assert "A capable generalist" in request.system and "You rhyme." in request.system
    assert "former friend" not in request.text
    assert (alpha.dirs.workspace / "seen").read_text() == "hunter22\n"

    other = discord.add_bot("other")
    code, said = ctl("set-token", "alpha", "--new-bot", stdin=other.token)
    assert code == 0 and "stop alpha and run it again" in said
    alpha.restart().hear("three")
    discord.wait_for("echo: three", alpha.channel, by=other.id)


def test_allow_keeps_comments_and_the_people_of_the_defaults(team, ctl):
    alpha, (one, two, role) = team.add("alpha"), ("1" * 18, "2" * 18, "3" * 18)
    team.configure(defaults={"allow": {"users": [one]}})
    start = f"# Mine\r\nbot_id: {alpha.id}  # the bot\r\nhome_channel: {alpha.channel}\r\n"
    file = team.write("agents/alpha.yaml", start)
    command = ["allow", "Alpha", "--user", two, "--role", f"<@&{role}>", "--dms", "Disabled"]
    assert f"users: {one}, {two}\nroles: {role}\nbots: none\ndms: disabled" in ctl(*command)[1]
    assert file.read_bytes().startswith(start.encode()) and "Nothing to change" in ctl(*command)[1]

    assert "users: none" in ctl("allow", "alpha", "--remove", "--user", one, "--user", two)[1]
    assert "An owner commands" in ctl("allow", "alpha", "--remove", "--user", team.discord.owner)[1]
    assert "Copy ID" in ctl("allow", "alpha", "--user", "bob")[1]
    assert "Choose from: alpha" in ctl("allow", "beta")[1]


def test_an_edit_that_is_refused_changes_nothing_and_is_not_lost(team, edit, snapshot):
    file, before = team.paths.agent_file(team.add("alpha").name), snapshot()
    for script, arguments, cause in [
        ('echo "modle: mine" >> "$1"', ["alpha"], "Did you mean model?"),
        ('echo "defaults: {listen: mine}" >> "$1"', [], "defaults.listen: must be"),
        ('printf "# caf\\351 mine" >> "$1"', ["alpha"], "not UTF-8"),
        (f'echo "mine: {TEAM_KEY}" >> "$1"', ["alpha", "--persona"], "looks like a secret"),
        ('echo "# mine" >> "$1"; false', ["alpha"], "Editing failed"),
    ]:
        code, said = edit(script, *arguments)
        assert code != 0 and cause in said and snapshot() == before
        assert b"mine" in Path(re.search(r"kept in (\S+)", said)[1]).read_bytes()

    said = edit(f'echo "# mine" >> "$1"; echo "# theirs" >> {file}', "alpha")[1]
    assert "changed while you edited" in said and file.read_text().endswith("# theirs\n")
    assert edit("true", "alpha") == (0, "Nothing to change.\n")


def test_a_broken_file_can_be_mended_a_problem_at_a_time(team, ctl, edit):
    team.add("alpha", modle="opus", lisen="all")
    code, said = edit('sed -i s/modle/model/ "$1"', "alpha")
    assert code == 0 and "alpha cannot start yet" in said
    assert edit('sed -i s/lisen/listen/ "$1"', "alpha")[0] == ctl("check")[0] == 0


def test_on_a_terminal_a_slip_leads_back_into_the_editor(team, terminal):
    team.add("alpha")
    script = 'if grep -q modle "$1"; then sed -i s/modle/model/ "$1"; else echo "modle: opus" >> "$1"; fi'
    screen = terminal("edit", "alpha", EDITOR=shlex.join(["sh", "-c", script, "sh"]))
    screen.answer(r"Did you mean model(?s:.*)Edit it again.*: ", "")
    assert screen.wait() == 0 and load_config(team.paths, "alpha").agent.model == "opus"


def test_secrets_are_private_and_an_agents_own_come_first(team, ctl, tmp_path):
    alpha, key = team.add("alpha"), "-----BEGIN KEY-----\nabc\n-----END KEY-----"
    team.add("beta")
    (tmp_path / "key").write_bytes(key.replace("\n", "\r\n").encode("utf-16"))
    assert ctl("set-secret", "deploy", "alpha", "--file", tmp_path / "key")[0] == 0
    assert "overrides the team's: alpha" in ctl("set-secret", "deploy", stdin="of the team")[1]
    assert [load_config(team.paths, name).secrets["deploy"] for name in team.agents] == [key, "of the team"]
    assert {stat.S_IMODE(path.stat().st_mode) for path in team.paths.credentials.rglob("deploy")} == {0o600}
    assert ctl("set-secret", "deploy", "alpha", "--remove")[0] == 0
    assert load_config(team.paths, "alpha").secrets["deploy"] == "of the team"

    (team.paths.credentials / "agents/alpha/discord-token").unlink()
    assert ctl("set-token", "alpha", stdin=alpha.bot.token)[0] == ctl("check")[0] == 0


def test_a_wrong_secret_is_refused_unrepeated_and_the_old_one_stays(team, discord, ctl, snapshot):
    alpha, beta, other = team.add("alpha"), team.add("beta"), discord.add_bot("other")
    assert ctl("set-secret", "database", "alpha", "--env", "DB", stdin="hunter22")[0] == 0
    before = snapshot()
    for command, pasted, cause in [
        ("set-token alpha", "a-wrong-token", "Discord refused that token"),
        ("set-token alpha", beta.bot.token, "which beta uses"),
        ("set-token alpha", other.token, "add --new-bot"),
        ("set-token alpha", TEAM_KEY, "That is an Anthropic key"),
        ("set-key", f"M{'a' * 25}.bbbbbb.{'c' * 38}", "looks like a bot token"),
        ("set-key", "sk-ant-admin01-abcdef", "admin key"),
        ("set-key alpha", "sk-ant-oat01-abcdef", "counselctl login"),
        ("set-secret oauth --env CLAUDE_CODE_OAUTH_TOKEN", "sk-ant-oat01-abcdef", "counselctl login"),
        ("set-secret ../outside", "hunter23", "cannot name a secret"),
        ("set-secret alpha beta", "hunter23", "Name the secret first"),
        ("set-secret Discord-Token alpha", alpha.bot.token, "counselctl set-token"),
        ("set-secret big", "x" * 70_000, "larger than the limit"),
        ("set-secret other --env A-B", "hunter23", "not the name of an environment variable"),
        ("set-secret database alpha --remove", "unread", "secret_env.DB"),
    ]:
        code, said = ctl(*command.split(), stdin=pasted)
        assert code != 0 and cause in said, said
        assert pasted not in said and snapshot() == before
