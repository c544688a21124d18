import signal
import stat

import pytest

from counsel.chat.discord.links import CHAT_PERMISSIONS
from counsel.config.load import load_config
from counsel.ctl.setup.roles import PRESETS
from counsel.testing import Agent, until

pytestmark = pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork")

KEY = "sk-ant-api03-not-a-real-key"
WITH_CHANNELS = CHAT_PERMISSIONS | 1 << 4


def start_as_written(team, name):
    """The files that `add-agent` wrote, in place of those that the test's `Agent` writes."""
    written = {path: path.read_bytes() for path in team.paths.config.rglob("*") if path.is_file()}
    channel = load_config(team.paths, name).agent.home_channel
    team.agents[name] = agent = Agent(team, name, {"home_channel": channel})
    for path, content in written.items():
        path.write_bytes(content)
    return agent.start()


def test_two_pastes_and_one_link_lead_from_nothing_to_an_agent_that_answers(team, discord, bare, terminal):
    bot, general = discord.add_bot("alpha", joined=False), discord.add_channel("general")
    bot.message_content_intent = False
    screen = terminal("add-agent", "Alpha", *bare, "--env", f"ANTHROPIC_BASE_URL={team.model.url('alpha')}")
    screen.expect("New Application")
    screen.answer(r"Bot token \(hidden\): ", KEY)
    screen.expect("That is an Anthropic key")
    screen.answer(r"\(hidden\): ", "a-wrong-token")
    screen.expect("Discord refused that token")
    screen.answer(r"\(hidden\): ", f" {bot.token} ")
    screen.expect("Turned on the Message Content intent")
    assert bot.message_content_intent and bot.members_intent
    assert screen.expect(rf"client_id={bot.id}\S+permissions=(\d+)\s")[1] == str(WITH_CHANNELS)
    discord.invite("alpha", WITH_CHANNELS)
    screen.answer(r"Make owner the team's owner.*: ", "")
    screen.answer(r"Home channel.*\[#alpha\]: ", "")
    screen.answer(r"Persona \[assistant\]: ", "wizard")
    screen.answer(r"Try again(?s:.*)Persona \[assistant\]: ", "Assistant")
    screen.answer(r"sonnet +\$2.00 in, \$10.00 out(?s:.*)Model \[default\]: ", "sonnet")
    screen.answer(r"DMs belong to the team\?.*: ", "")
    screen.answer(r"API key \(hidden\): ", KEY)
    assert screen.wait() == 0
    assert "counsel-agent alpha" in screen.shown
    assert bot.token not in screen.shown and KEY not in screen.shown

    assert not discord.messages(general)
    [hello] = discord.messages(load_config(team.paths, "alpha").agent.home_channel)
    assert "I am alpha. A capable generalist" in hello.text and hello.pinged == [discord.owner]
    assert stat.S_IMODE((team.paths.credentials / "team/anthropic-key").stat().st_mode) == 0o600
    written = load_config(team.paths, "alpha").agent
    assert (written.model, written.network.mode) == ("sonnet", "public")
    assert start_as_written(team, "alpha").ask("ready?").text == "echo: ready?"


def test_by_flags_a_second_run_changes_nothing_and_a_third_only_what_differs(
    team, discord, bare, ctl, snapshot, tmp_path
):
    bot, key = discord.add_bot("alpha", permissions=WITH_CHANNELS), tmp_path / "key.txt"
    key.write_bytes(f"{KEY}\r\n".encode("utf-16"))
    team.write("counsel.yaml", "# An example.\n# server: 900000000000000001\n")
    command = ["add-agent", "alpha", *bare, "--token-file", "-", "--key-file", key, "--create-channel"]
    assert ctl(*command, "--set", "permissions.deny=[WebFetch]", stdin=bot.token)[0] == 0
    config, first = load_config(team.paths, "alpha"), snapshot()
    assert (config.team.server, config.team.owners) == (discord.server_id, (discord.owner,))
    assert config.secrets["anthropic-key"] == KEY and config.agent.permissions.deny == ("WebFetch",)
    assert team.paths.team_file.read_text().startswith("# An example.")

    code, said = ctl(*command, stdin=bot.token)
    assert (code, snapshot()) == (0, first) and "Nothing to change" in said
    assert ctl("add-agent", "alpha", "--model", "opus")[0] == 0
    assert [path.name for path, content in snapshot().items() if content != first[path]] == ["alpha.yaml"]
    assert len(discord.messages(config.agent.home_channel)) == 1
    assert len(discord.calls("POST", "/guilds/")) == 1


def test_running_teammates_learn_of_it_and_keep_their_account(team, discord, alpha, ctl, tmp_path):
    bot, channel, friend = discord.add_bot("beta"), discord.add_channel("lab"), discord.add_person("friend")
    (tmp_path / "key").write_text(KEY)
    flags = ["--channel", "#Lab", "--key-file", tmp_path / "key", "--owner", f"<@{friend}>"]
    code, said = ctl("add-agent", "beta", *flags, stdin=bot.token)
    assert code == 0 and "Reloaded alpha" in said
    mine, theirs = load_config(team.paths, "beta"), load_config(team.paths, "alpha")
    assert (mine.agent.home_channel, mine.team.owners) == (channel, (discord.owner, friend))
    assert mine.secrets["anthropic-key"] == KEY != theirs.secrets["anthropic-key"]
    discord.say(channel, f"{alpha.mention} over to you", by=bot.id)
    discord.wait_for("over to you", channel, by=alpha.id)


def test_each_refusal_names_its_cause_and_leaves_nothing(team, discord, ctl, snapshot, tmp_path):
    alpha, good = team.add("alpha"), discord.add_bot("beta", permissions=WITH_CHANNELS)
    deaf, absent = discord.add_bot("deaf"), discord.add_bot("absent", joined=False)
    deaf.message_content_intent = deaf.may_set_intents = False
    discord.deny(discord.add_channel("closed"), good.id, "send_messages")
    discord.deny(discord.add_channel("private"), good.id, "view_channel")
    (tmp_path / "oauth").write_text("sk-ant-oat01-not-a-real-token")
    before = snapshot()
    for name, flags, token, cause in [
        ("beta", [], alpha.bot.token, "which alpha uses"),
        ("alpha", ["--token-file", "-"], good.token, "--new-bot"),
        ("beta", [], "", "none was given"),
        ("beta", [], "123456789012345678", "That is an id"),
        ("beta", [], deaf.token, f"applications/{deaf.id}/bot"),
        ("beta", ["--wait", "0"], absent.token, f"&guild_id={discord.server_id}"),
        ("beta", ["--channel", "labs"], good.token, "no text channel #labs"),
        ("beta", ["--channel", "private"], good.token, "If the channel is private, add the bot"),
        ("beta", ["--channel", "closed"], good.token, "may not write in #closed"),
        ("beta", ["--persona", "asistant"], good.token, "Did you mean assistant?"),
        ("beta", ["--set", "idle_slep=5m"], good.token, "Did you mean idle_sleep?"),
        ("beta", ["--env", "GH_TOKEN=abcdef"], good.token, "looks like a secret"),
        ("beta", ["--server", "1" * 18], good.token, "another server"),
        ("beta", ["--key-file", tmp_path / "oauth"], good.token, "counselctl login"),
        ("../beta", [], good.token, "cannot name an agent"),
    ]:
        code, said = ctl("add-agent", name, *flags, stdin=token)
        assert code != 0 and cause in said, said
        assert good.token not in said and snapshot() == before


def test_a_late_failure_takes_back_the_files_the_folders_and_the_channel(team, discord, bare, ctl, snapshot):
    bot = discord.add_bot("alpha", permissions=WITH_CHANNELS)
    code, said = ctl("add-agent", "alpha", *bare, "--set", "secret_env.X=absent", stdin=bot.token)
    assert code == 78 and "no secret has that name" in said
    assert snapshot() == {} and [call.status for call in discord.calls("DELETE", "/channels/")] == [200]


def test_ctrl_c_while_it_waits_for_a_channel_leaves_nothing(discord, bare, terminal, snapshot):
    screen = terminal("add-agent", "alpha", *bare)
    screen.answer(r"\(hidden\): ", discord.add_bot("alpha").token)
    screen.answer("team's owner.*: ", "n")
    screen.answer("owner's id: ", f"<@{discord.owner}>")
    screen.answer(r"\[#alpha\]: ", "1")
    screen.expect(f"permissions={WITH_CHANNELS}(?s:.*)Waiting for #alpha")
    screen.type("\x03")
    assert screen.wait() not in (0, -signal.SIGINT)
    assert "Traceback" not in screen.shown and snapshot() == {}


def test_setup_comes_first_or_changes_the_team_later(team, discord, bare, ctl):
    assert ctl("setup", *bare, "--timezone", "Mars/Olympus")[0] == 78 and not team.paths.config.exists()
    code, said = ctl("setup", *bare, "--key-file", "-", "--env", "AWS_REGION=eu-west-1", stdin=KEY)
    assert code == 0 and "add-agent" in said
    assert ctl("set-secret", "cloud", "--env", "A-B", stdin="hunter22")[0] == 78
    assert ctl("set-secret", "cloud", "--env", "AB", stdin="hunter22")[0] == 0
    assert "add-agent" in ctl("check")[1]
    discord.add_channel("alpha")
    assert ctl("add-agent", "alpha", stdin=discord.add_bot("alpha").token)[0] == 0
    assert ctl("setup", "--owner", "2" * 18, "--timezone", "asia/tokyo")[0] == 0
    config = load_config(team.paths, "alpha")
    assert (config.team.owners, config.team.timezone) == (("2" * 18,), "Asia/Tokyo")
    assert config.agent.env == {"AWS_REGION": "eu-west-1"} and config.secrets["anthropic-key"] == KEY


def test_a_preset_goes_on_where_it_broke_off(team, discord, ctl, tmp_path):
    names, tokens = [f"web-{role}" for role in PRESETS["product"]], tmp_path / "tokens"
    tokens.mkdir()
    assert "web-lead" in ctl("add-team", "product", "--prefix", "web-")[1]
    for name in names:
        (tokens / name).write_text(discord.add_bot(name, permissions=WITH_CHANNELS).token)
    staff = discord.add_role("Staff")
    discord.bots[names[2]].message_content_intent = discord.bots[names[2]].may_set_intents = False
    command = ["add-team", "Product", "--prefix", "web-", "--token-dir", tokens, "--model", "sonnet"]
    assert ctl(*command, "--allow", "staff")[0] == 78 and team.paths.agent_names() == sorted(names[:2])
    discord.bots[names[2]].message_content_intent = True
    assert ctl(*command)[0] == 0
    agents = [load_config(team.paths, name).agent for name in names]
    assert tuple(agent.persona for agent in agents) == PRESETS["product"]
    assert len({agent.home_channel for agent in agents}) == 4 and agents[3].model == "sonnet"
    assert {agent.allow.roles for agent in agents} == {(staff,)}


def test_a_preset_asks_once_who_else_may_use_it_and_enter_gives_each_a_new_channel(
    team, discord, terminal, tmp_path
):
    names, tokens = PRESETS["product"], tmp_path / "tokens"
    general = discord.add_channel("general")
    maria, staff = discord.add_person("maria"), discord.add_role("Staff")
    tokens.mkdir()
    for name in names:
        (tokens / name).write_text(discord.add_bot(name, joined=False).token)
    screen = terminal("add-team", "product", "--token-dir", tokens, "--owner-dms", "private")
    for name in names:
        discord.invite(name, int(screen.expect(r"permissions=(\d+)\D")[1]))
        screen.answer(rf"Home channel.*\[#{name}\]: ", "")
        if name == "lead":
            screen.answer(r"Who else may use it.*: ", "mar")
            screen.answer(r"Did you mean the person maria(?s:.*)Who else may use it.*: ", "@Maria, staff")
    assert screen.wait() == 0
    agents = [load_config(team.paths, name).agent for name in names]
    assert {(agent.allow.users, agent.allow.roles) for agent in agents} == {((maria,), (staff,))}
    assert len({general, *(agent.home_channel for agent in agents)}) == 5


def test_a_removed_agent_keeps_its_data_and_comes_back_until_it_is_purged(team, discord, alpha, ctl):
    beta = team.add("beta", model="opus").start()
    (beta.dirs.workspace / "work").write_text("kept")
    code, said = ctl("remove-agent", "beta")
    assert code == 0 and "Reloaded alpha" in said and team.paths.agent_names() == ["alpha"]
    assert beta.wait_exit() == 0

    assert ctl("add-agent", "beta")[0] == 0
    agent = load_config(team.paths, "beta").agent
    assert (agent.model, agent.home_channel) == ("opus", beta.channel)
    assert ctl("remove-agent", "beta", "--purge")[0] == 1 and (beta.dirs.workspace / "work").exists()

    assert ctl("remove-agent", "beta")[0] == ctl("remove-agent", "beta", "--purge", "--yes")[0] == 0
    assert not [*team.paths.config.rglob("beta*"), *team.paths.state.rglob("beta*")]
    assert until(alpha.status)["name"] == "alpha"


def test_the_choice_for_the_owners_dms_is_written_as_team_chats(team, discord, bare, ctl):
    assert ctl("setup", *bare, "--key-file", "-", stdin=KEY)[0] == 0
    for name, choice, expected in (("alpha", "team", [discord.owner]), ("beta", "private", [])):
        discord.add_channel(name)
        code, said = ctl("add-agent", name, "--owner-dms", choice, stdin=discord.add_bot(name).token)
        assert code == 0, said
        assert list(load_config(team.paths, name).team.team_chats) == expected
