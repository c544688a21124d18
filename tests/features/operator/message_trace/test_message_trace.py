"""People can see what happened: reactions, `why`, `queue` and `status`."""

import json
import os

from counsel.testing import Gate, until


def test_a_message_can_be_followed_from_the_queue_to_its_reply(team, alpha, discord):
    alpha.configure(threads="shared")
    alpha.reload()
    alpha.model.will(gate := Gate())
    first, thread = alpha.hear("first"), discord.add_thread(alpha.channel, "aside")
    gate.wait()
    waiting, unwanted = (discord.say(thread, text) for text in ("\x1b[2Jsecond", "third"))
    until(lambda: (discord.fresh(first).reactions, discord.fresh(unwanted).reactions) == (["🔧"], ["⏳"]))
    team.advance(90)
    [status] = json.loads(team.ctl("status", "--json").stdout)
    assert (status["state"], status["queue"]) == ("working", 2)
    assert status["oldest_waiting_seconds"] >= 90
    listing = team.ctl("queue", "alpha").stdout
    assert waiting.id in listing and "second" in listing and "\x1b" not in listing
    assert "is claimed" in team.ctl("queue", "alpha", "--drop", first.id).stderr
    assert team.ctl("queue", "alpha", "--drop", unwanted.id).stdout == "Dropped: 1\n"
    gate.open()
    until(
        lambda: [discord.fresh(m).reactions for m in (first, waiting, unwanted)] == [["✅"], ["✅"], ["❌"]]
    )

    story = team.ctl("why", first.link).stdout
    for expected in (
        "alpha: done",
        "rule: in the home channel",
        "turn 1: done",
        f"sent {alpha.posts(alpha.channel)[0].id}",
    ):
        assert expected in story
    assert "echo: third" not in alpha.said()


def test_why_names_the_setting_behind_a_drop(team, alpha, discord):
    stranger, other = discord.add_person("stranger"), discord.add_channel("other")
    for message, expected in [
        (alpha.hear("hello", by=stranger), f"add {stranger} under `allow.users`"),
        (discord.say(other, "chatter", by=stranger), "`allow.users`"),
        (discord.say(other, "chatter"), "`listen: all`"),
    ]:
        alpha.wait_idle()
        assert expected in team.ctl("why", message.link).stdout
    assert "Copy Message Link" in team.ctl("why", "nonsense").stderr


def test_reactions_can_be_switched_off(team, discord):
    alpha = team.add("alpha", reactions=False).start()
    alpha.ask("hello")
    alpha.stop()
    assert not discord.calls("PUT", "/reactions/")


def test_old_records_and_downloads_are_pruned_and_never_run_again(team, alpha, discord):
    old = alpha.hear("old", files={"a.bin": b"x"})
    discord.wait_for("echo: old")
    alpha.wait_idle()
    saved = alpha.call("download_attachment", chat_id=old.chat_id, message_id=old.id)
    alpha.stop()
    team.advance(31 * 86400)
    alpha.start()
    team.advance(86400 + 60)
    until(
        lambda: alpha.control("why", message_id=old.id)["state"] == "not taken" and not os.path.exists(saved)
    )
    alpha.restart().wait_idle()
    assert [post.text for post in alpha.posts()] == ["echo: old"]
