"""Watched messages are filtered and folded, so that noise starves nothing."""

import pytest

from counsel.config.keys.events import Watch
from counsel.config.load import load_config
from counsel.core.digests import of_text
from counsel.core.errors import ConfigError
from counsel.testing import Gate, say, until, use


@pytest.mark.parametrize(
    ("one", "other", "are_alike"),
    [
        ("Build 9 passed in 31.5 s", "Build 100 passed in 2.0 s", True),
        ("a1b2c3d at 10:00:00 https://ci.example/a", "fee1dead at 09:05:31 https://ci.example/b", True),
        ("Build 7 passed", "Build 8 failed", False),
        ("12 passed, 0 failed", "9 passed, 3 failed", False),
        ("exit code 0.", "exit code 1.", False),
        ("disk full on web", "disk full on db", False),
    ],
)
def test_messages_are_alike_when_only_numbers_commits_and_links_differ(one, other, are_alike):
    assert (of_text(one).likeness == of_text(other).likeness) is are_alike


@pytest.mark.parametrize(
    ("match", "expected"),
    [(None, True), ("FAILED", True), ("failed", False), ("(?i)error|failed", True), ("(a+)+$", False)],
)
def test_match_is_a_regular_expression_whose_time_is_linear(match, expected):
    rule = Watch(channel="9" * 18, senders=["8" * 18], match=match)
    assert rule.matches("a" * 5000 + " Build 7 FAILED") is expected


def test_a_match_that_is_no_regular_expression_is_refused_with_advice(team):
    team.add("alpha", watch={"channel": "9" * 18, "senders": "8" * 18, "match": "FAILED ("})
    with pytest.raises(ConfigError, match="backslash"):
        load_config(team.paths, "alpha")


@pytest.fixture
def builds(discord):
    return discord.add_channel("builds")


@pytest.fixture
def ci(discord):
    return discord.add_person("ci", is_bot=True)


@pytest.mark.integration
def test_only_a_match_wakes_the_agent_and_its_prompt_is_answered(team, discord, builds, ci):
    rule = {"channel": builds, "senders": ci, "match": "FAILED", "prompt": "Find the cause."}
    alpha = team.add("alpha", watch=rule).start()
    alpha.model.will(say("The disk is full."))
    discord.say(builds, "Build 1 passed", by=ci)
    discord.say(builds, "Build 2 FAILED", by=ci)
    discord.wait_for("The disk is full.", builds)
    [request] = alpha.model.requests
    assert "Find the cause." in request.new_text and "Build 1" not in request.text
    assert [(item["text"], item["untrusted"]) for item in request.envelopes] == [("Build 2 FAILED", "true")]


def test_a_storm_folds_and_holds_up_neither_a_red_build_nor_a_teammate(team, discord, builds, ci):
    mate = discord.add_person("mate", is_bot=True)
    watch = {"channel": builds, "senders": ci}
    alpha = team.add("alpha", watch=watch, teammates={"mate": mate}, max_bot_turns=1, event_gather=0).start()
    alpha.model.default = say("NO_REPLY")
    alpha.model.will(gate := Gate(say("NO_REPLY")))
    discord.say(builds, "Build 1 passed", by=ci)
    gate.wait()
    for number in range(2, 42):
        discord.say(builds, f"Build {number} passed", by=ci)
    until(lambda: alpha.status()["discord"]["sequence"] >= discord.last_event("alpha"))
    until(lambda: not alpha.status()["unread"])
    gate.open()
    [folded] = alpha.model.wait_for("40 alike events").envelopes
    assert "Build 3 passed" in folded["text"] and "2 → 41" in folded["text"]
    assert (folded["count"], alpha.model.count) == ("40", 2)

    for number in range(42, 50):
        alpha.wait_idle()
        discord.say(builds, f"Build {number} passed", by=ci)
    alpha.wait_idle()
    assert (alpha.model.count, alpha.status()["queue"]) == (2, 1)
    discord.say(builds, "Build 50 failed", by=ci)
    alpha.model.wait_for("Build 50 failed")
    alpha.hear(f"{alpha.mention} have a look", by=mate)
    alpha.model.wait_for("have a look")
    team.advance(300)
    assert alpha.model.wait_for("Build 49 passed").envelopes[0]["count"] == "8"


@pytest.mark.parametrize(("keys", "runs"), [({}, False), ({"powers": "full"}, True)])
def test_a_watched_post_only_reports_unless_its_rule_says_otherwise(team, discord, builds, ci, keys, runs):
    watch = {"channel": builds, "senders": ci, **keys}
    alpha = team.add("alpha", watch=watch, event_gather=0, approval_wait="0s").start()
    alpha.model.will(use("Bash", command="touch ran"), say("NO_REPLY"))
    discord.say(builds, "FAILED: a title that anyone can write", by=ci)
    until(lambda: alpha.model.count == 2)
    assert (alpha.dirs.workspace / "ran").exists() is runs


def test_deleting_the_first_of_alike_posts_leaves_the_others(team, discord, builds, ci):
    alpha = team.add("alpha", watch={"channel": builds, "senders": ci}, event_gather=0).start()
    alpha.control("pause", by="ann")
    posts = [discord.say(builds, f"Build {number} failed", by=ci) for number in (71, 72, 73, 74)]
    discord.delete(posts[0])
    discord.delete(posts[2])
    alpha.wait_idle()
    alpha.control("unpause")
    [shown] = alpha.model.wait_for("Build 74").envelopes
    assert "Build 72" in shown["text"] and "Build 71" not in shown["text"] and "Build 73" not in shown["text"]
