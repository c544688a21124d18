"""Claude's account, with the real Claude Code. No sign-in is completed, since that needs Anthropic."""

import json

import pytest

from counsel.testing import until

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


@pytest.fixture
def offline(team):
    """Whatever Claude Code would send to another host ends at the scripted model, which is no proxy."""
    return {"HTTPS_PROXY": team.model.url("").rstrip("/"), "NO_PROXY": "127.0.0.1"}


def test_login_runs_claude_codes_own_sign_in_and_the_agent_then_uses_it(
    team, discord, ctl, terminal, offline
):
    alpha = team.add("alpha", env=offline)
    screen = terminal("login", "alpha")
    remedy = screen.expect(r"overrides a sign-in.*run: counselctl (.*)\r")[1]
    screen.expect(r"https://\S+/oauth/authorize")
    screen.type("\x03")
    screen.wait()
    assert "Traceback" not in screen.shown
    assert ctl(*remedy.split())[0] == 0
    code, said = ctl("login", "alpha", "--status")
    assert code == 1 and "Not logged in" in said and "overrides" not in said

    alpha.start().hear("anyone there?")
    assert "counselctl login alpha" in until(alpha.notices)[0]
    signed_in = {"accessToken": "made-up", "expiresAt": 4e12, "scopes": ["user:inference"]}
    (alpha.dirs.home / ".claude/.credentials.json").write_text(json.dumps({"claudeAiOauth": signed_in}))
    alpha.reload()
    discord.wait_for("echo: anyone there?")
    assert alpha.model.requests[-1].headers["authorization"] == "Bearer made-up"
    discord.say(dm := discord.dm("alpha"), "and in private?")
    discord.wait_for("echo: and in private?", dm)
    assert alpha.model.wait_for("and in private?").headers["authorization"] == "Bearer made-up"
    assert ctl("login", "alpha", "--logout")[0] == 0
    assert not list(alpha.dirs.root.rglob(".credentials.json"))


def test_a_cloud_provider_is_set_up_by_env_and_a_secret(team, ctl, offline):
    alpha = team.add("alpha", env=offline | {"ANTHROPIC_BASE_URL": None})
    address = f"ANTHROPIC_FOUNDRY_BASE_URL={team.model.url('alpha')}"
    assert ctl("set-key", "--remove")[0] == 0
    assert ctl("setup", "--env", "CLAUDE_CODE_USE_FOUNDRY=1", "--env", address)[0] == 0
    assert ctl("set-secret", "foundry-key", "--env", "ANTHROPIC_FOUNDRY_API_KEY", stdin="of-foundry")[0] == 0
    assert alpha.start().ask("hello").text == "echo: hello"
    assert alpha.model.requests[-1].headers["x-api-key"] == "of-foundry"
