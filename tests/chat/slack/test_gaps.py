"""Nothing is lost or doubled when Slack or the launcher fails."""

import subprocess
import sys

import pytest

from counsel.testing import say, until, use

slow = pytest.mark.integration


def exhaust_retries(team, slack):
    def retries():
        with slack.backend():  # never in the middle of a round of them
            return slack.sockets.retries

    for _ in range(3):
        before = retries()
        team.advance(400)
        until(lambda before=before: retries() > before)


def test_after_a_gap_it_answers_channels_dms_and_replies_in_old_threads_once(team, alpha, slack):
    old = alpha.ask("First").chat_id
    team.advance(3600)
    alpha.ask("Second")
    alpha.stop()
    places = [old, slack.dm("alpha"), alpha.channel]
    missed = [slack.say(place, f"Missed {number}") for number, place in enumerate(places)]
    slack.say(old, f"{alpha.mention} /new")
    slack.delete(alpha.hear("Never mind"))
    exhaust_retries(team, slack)
    alpha.start()
    answered_in = [slack.wait_for(f"echo: Missed {number}").chat_id for number in range(3)]
    assert answered_in == [*places[:2], missed[2].id]
    alpha.restart().wait_idle()
    assert len(alpha.said()) == 6 and slack.wait_for("have not run it", old).is_private


def test_lost_answers_rate_limits_errors_and_repeated_events_double_nothing(alpha, slack):
    slack.sockets.acks_to_lose = 1  # a second for the same event would put its retry off by a minute
    slack.fail("*", "chat.postMessage", 429)
    slack.fail("*", "chat.postMessage", 200, code="internal_error")
    slack.fail("*", "chat.postMessage", None)
    slack.fail("*", "files.completeUploadExternal", None)
    (alpha.dirs.workspace / "out.txt").write_text("made")
    alpha.model.will(lambda r: use("reply", chat_id=r.chat_id, text="Once", files=["out.txt"]), say(""))
    alpha.ask("Go")
    until(lambda: slack.sockets.retries)
    alpha.wait_idle()
    assert [(post.text, post.files) for post in alpha.posts()] == [("", {"out.txt": b"made"}), ("Once", {})]
    assert alpha.model.requests[-1].text.count(">Go<") == 1


def test_a_warning_opens_the_next_connection_with_no_gap_and_a_revoked_token_stops_it(alpha, slack):
    alpha.wait_idle()
    slack.warn()
    until(lambda: alpha.status()["discord"]["reconnects"] == 1)
    assert alpha.ask("Still there?").text == "echo: Still there?"
    assert alpha.log.count("Caught up") == 1

    alpha.bot.is_revoked = True
    alpha.hear("And now?")
    until(lambda: not alpha.is_running)
    assert "counselctl set-token alpha" in alpha.log


@slow
def test_a_message_that_slack_repeats_after_its_deletion_is_not_answered(alpha, slack):
    alpha.stop()
    slack.delete(alpha.hear("Never mind"))
    until(lambda: slack.sockets.retries >= 2)
    alpha.start().wait_idle()
    retries = slack.sockets.retries
    alpha.team.advance(70)
    until(lambda: slack.sockets.retries > retries)
    alpha.wait_idle()
    assert alpha.model.count == 0


@slow
def test_many_channels_and_a_thread_far_up_a_busy_channel_are_swept_afterwards(team, slack):
    slack.front.rate_window = 0
    channels = [slack.add_channel(f"room-{number}") for number in range(21)]
    alpha = team.add("alpha").start()
    old = alpha.ask("First").chat_id
    eve = slack.add_person("eve")
    for number in range(560):
        slack.say(alpha.channel, f"chatter {number}", by=eve)
    team.advance(600)
    alpha.ask("Second")
    alpha.stop()
    slack.say(old, "Far up")
    last = slack.say(channels[-1], f"{alpha.mention} far down")
    exhaust_retries(team, slack)
    alpha.start()
    slack.wait_for("echo: Far up", old)
    slack.wait_for("far down", last.id)


@pytest.mark.parametrize(("platform", "foreign"), [("slack", "discord"), ("discord", "slack_sdk")])
def test_an_agent_imports_only_its_own_platforms_library(platform, foreign):
    code = (
        f"import sys, counsel.agent.launcher, counsel.features, counsel.chat.{platform}.adapter\n"
        f"counsel.features.discover()\nassert {foreign!r} not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", code], check=True)
