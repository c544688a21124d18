"""Agents that talk to each other, through real launchers."""

import json

import pytest

from counsel.config.load import load_config
from counsel.config.roster import role_in
from counsel.core.errors import ConfigError
from counsel.core.markup import with_mentions
from counsel.features.team.teamwork import check
from counsel.testing import reply, say, until, use


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("@beta, look", "<@2>, look"),
        ("ask @Beta. **@beta** (@beta's) _@beta_", "ask <@2>. **<@2>** (<@2>'s) _<@2>_"),
        ("@beta-2 and @beta- 请@beta看", "<@3> and <@2>- 请<@2>看"),
        ("`@beta` ``a ` @beta`` @beta", "`@beta` ``a ` @beta`` <@2>"),
        ("```\n@beta\n```\n@beta\n```py\n@beta", "```\n@beta\n```\n<@2>\n```py\n@beta"),
        ("a@beta @beta.com @beta/pkg https://x.example/?u=@beta \\@beta @betamax @gamma <@2>", None),
    ],
)
def test_a_name_becomes_a_mention_outside_code_links_and_addresses(text, expected):
    assert with_mentions(text, {"beta": "2", "beta-2": "3"}) == (expected or text)


@pytest.mark.parametrize(
    "title", ["# Critic\n\n", "# Critic\n", "Critic\n===\n", "---\na: b\n---\n# C\n", ""]
)
def test_a_role_is_the_first_paragraph_after_the_title(title):
    assert role_in(f"{title}Finds the\nflaw.\n\nMore.") == "Finds the flaw."


def test_a_remote_teammate_needs_an_id_and_a_name_of_its_own(team):
    team.add("beta")
    alpha = team.add("alpha", teammates={"Beta": "9" * 18, "two words": "8" * 18})
    assert len(list(check(load_config(team.paths, "alpha")))) == 2
    alpha.configure(teammates={"gamma": "soon"})
    with pytest.raises(ConfigError, match=r"teammates\.gamma: not a Discord id"):
        load_config(team.paths, "alpha")


def test_a_long_hand_off_arrives_whole_in_one_turn_also_by_catch_up(team, discord):
    team.write("personas/critic.md", "# Critic\n\nFinds the flaw.\n\nA private method.")
    remote = {"gamma": {"bot_id": "9" * 18, "role": "Runs the lab."}, "delta": "8" * 18}
    alpha, beta = team.add("alpha", teammates=remote), team.add("beta", persona="critic")
    beta.model.default = say("Read.")
    team.start()
    text = "\n".join(f"line {number:04} of a long brief" for number in range(200))
    alpha.model.will(reply(f"@beta {text}"), say("Done."))
    alpha.ask("hand it over")
    [envelope] = beta.model.wait_for("line 0000").envelopes
    assert (envelope["text"], envelope["user"], envelope["is_bot"]) == (f"@beta {text}", "BOT:alpha", "true")
    assert [post.pinged for post in alpha.posts()] == [[beta.id], [], []]

    beta.wait_idle()
    beta.stop()
    alpha.model.will(reply(f"{text}\nover to @beta"), say("Done."))
    alpha.ask("again")
    [envelope] = (beta.start().model.wait_for("over to")).envelopes
    beta.wait_idle()
    assert (envelope["text"], beta.model.count) == (f"{text}\nover to @beta", 2)

    alpha.call("reply", chat_id=alpha.channel, text="⚙️ Only looks like a notice, @beta")
    beta.model.wait_for("Only looks like a notice")

    request = alpha.model.requests[0]
    guide = request.system[request.system.index("# Your team") :].partition("disagree.")[0]
    assert "- @beta: Finds the flaw.\n- @delta\n- @gamma: Runs the lab." in guide
    [tool] = (tool for tool in request.body["tools"] if tool["name"].endswith("delegate"))
    assert len(guide) + len(json.dumps(tool)) < 1300


def test_a_lost_part_delays_a_hand_off_and_other_talk_wakes_only_with_listen_all(team, discord):
    remote = discord.add_person("remote", is_bot=True)
    alpha = team.add("alpha", teammates={"remote": remote}).start()
    alpha.model.default = say("Read.")
    alpha.hear("small talk", by=remote)
    alpha.hear(f"{alpha.mention} first\n-# 1/3", by=remote)
    alpha.hear("second\n-# 2/3", by=remote)
    alpha.wait_idle()
    assert (alpha.status()["state"], alpha.model.count) == ("held", 0)

    team.advance(61)
    [envelope] = alpha.model.wait_for("first").envelopes
    assert (envelope["text"], envelope["missing_parts"]) == ("@alpha first\nsecond", "1")
    alpha.hear("third\n-# 3/3", by=remote)
    assert alpha.model.wait_for("third").envelopes[0]["text"] == "third"
    assert "small talk</overheard>" in alpha.model.requests[0].new_text

    alpha.configure(listen="all")
    alpha.reload()
    alpha.hear("not for alpha", by=remote)
    assert alpha.model.wait_for("not for alpha").envelopes[0]["mentions_me"] == "false"


def test_the_cap_ends_a_loop_with_one_notice_and_continue_goes_on(team, discord):
    alpha, beta = team.add("alpha", max_bot_turns=2), team.add("beta", max_bot_turns=2)
    for agent, other in ((alpha, "beta"), (beta, "alpha")):
        agent.model.default = lambda r, other=other: reply(f"@{other} ok") if r.envelopes else say("Done.")
    team.start()
    alpha.hear("begin")
    notice = discord.wait_for("holding their messages")
    team.advance(20)
    beta.restart().wait_idle()
    alpha.wait_idle()
    assert (len(alpha.said()), len(beta.said()), alpha.notices(), len(beta.notices())) == (3, 2, [], 1)
    assert (beta.status()["state"], beta.status()["queue"], notice.pinged) == ("held", 1, [discord.owner])

    assert "Only a listed" in discord.click(notice, "Continue", by=discord.add_person("stranger")).text
    discord.click(notice, "Continue").acknowledged()
    discord.wait_for("holding their messages", after=notice.id)
    assert (len(alpha.said()), beta.said().count(f"{alpha.mention} ok")) == (5, 4)
    assert discord.fresh(notice).buttons == {}
    stale = discord.click(notice, "Continue")
    until(lambda: "over already" in stale.text)
    assert beta.status()["bot_turns"] == 2

    alpha.model.default = beta.model.default = say("Enough.")
    beta.ask("stop that")
    assert (beta.status()["queue"], beta.status()["bot_turns"]) == (0, 1)


def test_a_watched_webhook_wakes_as_untrusted_outside_the_cap_and_a_reply_ping_does_not(team, discord):
    builds, mate = discord.add_channel("builds"), discord.add_person("mate", is_bot=True)
    with discord.backend() as backend:
        hook, other = (str(backend.create_webhook(int(builds), "ci", int(discord.owner)).id) for _ in "ab")
    watch = {"channel": builds, "senders": hook}
    alpha = team.add("alpha", watch=watch, max_bot_turns=1, allow={"bots": [mate]}).start()
    alpha.model.default = lambda r: use("reply", chat_id=builds, text="seen") if r.envelopes else say("Done.")
    discord.say(builds, "same name, other hook", by=other, webhook_id=int(other))
    discord.say(alpha.channel, "right hook, wrong channel", by=hook, webhook_id=int(hook))
    discord.say(builds, by=hook, webhook_id=int(hook), embeds=[{"title": "Build 7 failed"}])
    seen = discord.wait_for("seen")
    discord.say(builds, "a reply that pings", by=mate, reply_to=seen.id)
    alpha.wait_idle()

    [envelope] = alpha.model.requests[0].envelopes
    assert (envelope["untrusted"], envelope["user"]) == ("true", "BOT:ci")
    assert "Build 7 failed" in envelope["text"]
    assert not any(text in alpha.model.requests[-1].text for text in ("other hook", "wrong channel"))
    assert (alpha.status()["queue"], alpha.notices()) == (0, [])
    discord.say(builds, "Build 8 failed", by=hook, webhook_id=int(hook))
    alpha.model.wait_for("Build 8 failed")
    assert alpha.status()["bot_turns"] == 0
