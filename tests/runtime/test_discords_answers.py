"""Discord's less usual answers, and the host's."""

import json
import shutil

import pytest

from counsel.config.proxies import proxy_for
from counsel.testing import reply, say, until
from tests.features.chat.images.image_api import picture


def test_catch_up_waits_for_a_server_that_is_unavailable_at_the_start(alpha, discord):
    alpha.stop()
    alpha.hear("Sent meanwhile.")
    with discord.server_unavailable():
        alpha.launch()
        until(lambda: "the server is unavailable" in alpha.log)
    discord.wait_for("echo: Sent meanwhile.")


def test_idle_channels_do_not_delay_the_home_channel(team, discord):
    for number in range(100):
        discord.add_channel(f"idle-{number}")
    team.add("alpha").start().ask("hello")
    calls = discord.calls()
    first_answer = next(
        n for n, call in enumerate(calls) if call.method == "POST" and call.path.endswith("/messages")
    )
    assert first_answer < 60


def test_work_that_needs_no_discord_runs_while_it_is_down(team, alpha, discord):
    alpha.call("schedule_create", prompt="Tidy up.", after="1m")
    alpha.stop()
    team.advance(61)
    with discord.down():
        alpha.launch()
        alpha.model.wait_for("Tidy up.")
        assert "echo: ping" in team.ctl("ask", "alpha", "ping").stdout
    discord.wait_for("echo: Tidy up.")


def test_a_forum_can_be_the_home_channel(team, discord):
    alpha = team.add("alpha", home_channel=discord.add_channel("help", "forum")).start()
    for text in ("One.", "Two."):
        alpha.call("reply", chat_id=alpha.channel, text=text)
    assert discord.wait_for("One.").chat_id == discord.wait_for("Two.").chat_id != alpha.channel


def test_a_post_waits_for_a_forum_posts_first_message(alpha, discord):
    discord.fail("POST", "/channels/*/messages", 400, times=2, code=40058)
    assert alpha.ask("hello").text == "echo: hello"


def test_automod_is_named_and_the_model_may_rephrase(alpha, discord):
    discord.fail("POST", "/channels/*/messages", 400, code=200000)
    alpha.model.will(reply("A rude word."), reply("A kind word."), say(""))
    alpha.ask("hello")
    assert "AutoMod" in alpha.model.requests[1].results[0] and "AutoMod" in alpha.notices()[0]
    assert alpha.said() == ["A kind word."]


def test_the_envelope_tells_an_owner_the_kind_of_chat_and_the_local_time(team, discord):
    team.configure(timezone="Australia/Brisbane")
    listed = discord.add_person("listed")
    alpha = team.add("alpha", allow={"users": [listed]}).start()
    alpha.ask("from the owner")
    discord.say(discord.add_thread(alpha.channel, "DM"), "from another", by=listed)
    owners, others = (alpha.model.wait_for(text).envelopes[-1] for text in ("from the owner", "from another"))
    assert (owners["is_owner"], "is_owner" in others) == ("true", False)
    assert 'This chat is a thread, with the name "DM"' in alpha.model.wait_for("from another").text
    assert owners["time"].endswith("+1000") and "Australia/Brisbane" in alpha.model.requests[0].new_text


@pytest.mark.parametrize("how", ["reply", "link", "thread", "overheard"])
def test_what_a_message_points_at_reaches_the_model_with_its_files(alpha, discord, how):
    elsewhere = discord.add_channel("elsewhere")
    photo = discord.say(elsewhere, "my cat", files={"cat.png": picture()})
    question = f"{alpha.mention} what is this?"
    if how == "thread":
        discord.say(discord.add_thread(elsewhere, "cat", starter=photo.id), question)
    elif how == "link":
        alpha.hear(f"what is this? {photo.link}")
    else:
        discord.say(elsewhere, question, reply_to=photo.id if how == "reply" else None)
    request = alpha.model.wait_for("what is this?")
    assert "my cat" in request.new_text and any(block["type"] == "image" for block in request.new_blocks)


def test_long_pastes_count_towards_a_turns_limit(alpha, discord):
    alpha.stop()
    for number in range(3):
        alpha.hear(f"log {number}", files={"message.txt": b"a line of a log\n" * 8000})
    alpha.model.default = say("ok")
    alpha.start().model.wait_for("log 2")
    assert [len(request.envelopes) for request in alpha.model.requests if request.envelopes] == [1, 1, 1]


def test_a_deleted_workspace_is_made_again(alpha):
    alpha.ask("one")
    shutil.rmtree(alpha.dirs.workspace)
    assert alpha.ask("two").text == "echo: two"
    assert alpha.dirs.workspace.is_dir() and not alpha.notices()


def test_an_interval_recovers_after_the_clock_was_a_year_ahead(team, alpha, discord):
    alpha.call("schedule_create", prompt="Tick.", every="1h")
    team.advance(365 * 86400, discord_too=False)
    first = discord.wait_for("Tick.")
    alpha.wait_idle()
    team.advance(-365 * 86400, discord_too=False)
    team.advance(3601)
    discord.wait_for("Tick.", after=first.id)


def test_why_finds_a_strangers_message_by_its_bare_id(team, alpha, discord):
    message = discord.say(discord.add_channel("lobby"), "hello", by=discord.add_person("stranger"))
    alpha.wait_idle()
    assert "not listed" in json.loads(team.ctl("why", message.id, "--json").stdout)["alpha"]["rule"]


@pytest.mark.parametrize(
    ("url", "proxy"),
    [
        ("https://discord.com/api", "http://secure:3128"),
        ("wss://gateway.discord.gg/", "http://secure:3128"),
        ("http://127.0.0.1:1/", "http://plain:80"),
        ("https://api.inside.example/", None),
    ],
)
def test_each_client_takes_the_hosts_proxy(monkeypatch, url, proxy):
    for name, value in {"https": "secure:3128", "http": "http://plain:80", "no": ".inside.example"}.items():
        monkeypatch.setenv(f"{name}_proxy", value)
    assert proxy_for(url) == proxy
