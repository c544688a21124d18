"""Setting a team up on Slack, and finding what its apps lack."""

import json
import shutil
from urllib.parse import unquote_plus

import pytest

from counsel.chat.slack.manifest import manifest
from counsel.config.load import load_config
from counsel.ctl.doctor import slack as slack_doctor
from counsel.ctl.doctor import slack_live
from counsel.ctl.setup.roles import PRESETS
from counsel.testing import Agent, Team, reply, say, until, use

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")


@pytest.fixture
def team(tmp_path):
    with Team(tmp_path, platform="slack") as team:
        team.slack.front.rate_window = 0
        yield team


@pytest.fixture
def bare(team):
    shutil.rmtree(team.paths.config)
    return ["--api-url", team.slack.api_url]


def install(team, name):
    return team.slack.add_bot(name, joined=False, manifest=manifest(name))


def both_tokens(app):
    return f"SLACK_APP_TOKEN={app.app_token}\r\nSLACK_BOT_TOKEN='{app.token}'\r\n"


def test_one_link_and_two_pastes_lead_from_nothing_to_an_agent_that_answers(team, bare, terminal):
    slack, other = team.slack, install(team, "other")
    ann = slack.add_person("ann")
    screen = terminal("add-agent", "alpha", *bare, "--env", f"ANTHROPIC_BASE_URL={team.model.url('alpha')}")
    screen.answer(r"Where does the team talk\? \[discord\]: ", "slack")
    linked = json.loads(unquote_plus(screen.expect(r"manifest_json=(\S+)\s")[1]))
    app = slack.add_bot("alpha", joined=False, manifest=linked)
    app.scopes.remove("files:read")
    screen.answer(r"Bot token \(hidden\): ", app.app_token)
    screen.answer(r"That has no bot token(?s:.*)\(hidden\): ", "xoxb-wrong")
    screen.answer(r"Slack refused that bot token(?s:.*)\(hidden\): ", app.token)
    screen.answer(r"App-level token \(hidden\): ", other.app_token)
    screen.answer(r"of another app(?s:.*)\(hidden\): ", app.app_token)
    screen.expect("lacks the scopes files:read")
    slack.reinstall("alpha", linked)
    screen.answer(r"Make owner the team's owner.*: ", "n")
    screen.answer(r"name or member id: ", "@Ann")
    screen.answer(r"Home channel.*\[#alpha\]: ", "")
    screen.answer(r"Create the public channel #alpha.*: ", "")
    for question in (r"Persona \[.*: ", r"Model \[.*: ", r"DMs belong to the team\?.*: "):
        screen.answer(question, "")
    screen.answer(r"API key \(hidden\): ", "sk-ant-api03-not-a-real-key")
    assert screen.wait() == 0
    config = load_config(team.paths, "alpha")
    home = config.agent.home_channel
    assert (config.team.platform, config.team.server, config.team.owners) == (
        "slack",
        slack.server_id,
        (ann,),
    )
    assert f"slack.com/archives/{home}" in screen.shown and app.token not in screen.shown
    [hello] = slack.messages(home)
    assert "I am alpha" in hello.text and hello.pinged == [ann] and ann in slack.world.channels[home].members

    written = {path: path.read_bytes() for path in team.paths.config.rglob("*") if path.is_file()}
    team.agents["alpha"] = alpha = Agent(team, "alpha", {"home_channel": home})
    for path, content in written.items():
        path.write_bytes(content)
    assert alpha.start().ask("ready?", by=ann).text == "echo: ready?"


def test_a_team_by_flags_shares_its_home_channels_and_takes_names(team, bare, ctl, snapshot, tmp_path):
    slack, tokens = team.slack, tmp_path / "tokens"
    preset, names = next(iter(PRESETS.items()))
    tokens.mkdir()
    for name in names:
        (tokens / name).write_text(both_tokens(install(team, name)))
    group, bob = slack.add_role("devs"), slack.add_person("bob")
    existing = slack.add_channel(names[1], members=[slack.owner])
    command = ["add-team", preset, *bare, "--token-dir", tokens, "--allow", "devs"]
    code, said = ctl(*command)
    assert code != 0 and "add --platform slack" in said and not slack.calls()

    assert ctl(*command, "--platform", "slack")[0] == 0
    configs = [load_config(team.paths, name) for name in names]
    assert configs[1].agent.home_channel == existing and configs[3].agent.allow.roles == (group,)
    for config in configs:
        members = slack.world.channels[config.agent.home_channel].members
        assert {*members} == {slack.owner, *(other.agent.bot_id for other in configs)}
    before = snapshot()
    assert "Nothing to change" in ctl("add-agent", names[0])[1] and snapshot() == before
    assert "share one platform" in ctl("add-agent", "extra", "--platform", "discord")[1]
    assert f"{names[0]} uses" in ctl("add-agent", "extra", "--token-file", tokens / names[0])[1]
    assert "manifest_json=" in ctl("add-agent", "extra", "--token-file", "-", stdin="hello")[1]
    assert f"users: {bob}" in ctl("allow", names[0], "--user", "bob", "--yes")[1]


def test_set_token_replaces_either_token_and_keeps_the_other(team, ctl):
    app = team.add("alpha").bot
    app.token += "-new"
    assert ctl("set-token", "alpha", stdin=app.token)[0] == 0
    assert {app.token, app.app_token} <= {*load_config(team.paths, "alpha").secrets.values()}
    assert "--new-bot" in ctl("set-token", "alpha", stdin=both_tokens(install(team, "other")))[1]
    app.app_scopes.clear()
    assert "connections:write" in ctl("set-token", "alpha", stdin=app.app_token)[1]


def test_doctor_names_a_missing_scope_a_missing_event_and_a_channel_without_the_bot(team, ctl, monkeypatch):
    def faults():
        found = slack_doctor.examine(load_config(team.paths, "alpha"))
        return [finding.detail for finding in found if finding.status not in ("ok", "skipped")]

    def live():
        alpha.model.will(
            lambda request: use("Bash", command=request.envelopes[-1]["text"].rpartition(": ")[2]),
            lambda request: reply(request.results[0]),
            say("Done."),
        )
        said = ctl("doctor", "--live", "alpha", "--yes", "--json")[1]
        assert alpha.bot.app_id not in said and not alpha.posts() and not team.slack.world.files
        return [
            f"{item['check']}: {item['detail']}" for item in json.loads(said) if item["status"] == "fault"
        ]

    monkeypatch.setattr(slack_doctor, "_MARGIN", 1.0)
    alpha = team.add("alpha")
    alpha.bot.scopes.remove("reactions:write")
    assert faults() == ["the app lacks reactions:write, so it cannot show receipts"]
    team.slack.reinstall("alpha", manifest("alpha"))
    team.slack.leave(alpha.channel, alpha.id)
    assert faults() == [f"the home channel {alpha.channel} does not have the bot in it"]
    team.slack.join(alpha.channel, alpha.id)

    alpha.bot.events.remove("message.im")
    alpha.start()
    until(lambda: alpha.status()["discord"]["up_seconds"] > 2)
    assert faults() == []
    team.slack.say(team.slack.dm("alpha"), "Are you there?")
    [fault] = until(faults)
    assert "message.im" in fault
    with monkeypatch.context() as patch:
        patch.setattr(slack_live, "_EVENT_SECONDS", 0)
        assert live() == [f"events: {fault}"]
    alpha.bot.events.add("message.im")
    assert live() == []
